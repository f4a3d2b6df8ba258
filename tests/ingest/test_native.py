import json

import pytest

from tests.ingest.reading import lines, parse, rejects
from tests.support import START, tool, trace, user


def only(record, table="spans", **options):
    return parse(lines(record), **options)[table].row(0, named=True)


def test_a_model_call_fills_the_genai_columns():
    llm = {
        "provider": "anthropic",
        "model": "claude-sonnet-4",
        "inputMessages": [{"role": "user", "content": "Hi"}],
        "outputMessage": "Hello",
        "inputTokens": 1_000,
        "outputTokens": 100,
        "latencyMs": 650.5,
    }
    span = only(trace("llm_call", llm=llm, userId="u", metadata={"project": "shop", "plan": "pro"}))
    assert span["gen_ai.operation.name"] == "chat"
    assert json.loads(span["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Hi"}]}
    ]
    assert (span["duration_ns"], span["gen_ai.usage.input_tokens"]) == (650_500_000, 1_000)
    assert span["gen_ai.cost.usd"] == pytest.approx(1_000 * 3e-6 + 100 * 15e-6)
    assert (span["organization"], span["project"], span["user_id"]) == ("default", "shop", "u")
    assert (span["metadata"], span["attributes"], span["status"]) == ('{"plan":"pro"}', None, "Unset")


@pytest.mark.parametrize(
    ("success", "status"), [(True, "Ok"), (False, "Error"), ("false", "Error"), (None, "Unset")]
)
def test_a_tool_calls_success_is_its_status(success, status):
    span = only(tool("find", {"id": 1}, "none", success))
    assert (span["status"], span["gen_ai.tool.call.arguments"], span["duration_ns"]) == (
        status,
        '{"id":1}',
        None,
    )


def test_unknown_fields_are_kept_and_make_a_trace_distinct():
    plain = tool("find", {}, "ok")
    odd = plain | {"region": "eu", "tool": plain["tool"] | {"retries": 2}}
    assert json.loads(only(odd)["attributes"]) == {"region": "eu", "tool": {"retries": 2}}
    assert only(odd)["record_key"] != only(plain)["record_key"]


@pytest.mark.parametrize(
    "spelling",
    [
        {"timestamp": "2026-06-01T14:00:00+02:00"},
        {"timestamp": "2026-06-01 12:00:00"},
        {"timestamp": "2026-06-01t12:00:00.000000000z"},
        {"timestamp": "2026/06/01 12:00:00 UTC"},
        {"timestamp": START.timestamp()},
        {"timestamp": int(START.timestamp()) * 1_000},
        {"timestamp": str(int(START.timestamp()) * 10**9)},
        {"type": " User_Message"},
        {"sessionId": 7},
        {"userId": "", "llm": None, "metadata": {}},
    ],
    ids=str,
)
def test_another_spelling_is_the_same_trace(spelling):
    usual = user("Hi", session="7")
    assert only(usual | spelling) == only(usual)


def test_a_trace_without_a_time_takes_its_files():
    span = only(user("Hi", at=None))
    assert (span["start_time"], span["time_inferred"]) == (START, True)


def test_feedback_and_judgements_land_in_their_tables():
    given = {"name": "thumbs_down", "value": -1, "sentiment": "Negative", "properties": {"page": "cart"}}
    for record in (trace("feedback", feedback=given), trace("feedback", **given)):
        row = only(record, "feedback")
        assert (row["name"], row["value"], row["sentiment"]) == ("thumbs_down", -1.0, "negative")
        assert (row["properties"], row["attributes"]) == ('{"page":"cart"}', None)
    row = only(trace("judgement", judgement={"judgeId": "polite", "result": "fail"}), "judgements")
    assert (row["judge_id"], row["result"], row["timestamp"]) == ("polite", "fail", START)
    unclear = parse(lines(trace("judgement", judgement={"result": "maybe"})))
    assert rejects(unclear, "reason") == [("`result` must be one of pass, fail, not_applicable",)]


def test_settings_map_paths_and_names_but_the_trace_wins():
    settings = {
        "attributes": {"recipe_git_commit_sha": "build.sha"},
        "paths": [
            {"prefix": "support/eu/", "runtime_group": "eu"},
            {"prefix": "support/", "project": "support", "runtime_group": "all"},
        ],
    }
    record = user("Hi", metadata={"build": {"sha": "abc"}})
    span = only(record, path="support/eu/1.jsonl", **settings)
    assert (span["project"], span["runtime_group"], span["recipe_git_commit_sha"]) == ("support", "eu", "abc")
    elsewhere = only(record, path="sales/1.jsonl", **settings)
    assert elsewhere["project"] == "default" and elsewhere["record_key"] != span["record_key"]
    assert only(user("Hi", metadata={"project": "own"}), path="support/1", **settings)["project"] == "own"
