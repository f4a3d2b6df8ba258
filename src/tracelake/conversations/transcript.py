"""A conversation's spans as turns, each shown once."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal

from tracelake.conversations.history import History, Item, as_words, read_json
from tracelake.conversations.steps import SpanRow as SpanRow
from tracelake.conversations.steps import Step, read_steps

SPAN_ORDER = ("start_time", "source_file", "source_index", "record_key")
"""Ties in time keep file and line order."""

_DOCUMENT_TEXT = ("content", "page_content", "text")

Role = Literal["system", "user", "agent", "thought", "tool", "error"]


@dataclass(frozen=True, slots=True)
class Turn:
    role: Role
    """`agent` is what the user saw; `thought` is model output that they did not."""
    span_id: str
    time: datetime
    text: str = ""
    """The message, the error, or a tool's result."""
    tool: str | None = None
    arguments: str | None = None
    """A tool's arguments, usually JSON."""
    ok: bool | None = None
    """What the trace says of a tool call's success, if anything."""
    available_tools: tuple[str, ...] | None = None
    documents: tuple[str, ...] | None = None
    """Retrieved context. Empty when a retrieval found nothing, None when there was none."""
    finish_reason: str | None = None
    duration_ns: int | None = None


def build_transcript(segments: Iterable[Sequence[SpanRow]]) -> list[list[Turn]]:
    """The turns of each segment of one conversation, from rows of `spans` in SPAN_ORDER.

    A segment's turns depend on earlier segments, never on later ones.
    """
    transcriber = _Transcriber()
    return [transcriber.transcribe(read_steps(spans)) for spans in segments]


class _Transcriber:
    def __init__(self) -> None:
        self._history = History()
        self._calls: dict[str | None, Item] = {}
        self._awaited: dict[str | None, deque[Item]] = defaultdict(deque)
        """Calls without an id, by tool, until their results come."""
        self._requested: dict[str | None, deque[str | None]] = {}
        """The ids of the calls that the latest answer asked for, by tool."""
        self._shown_calls: set[str] = set()
        self._spanned_tools: set[str | None] = set()
        self._unjoined_tools: set[str | None] = set()
        """Tools whose spans have no call id, so that messages can be matched to them only by name."""
        self._last: Turn | None = None
        """The latest turn of the user, the agent or a tool."""
        self._question = ""
        self._asked_in: tuple[str | None, str | None] = (None, None)
        """The trace and system prompt that brought the latest user turn."""

    def transcribe(self, steps: list[Step]) -> list[Turn]:
        self._turns: list[Turn] = []
        self._from_model: set[int] = set()
        self._documents: dict[str, tuple[str, ...]] = {}
        self._said: set[tuple[str, str]] = set()
        self._errors: dict[str, list[str]] = {}
        self._index(steps)
        for step in steps:
            self._step(step)
        if any(step.span["type"] == "agent_response" for step in steps):
            return _prefer_responses(self._turns, self._from_model)
        return self._turns

    def _index(self, steps: list[Step]) -> None:
        """A tool call shows up as a request, a span and later history, and any of them may be missing."""
        self._results: dict[str | None, Item] = {}
        self._typed = {(s.span["text"] or "").strip() for s in steps if s.span["type"] == "user_message"}
        self._typed.discard("")
        for step in steps:
            for item in (*step.inputs, *step.outputs):
                if item.call_id:
                    (self._calls if item.kind == "call" else self._results).setdefault(item.call_id, item)
            if step.span["type"] == "tool_call":
                self._spanned_tools.add(step.span["gen_ai.tool.name"])
                if call_id := step.span.get("gen_ai.tool.call.id"):
                    self._shown_calls.add(call_id)
                else:
                    self._unjoined_tools.add(step.span["gen_ai.tool.name"])

    def _step(self, step: Step) -> None:
        span, text = step.span, step.span["text"]
        if text is None and span["type"] == "agent_response" and step.outputs:
            text = step.outputs[0].text
        match span["type"]:
            case "user_message":
                if text is not None:
                    self._history.add(Item("user", text))
                    self._add("user", span, text, **_extras(span))
            case "agent_response":
                if text is not None:
                    self._history.add(Item("assistant", text))
                    self._add("agent", span, text, **_extras(span))
            case "error":
                self._add("error", span, text or "", **_extras(span))
            case "tool_call":
                self._tool_span(span)
            case _:
                if not span.get("inside_tool"):  # A sub-agent's prompt is not the user's.
                    self._inputs(span, step.inputs)
                self._outputs(step, [Item("assistant", text)] if text and not step.outputs else step.outputs)
                if span["type"] == "llm_call" or step.ending:
                    self._failure(span)
                elif (documents := _documents(span["retrieved_context"])) is not None:
                    self._documents[span["trace_id"]] = self._documents.get(span["trace_id"], ()) + documents

    def _add(self, role: Role, span: SpanRow, text: str, **details: Any) -> None:
        time = max(span["start_time"], self._turns[-1].time) if self._turns else span["start_time"]
        self._turns.append(turn := Turn(role, span["span_id"], time, text, **details))
        if role == "system" and len(self._turns) == 2 and self._turns[0].role == "user":
            # It is logged with the first model call, but was in force before the user spoke.
            self._turns[:] = replace(turn, time=self._turns[0].time), self._turns[0]
        if role in ("user", "agent", "tool"):
            self._last = turn
        if role == "user":
            self._question = text.strip()
        elif role == "error" or turn.ok is False:
            self._errors.setdefault(span["trace_id"], []).append(span.get("status_message") or text)

    def _inputs(self, span: SpanRow, items: list[Item]) -> None:
        spoken = [item for item in items if item.kind not in ("system", "reasoning")]
        context = span["trace_id"], next((item.text for item in items if item.kind == "system"), None)
        continues = any(self._history.has(item) for item in spoken[:-1])
        new = self._history.take_new(items)
        if spoken and not any(item is spoken[-1] for item in new) and self._asks_again(spoken, context):
            self._history.add(spoken[-1])
            new.append(spoken[-1])
        for item in new:
            if item.kind == "system":
                self._add("system", span, item.text)
            elif item.kind == "user" and self._is_from_user(span, item, context, continues):
                self._add("user", span, item.text)
                self._asked_in = context
            elif item.kind == "assistant" and not self._agent_spoke_last() and (continues or not self._typed):
                self._add("agent", span, item.text)
            elif item.kind == "call" and item.call_id is None:
                self._awaited[item.tool].append(item)
            elif item.kind == "result":
                awaited = None if item.call_id else self._awaited[item.tool]
                call = awaited.popleft() if awaited else self._calls.get(item.call_id)
                self._tool_without_span(span, call or Item("call", "", item.call_id, item.tool), item)

    def _agent_spoke_last(self) -> bool:
        return self._last is not None and self._last.role == "agent"

    def _asks_again(self, spoken: list[Item], context: tuple[str, str | None]) -> bool:
        """Whether a call that sends little or no history ends in words that the user has said anew."""
        if spoken[-1].kind != "user" or self._last is None or self._last.role != "agent":
            return False
        if len(spoken) > 1:
            return spoken[-2].kind == "assistant" and spoken[-2].text.strip() == self._last.text.strip()
        return context[0] != self._asked_in[0] and context[1] == self._asked_in[1]

    def _is_from_user(
        self, span: SpanRow, item: Item, context: tuple[str, str | None], continues: bool
    ) -> bool:
        """Applications write in the user's role too: templates, and prompts for their other agents."""
        if self._typed:
            is_its_turn = continues and self._agent_spoke_last()
            return is_its_turn and not any(typed in item.text for typed in self._typed)
        if context[0] != self._asked_in[0] or span.get("parent_span_id") is None:
            return True
        if not self._agent_spoke_last() and self._question in item.text:
            return False
        return continues or context[1] == self._asked_in[1]

    def _outputs(self, step: Step, items: list[Item]) -> None:
        span = step.span
        requested: dict[str | None, deque[str | None]] = {}
        if items and not span.get("inside_tool"):
            self._requested = requested
        for item in items:
            said = span["trace_id"], item.text.strip()
            if item.kind == "assistant" and step.ending and said in self._said:
                continue
            self._history.add(item)
            if item.kind == "call" and item.call_id is None:
                self._awaited[item.tool].append(item)
            elif item.kind == "call":
                requested.setdefault(item.tool, deque()).append(item.call_id)
                self._tool_without_span(span, item, self._results.get(item.call_id))
            elif item.kind == "reasoning" or (item.kind == "assistant" and span.get("inside_tool")):
                self._add("thought", span, item.text)
            elif item.kind == "assistant":
                self._said.add(said)
                self._from_model.add(len(self._turns))
                extras = _extras(span, self._documents.get(span["trace_id"]))
                self._add("agent", span, item.text, finish_reason=item.finish_reason, **extras)

    def _failure(self, span: SpanRow) -> None:
        if span["status"] != "Error":
            return
        message, earlier = span.get("status_message") or "", self._errors.get(span["trace_id"], [])
        if span["type"] == "llm_call":
            self._add("error", span, message or "The model call failed", **_extras(span))
        elif not any(error in message or message in error for error in earlier[-20:]):  # Errors bubble up.
            self._add("error", span, message or "The agent failed", duration_ns=span["duration_ns"])

    def _tool_span(self, span: SpanRow) -> None:
        call_id = span.get("gen_ai.tool.call.id")
        if call_id is None and (requested := self._requested.get(span["gen_ai.tool.name"])):
            call_id = requested.popleft()
        call, result = self._calls.get(call_id), self._results.get(call_id)
        self._add(
            "tool",
            span,
            span["gen_ai.tool.call.result"] or (result and result.text) or span.get("status_message") or "",
            tool=span["gen_ai.tool.name"] or (call.tool if call else None),
            arguments=span["gen_ai.tool.call.arguments"] or (call.text if call else None),
            ok={"Ok": True, "Error": False}.get(span["status"], result.ok if result else None),
            **_extras(span),
        )

    def _tool_without_span(self, span: SpanRow, call: Item, result: Item | None) -> None:
        by_name = self._unjoined_tools if call.call_id else self._spanned_tools
        if call.call_id in self._shown_calls or call.tool in by_name or (call.tool is None and by_name):
            return
        if call.call_id:
            self._shown_calls.add(call.call_id)
        text, ok = (result.text, result.ok) if result else ("", None)
        self._add("tool", span, text, tool=call.tool, arguments=call.text or None, ok=ok)


def _prefer_responses(turns: list[Turn], from_model: set[int]) -> list[Turn]:
    """Between two user turns, a model's words are what the user saw only if there is no `agent_response`."""
    if not from_model:
        return turns
    starts = [0, *(position for position, turn in enumerate(turns) if turn.role == "user"), len(turns)]
    shown: dict[int, Turn] = dict(enumerate(turns))
    for start, stop in pairwise(starts):
        spoken = [at for at in range(start, stop) if turns[at].role == "agent"]
        responses = {turns[at].text.strip(): at for at in spoken if at not in from_model}
        for at in from_model.intersection(spoken):
            if (twin := responses.get(turns[at].text.strip())) is not None:
                draft, response = shown.pop(at), shown[twin]
                documents = draft.documents if response.documents is None else response.documents
                shown[twin] = replace(response, finish_reason=draft.finish_reason, documents=documents)
            elif responses or at != stop - 1:
                shown[at] = replace(turns[at], role="thought")
    return list(shown.values())


def _extras(span: SpanRow, retrieved: tuple[str, ...] | None = None) -> dict[str, Any]:
    documents = _documents(span["retrieved_context"])
    return {
        "available_tools": _tool_names(span["gen_ai.tool.definitions"]),
        "documents": retrieved if documents is None else documents,
        "duration_ns": span["duration_ns"],
    }


def _tool_names(definitions: str | None) -> tuple[str, ...] | None:
    if type(tools := read_json(definitions)) is not list:
        return None
    names = (tool.get("name") if type(tool) is dict else tool for tool in tools)
    return tuple(name for name in names if type(name) is str) or (None if tools else ())


def _documents(context: str | None) -> tuple[str, ...] | None:
    found = read_json(context)
    if type(found) is dict:
        found = found.get("documents")
    if found is None:
        return None
    return tuple(
        as_words(
            next((each[name] for name in _DOCUMENT_TEXT if name in each), each)
            if type(each) is dict
            else each
        )
        for each in (found if type(found) is list else [found])
    )
