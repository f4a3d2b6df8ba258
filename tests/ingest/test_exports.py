"""Langfuse blob exports and LangSmith bulk exports, built from their documented columns."""

import csv
import gzip
import json
from datetime import datetime
from io import BytesIO, StringIO

import polars as pl
import pytest

from tests.ingest.reading import dialogue, lines, parse, rejects, settled
from tests.support import START

GENERATION = {
    "id": "o1",
    "trace_id": "t1",
    "type": "GENERATION",
    "start_time": "2026-06-01 12:00:00.000000",
    "end_time": "2026-06-01 12:00:02.000000",
    "level": "DEFAULT",
    "provided_model_name": "gpt-4o",
    "input": json.dumps([{"role": "user", "content": 'Say "hi",\nplease'}]),
    "output": json.dumps({"role": "assistant", "content": "Hi"}),
    "usage_details": json.dumps(
        {"input": 100, "input_cached_tokens": 900, "output": 5, "output_reasoning_tokens": 2}
    ),
    "session_id": "c1",
}
RUN = {
    "id": "r1",
    "trace_id": "r1",
    "run_type": "llm",
    "session_id": "the LangSmith project",
    "start_time": "2026-06-01T12:00:00",
    "end_time": "2026-06-01T12:00:02",
    "inputs": json.dumps({"messages": [{"role": "user", "content": 'Say "hi",\nplease'}]}),
    "outputs": json.dumps({"choices": [{"message": {"role": "assistant", "content": "Hi"}}]}),
    "extra": json.dumps({"metadata": {"thread_id": "c1", "ls_model_name": "gpt-4o"}}),
    "prompt_tokens": 1_000,
    "completion_tokens": 7,
    "prompt_token_details": json.dumps({"cache_read": 900}),
}


def as_csv(*rows):
    text = StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def as_parquet(row):
    stored = BytesIO()
    times = {name: datetime.fromisoformat(row[name]) for name in ("start_time", "end_time")}
    pl.DataFrame([row | times]).write_parquet(stored)
    return stored.getvalue()


@pytest.mark.parametrize("store", [lines, as_csv, lambda row: gzip.compress(as_csv(row)), as_parquet])
@pytest.mark.parametrize("row", [GENERATION, RUN], ids=["Langfuse", "LangSmith"])
def test_an_exported_row_is_read_from_any_container(row, store):
    spans = settled(store(row))
    columns = [
        "conversation_id",
        "start_time",
        "duration_ns",
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.output_tokens",
    ]
    assert spans.select(columns).rows() == [("c1", START, 2 * 10**9, 1_000, 7)]
    assert spans["gen_ai.cost.usd"].item() == pytest.approx(100 * 2.5e-6 + 900 * 1.25e-6 + 7 * 10e-6)
    assert dialogue(spans) == [("user", 'Say "hi",\nplease'), ("agent", "Hi")]


def test_a_bad_csv_row_spares_the_others():
    stored = as_csv(GENERATION | {"level": "two\nlines"}, GENERATION | {"start_time": "noon"}) + b"a,b\r\n"
    parsed = parse(stored + as_csv(GENERATION | {"id": "o2"}).partition(b"\n")[2])
    assert parsed["spans"].select("span_id", "source_line").rows() == [("o1", 2), ("o2", 6)]
    assert rejects(parsed, "line") == [(4,), (5,)]


def test_a_legacy_langfuse_export_joins_its_traces_from_another_file(pipeline):
    pipeline.drop([GENERATION | {"session_id": None}], "observations/1.jsonl")
    pipeline.land()
    trace = {
        "id": "t1",
        "timestamp": GENERATION["start_time"],
        "project_id": "p",
        "release": "abc",
        "session_id": "c9",
    }
    pipeline.drop([trace], "traces/1.jsonl")
    score = {
        "id": "s1",
        "trace_id": "t1",
        "timestamp": GENERATION["start_time"],
        "project_id": "p",
        "data_type": "NUMERIC",
        "value": 1,
    }
    pipeline.drop([score], "scores/1.jsonl")
    pipeline.drop([{"files": ["traces/1.jsonl"]}], "manifests/1.json")
    assert pipeline.land().rejected == 0
    assert (
        pipeline.table("spans").select("conversation_id", "recipe_git_commit_sha").rows()
        == [("c9", "abc")] * 2
    )


def test_a_run_exported_while_running_gives_way_to_the_finished_one(pipeline):
    for run in (RUN | {"end_time": None, "outputs": None, "prompt_tokens": 0, "completion_tokens": 0}, RUN):
        pipeline.drop([run])
        pipeline.land()
    assert pipeline.table("spans").select("gen_ai.usage.input_tokens", "part").rows() == [(1_000, None)]
