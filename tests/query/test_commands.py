import json
import subprocess
import sys

import pyarrow as pa
import pytest
from typer.testing import CliRunner

import tracelake
from tests.query.world import JUNE, SECRET, SHARED_ID
from tests.support import agent, user
from tracelake.cli import listing
from tracelake.cli.main import app
from tracelake.conversations.sessionize import sessionize
from tracelake.errors import TracelakeError
from tracelake.ingest.landing import land

COUNT = {"view": "spans", "metrics": [{"aggregation": "count"}], **JUNE}


def run(pipeline, *arguments, stdin=None):
    return CliRunner().invoke(
        app, [*arguments, "--lake", str(pipeline.lake)], input=stdin, catch_exceptions=False
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_metrics_query_reads_a_file_or_stdin(world, tmp_path, encoding):
    request = json.dumps(COUNT, indent=1).replace("\n", "\r\n").encode(encoding)
    (tmp_path / "request.json").write_bytes(request)
    printed = run(world, "metrics", "query", str(tmp_path / "request.json"), "--project", "bank").stdout
    assert printed == run(world, "metrics", "query", "-", "--project", "bank", stdin=request).stdout
    assert (
        json.loads(printed)["data"][0]["metrics"][0]["value"]
        == world.table("spans").filter(project="bank").height
    )


def test_a_whole_number_may_be_written_with_a_point(world):
    def answer(bins):
        request = json.dumps(COUNT | {"time_dimension": {"bins": bins}})
        return run(world, "metrics", "query", "-", stdin=request).stdout

    assert answer(3.0) == answer(3)
    with pytest.raises(TracelakeError, match="bins"):
        answer(3.5)


@pytest.mark.parametrize("text", ["", "SELECT 1", "[1]", "[" * 100_000])
def test_a_request_that_is_no_json_object_is_a_user_error(world, text):
    with pytest.raises(TracelakeError, match=r"JSON|dictionary"):
        run(world, "metrics", "query", "-", stdin=text)


def test_events_list_prints_every_match_as_json_lines(world, monkeypatch):
    monkeypatch.setattr(listing, "_BATCH_ROWS", 20)
    arguments = ["events", "list", "--event-name", "introspection.observation", "--json"]
    result = run(world, *arguments, "--severity", "high", "--severity", "low")
    expected = world.table("observations").remove(severity="medium")["observation_id"]
    assert sorted(json.loads(line)["id"] for line in result.stdout.splitlines()) == sorted(expected)
    assert "Not analysed yet" in result.stderr
    assert len(run(world, *arguments, "--limit", "25").stdout.splitlines()) == 25
    assert run(world, *arguments, "--lookback", "1d", "--now", "2026-08-01").stdout == ""


@pytest.mark.parametrize(
    "family",
    ["observation", "pattern", "pattern.assignment", "observation_clustering.run", "feedback", "judgement"],
)
def test_events_list_prints_a_table_and_get_one_event(world, family):
    assert len(run(world, "events", "list", "--event-name", family, "--limit", "2").stdout.splitlines()) == 3
    line = run(world, "events", "list", "--event-name", family, "--limit", "1", "--json").stdout
    assert run(world, "events", "get", json.loads(line)["id"]).stdout == line


def test_conversations_show_puts_an_observation_under_its_evidence(world):
    observation = (
        world.table("observations").filter(lens="user_intent", project="shop", segment=0).row(0, named=True)
    )
    printed = run(world, "conversations", "show", observation["conversation_id"], "--project", "shop").stdout
    assert (
        printed.index("Where is my shop order?")
        < printed.index(observation["summary"])
        < printed.index("shop result")
    )
    assert "shop-polite" in printed


def test_trace_text_cannot_steer_the_terminal(pipeline):
    pipeline.drop([user("\x1b[2J[bold]hi[/bold] :smile:\n12:00:09 agent   fake"), agent("x" * 5000, at=1)])
    pipeline.do(land, sessionize)
    printed = run(pipeline, "conversations", "show", "c1").stdout
    assert "\x1b" not in printed and "\n12:00:09" not in printed
    assert "[bold]hi[/bold] :smile:" in printed
    assert "not analysed" in printed and "3,000 more characters" in printed
    assert "x" * 5000 in run(pipeline, "conversations", "show", "c1", "--full").stdout


def test_conversations_list_and_export(world):
    lines = run(world, "conversations", "list", "--project", "bank", "--json").stdout.splitlines()
    assert len(lines) == world.table("conversations").filter(project="bank").height
    assert f"{SECRET}-1" in run(world, "conversations", "list", "--project", "bank").stdout
    export = ["conversations", "export", SHARED_ID, "--project", "bank"]
    items = json.loads(run(world, *export).stdout)["data"]
    assert pa.ipc.open_stream(
        run(world, *export, "--format", "arrow").stdout_bytes
    ).read_all().num_rows == len(items)


def test_open_gives_scoped_tables_and_trends(world):
    bank = tracelake.open(world.lake, project="bank")
    spans = world.table("spans").filter(project="bank").height
    assert bank.table("spans").collect().height == spans
    assert bank.duckdb().sql("SELECT count(*) FROM spans").fetchall() == [(spans,)]
    assert tracelake.open(world.lake).duckdb().sql("SELECT count(*) FROM rejects").fetchall() == [(0,)]
    top = bank.patterns().row(0, named=True)
    assert SECRET in bank.pattern(top["pattern_id"]).pattern["name"]
    assert bank.status().snapshot == bank.pinned().as_of
    with pytest.raises(TracelakeError, match="no table 'rejects'"):
        bank.table("rejects")


def test_reading_imports_no_dagster_and_no_ml_library(world):
    script = f"""
import sys, tracelake
assert "polars" not in sys.modules
lake = tracelake.open({str(world.lake)!r})
lake.patterns(), lake.observations(), lake.conversation("shop-1"), lake.status(), lake.metrics({COUNT!r})
import tracelake.web.app
print(*sys.modules)"""
    modules = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    ).stdout
    assert not {"dagster", "onnxruntime", "tokenizers", "sklearn", "umap", "hdbscan", "numba"} & set(
        modules.split()
    )
