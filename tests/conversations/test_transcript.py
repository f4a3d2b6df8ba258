import pytest

from tests.ingest.building import AGENT, TOOL, chat, request, said, span
from tests.ingest.reading import dialogue, lines, settled, turns_of
from tests.support import agent, tool, trace, user
from tracelake.conversations.transcript import build_transcript


def call(history, answer, at, system=None):
    """A native model call. The history alternates, and ends with the user."""
    roles = ("user", "assistant") if len(history) % 2 else ("assistant", "user")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(history)]
    messages = [{"role": "system", "content": system}] * bool(system) + messages
    llm = {"provider": "p", "model": "m", "inputMessages": messages, "outputMessage": answer}
    return trace("llm_call", at=at, llm=llm)


def read(*traces):
    return dialogue(settled(lines(*traces)))


TALK = ["Cancel it", "Sure?", "yes", "Sure?", "yes", "Done", "Thanks", "Bye"]
TURNS = [(("user", "agent")[n % 2], text) for n, text in enumerate(TALK)]


@pytest.mark.parametrize("kept", [99, 3, 2, 1], ids="the last {} messages".format)
def test_each_turn_shows_once_however_much_history_is_sent(kept):
    calls = [call(TALK[:n][-kept:], TALK[n], at=n, system="Be brief") for n in range(1, 8, 2)]
    assert read(*calls) == [("system", "Be brief"), *TURNS]


def test_history_is_not_repeated_in_a_later_segment():
    spans = settled(lines(call(TALK[:1], TALK[1], at=0), call(TALK[:3], TALK[3], at=9_000))).to_dicts()
    first, second = build_transcript([spans[:1], spans[1:]])
    assert [turn.text for turn in second] == TALK[2:4]
    assert [first] == build_transcript([spans[:1]])


def test_a_log_that_starts_late_shows_the_history_before_it():
    assert read(call(TALK[:7], TALK[7], at=0)) == TURNS


def test_a_retry_or_a_second_model_does_not_repeat_the_user():
    turns = read(
        call(["Hi"], None, 0, "Route"), call(["Hi"], "sales", 1, "Route"), call(["Hi"], "Hello", 2, "Answer")
    )
    assert [text for role, text in turns if role == "user"] == ["Hi"]


def test_what_the_user_saw_beats_what_the_model_said():
    turns = read(
        user("Hi", at=0),
        call(["Context: ... Question: Hi"], "draft", at=1),
        agent("Hello", at=2),
        user("Bye", at=3),
        call(["Hi", "Hello", "Bye"], "Goodbye", at=4),
        agent("Goodbye", at=5),
        call(["Hi", "Hello", "Bye", "Goodbye", "Wait"], "Yes?", at=6),
    )
    assert turns == [
        *[("user", "Hi"), ("thought", "draft"), ("agent", "Hello")],
        *[("user", "Bye"), ("agent", "Goodbye")],
        *[("user", "Wait"), ("agent", "Yes?")],
    ]


def test_a_failed_call_is_one_error_turn_even_if_its_agent_repeats_it():
    failed = {"status": {"code": 2, "message": "429 Too Many Requests"}}
    spans = [
        span(1, values=AGENT, seconds=3, **failed),
        span(2, 1, 1, values=chat(inputs=[said("user", "Hi")]), **failed),
    ]
    assert read(request(*spans)) == [("user", "Hi"), ("error", "429 Too Many Requests")]


@pytest.mark.parametrize(
    "tool_span", [None, TOOL, TOOL | {"gen_ai.tool.call.id": "1"}], ids=["none", "no id", "id"]
)
def test_a_tool_call_shows_once_with_or_without_its_span(tool_span):
    asked = {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "1", "name": "search", "arguments": {"q": 1}}],
    }
    result = {"role": "user", "parts": [{"type": "tool_call_response", "id": "1", "result": "found"}]}
    spans = [
        span(1, values=chat(inputs=[said("user", "Hi")]) | {"gen_ai.output.messages": [asked]}),
        span(3, at=2, values=chat(inputs=[said("user", "Hi"), asked, result], answer="Here")),
        *([span(2, at=1, values=tool_span)] if tool_span else []),
    ]
    turns = turns_of(settled(lines(request(*spans))))
    assert [(turn.role, turn.tool) for turn in turns] == [("user", None), ("tool", "search"), ("agent", None)]
    assert (turns[1].arguments, turns[1].text) == ('{"q":1}', "found")


def test_an_agent_with_no_model_calls_speaks_for_itself():
    root = span(1, seconds=5, values=AGENT | {"input.value": "Find it", "output.value": "Found"})
    assert read(request(root, span(2, 1, 1, values=TOOL))) == [
        ("user", "Find it"),
        ("tool", ""),
        ("agent", "Found"),
    ]


@pytest.mark.parametrize(
    ("tools", "context", "names", "documents"),
    [
        ([{"name": "a"}], {"documents": [{"content": "x"}]}, ("a",), ("x",)),
        (["a", {"function": {"name": "b"}}], {"documents": ["x", {"text": "y"}]}, ("a", "b"), ("x", "y")),
        ([], {"documents": []}, (), ()),
        ([{"name": 5}, None], {"query": "q"}, None, None),
        ("a", "plain text", None, ("plain text",)),
        ({"a": 1}, [{"content": None}, 5], None, ("", "5")),
    ],
)
def test_odd_tools_and_context_are_read_as_far_as_they_go(tools, context, names, documents):
    [turn] = turns_of(settled(lines(tool("a", None, None, availableTools=tools, retrievedContext=context))))
    assert (turn.available_tools, turn.documents) == (names, documents)
