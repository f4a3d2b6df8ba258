"""Real files from other tools, against counts that were made independently."""

import csv
import random

import polars as pl
import pytest

from tests.ingest.reading import parse, rejects, settled, turns_of
from tests.support import Pipeline, public_data

# What the first conversation's turns are, by initial: system, user, agent, tool, error.
READ = {
    "otel_genai/pydantic_ai.json.gz": "suta",
    "otel_genai/strands_message_events.jsonl": "sutauta",
    "otel_collector/no_genai_spans.jsonl": "",
    "openllmetry/kagent_tempo.json": "suta",
    "openinference/langchain_rag.json": "ua",
    "openinference/crewai_resent.jsonl": "uttautta",
    "vercel_ai/bedrock_tools.jsonl": "ue",
    "langfuse/google_adk.json": "suta",
    "langfuse/microsoft_agent.json": "uta",
    "langfuse/pydantic_ai_tools.json": "sutttauast",
    "langsmith/langgraph_sql_agent.jsonl": "suttta",
    "langsmith/js_wrap_openai.json": "ua",
    "chat_messages/openai_airline_steps.jsonl": "suauauauttautautautau",
    "chat_messages/anthropic_calls.jsonl": "suatttta",
}


def expected():
    with public_data("formats/expected.csv").open() as file:
        return {row["file"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("name", READ)
def test_a_sample_gives_the_expected_counts_and_turns(name):
    spans, counts = settled(public_data(f"formats/{name}").read_bytes()), expected()[name]
    operations = spans["gen_ai.operation.name"].to_list()
    assert operations.count("chat") == int(counts["model_calls"])
    assert operations.count("execute_tool") == int(counts["tool_calls"])
    for tokens in ("input_tokens", "output_tokens"):
        column = spans[f"gen_ai.usage.{tokens}"]
        assert (str(column.sum()) if column.count() else "") == counts[tokens]
    if not name.startswith("chat"):
        assert spans.height == int(counts["unique_records"])
        named = spans.filter(pl.col("conversation_id") != pl.col("trace_id"))
        assert named["conversation_id"].n_unique() == int(counts["conversation_ids"])
    first = spans.filter(pl.col("conversation_key") == pl.col("conversation_key").first())
    assert "".join(turn.role[0] for turn in turns_of(first)) == READ[name]


def test_the_other_samples_are_refused_whole():
    others = expected().keys() - READ.keys()
    assert others
    for name in others:
        parsed = parse(public_data(f"formats/{name}").read_bytes())
        assert parsed["spans"].is_empty()
        assert rejects(parsed, "line", "raw") == [(None, None)]


@pytest.mark.parametrize(
    "name", [name for name in READ if name.endswith(".jsonl") and "collector" not in name]
)
def test_any_split_and_order_of_a_sample_gives_the_same_spans(name, tmp_path):
    content = public_data(f"formats/{name}").read_bytes()
    records = content.splitlines(keepends=True)
    random.Random(1).shuffle(records)
    pipeline = Pipeline(tmp_path)
    for part in (records[::3], records[1::3], records[2::3]):
        pipeline.drop(b"".join(part))
        pipeline.land()
    pipeline.drop(content)
    assert pipeline.land().spans == 0
    # Chat logs have no times, and keep the other fields of whichever line came first.
    ignored = ["start_time", "attributes"] if name.startswith("chat") else []
    columns = pl.exclude("source_file", "source_line", "source_index", "day", *ignored)
    landed, clean = (
        spans.select(columns).sort("record_key") for spans in (pipeline.table("spans"), settled(content))
    )
    assert landed.to_dicts() == clean.to_dicts()
