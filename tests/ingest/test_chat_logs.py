import json

from tests.ingest.reading import dialogue, lines, settled, turns_of
from tests.support import START


def messages(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def conversations(spans):
    return sorted([text for _, text in dialogue(each)] for each in spans.partition_by("conversation_id"))


def test_growing_snapshots_are_one_conversation():
    texts = ["Hi", "Sure?", "yes", "Sure?", "yes", "Done"]
    spans = settled(lines(*({"messages": messages(*texts[:size])} for size in (1, 2, 4, 6, 4))))
    assert conversations(spans) == [texts]
    assert spans["type"].to_list().count("llm_call") == 3


def test_conversations_that_open_alike_stay_apart(pipeline):
    texts = [["Hi", "Hello", need, "Done"] for need in ("Cancel", "Refund", "Track")]
    pipeline.drop([{"messages": messages(*each)} for each in texts[:2]])
    pipeline.drop([{"messages": messages(*texts[2])}])
    pipeline.land()
    assert conversations(pipeline.table("spans")) == texts


def test_a_bare_list_of_messages_is_one_conversation():
    for stored in (lines(messages("Hi", "Hello")), json.dumps(messages("Hi", "Hello"), indent=2).encode()):
        assert conversations(settled(stored)) == [["Hi", "Hello"]]


def test_a_key_that_the_user_names_joins_lines_across_files_and_days(pipeline):
    pipeline.settings["ingest"] = {"attributes": {"conversation_id": "ticket"}}
    for day, texts in ((1, ["Hi", "Hello"]), (9, ["Hi", "Hello", "Bye", "Goodbye"])):
        pipeline.drop([{"ticket": 7, "timestamp": f"2026-06-0{day}T12:00:00Z", "messages": messages(*texts)}])
        pipeline.land()
    assert set(pipeline.table("spans")["conversation_id"]) == {"7"}
    assert conversations(pipeline.table("spans")) == [["Hi", "Hello", "Bye", "Goodbye"]]


def test_anthropic_pairs_count_cached_tokens_and_join_a_failed_tool():
    use = {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "1", "name": "find", "input": {"id": 5}}],
    }
    failed = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "1", "content": "gone", "is_error": True}],
    }
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 5}
    spans = settled(
        lines(
            {
                "request": {"system": "Be brief", "messages": messages("Find 5")},
                "response": use | {"usage": usage},
            },
            {
                "request": {"messages": [*messages("Find 5"), use, failed]},
                "response": {"error": {"message": "Overloaded"}},
            },
        )
    )
    assert spans["gen_ai.usage.input_tokens"].to_list() == [1_000, None, None]
    assert dialogue(spans) == [
        ("system", "Be brief"),
        ("user", "Find 5"),
        ("tool", "gone"),
        ("error", "Overloaded"),
    ]
    assert [(turn.tool, turn.arguments, turn.ok) for turn in turns_of(spans) if turn.tool] == [
        ("find", '{"id":5}', False)
    ]


def test_the_responses_api_is_read():
    call = {"type": "function_call", "id": "fc_1", "call_id": "1", "name": "find", "arguments": '{"id": 5}'}
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Here"}]}
    second = [*messages("Find 5"), call, {"type": "function_call_output", "call_id": "1", "output": "found"}]
    spans = settled(
        lines(
            {
                "request": {"model": "gpt-4o", "input": "Find 5"},
                "response": {"output": [call], "created_at": START.timestamp()},
            },
            {
                "request": {"model": "gpt-4o", "input": second},
                "response": {"output": [answer], "created_at": START.timestamp() + 2},
            },
        )
    )
    assert spans["type"].to_list() == ["llm_call", "tool_call", "llm_call"]
    assert conversations(spans) == [["Find 5", "found", "Here"]]
