import json
import subprocess
import sys

import pytest

from tests.pipeline.commands import tracelake
from tests.support import agent, user
from tracelake.cli.main import main


@pytest.fixture
def cli(pipeline, monkeypatch, capsys):
    """Runs a command in this process, beside the pipeline's ./inbox and ./lake."""
    monkeypatch.chdir(pipeline.inbox.parent)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["tracelake", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        assert stopped.value.code == code, err
        return out + err

    return run


def test_fresh_traces_say_when_they_will_be_observed(pipeline, cli):
    pipeline.drop([user("Where is my parcel?"), agent("On its way.", at=30)])
    said = cli("tick", "--now", "2026-06-01T12:10:00Z")
    assert "Landed 2 spans" in said
    assert "1 segment open" in said and "2026-06-01 12:30:30 UTC" in said
    assert "Pending segments: 1" in cli("status", "--now", "2026-06-01T12:40:00Z")
    assert "Analysed 1 conversation segment" in cli("tick", "--now", "2026-06-01T12:40:00Z")
    assert "Nothing is open" in cli("status", "--check")


def test_a_broken_feed_is_said_and_fails_the_checks_but_not_the_run(pipeline, cli):
    pipeline.drop([user("fine"), {"type": "user_message"}, {"type": "unheard_of"}])
    said = cli("land")
    assert "Set aside 2 rejects" in said and "Warning: 2 of 3 records" in said
    assert "Problem: 2 of 3 records" in cli("status", "--check", code=1)
    assert [json.loads(line)["line"] for line in cli("rejects", "list", "--json").splitlines()] == [2, 3]
    assert "Set aside 2 rejects" in cli("rejects", "retry")


def test_unusual_silence_fails_the_check(pipeline, cli):
    for minute in range(0, 60, 10):
        pipeline.drop([user("hello", at=minute * 60)])
        pipeline.land(now=pipeline.context().now.replace(minute=minute))
    cli("status", "--check", "--now", "2026-07-31T14:00:00Z")
    assert "No new traces for 7.2 hours" in cli("status", "--check", "--now", "2026-07-31T20:00:00Z", code=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tick", "--inbox", "nowhere"], "no folder at"),
        (["tick", "--now", "yesterday"], "--now must look like"),
        (["tick", "--lake", "inbox/lake"], "inside the inbox"),
        (["tick", "--inbox", "s3://bucket/traces"], "say where the lake goes"),
        (["tick", "--lake", "ftp://host/lake"], "Cannot use ftp://"),
        (["recluster"], "no lake at"),
        (["status"], "no lake at"),
        (["forget"], "--user or --conversation"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(pipeline, cli, arguments, message):
    assert message in cli(*arguments, code=1)
    assert [path.name for path in pipeline.inbox.parent.rglob("*")] == ["inbox"]


def test_flags_beat_variables_which_beat_the_file(pipeline, cli, monkeypatch):
    (pipeline.inbox.parent / "tracelake.toml").write_bytes(b'\xef\xbb\xbflake = "from-file"\r\n')
    assert "from-file" in cli("status", code=1)
    monkeypatch.setenv("TRACELAKE_LAKE", "from-variable")
    assert "from-variable" in cli("status", code=1)
    assert "from-flag" in cli("status", "--lake", "from-flag", code=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[feed]\nmax_reject_share = 7", "feed.max_reject_share"),
        ("[feed]\nmax_rejects = 1", "feed.max_rejects: no such setting"),
        ("lake = ", "tracelake.toml"),
    ],
)
def test_a_bad_setting_is_named(pipeline, cli, text, message):
    (pipeline.inbox.parent / "tracelake.toml").write_text(text)
    assert message in cli("status", code=1)


def test_a_choice_may_be_in_any_letter_case(pipeline, cli):
    (pipeline.inbox.parent / "tracelake.toml").write_text('[observer]\nkind = "Local"')
    assert "There is no lake" in cli("status", code=1)


def test_forget_previews_and_erases_only_when_told(pipeline, cli):
    path = pipeline.drop([user("Cancel my order", userId="u1"), user("Hello", "c2", userId="u2")])
    pipeline.observe()
    assert str(path) in cli("forget", "--user", "u1", code=1)
    assert pipeline.table("spans").height == 2
    assert "holds nothing of u3" in cli("forget", "--user", "u3", "--yes", code=1)
    cli("forget", "--user", "u1", "--yes")
    assert pipeline.table("spans")["user_id"].to_list() == ["u2"]


def test_reobserve_redoes_a_period(pipeline, cli):
    pipeline.drop([user("Cancel my order"), user("Cancel my order", "c2", at=86_400)])
    pipeline.observe()
    assert "Analysed 1 conversation segment" in cli(
        "reobserve", "--start", "2026-06-01", "--end", "2026-06-02"
    )


def test_the_demo_refuses_a_real_lake(pipeline):
    pipeline.land()
    result = tracelake("demo", "--lake", pipeline.lake, cwd=pipeline.inbox.parent, code=1)
    assert "new or empty folder" in result.stderr


def test_help_loads_no_heavy_library():
    code = "import sys, tracelake.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"dagster", "polars", "pydantic", "numpy", "duckdb", "deltalake", "fastapi"} & set(loaded)
