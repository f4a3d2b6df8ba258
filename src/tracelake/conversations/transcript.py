"""A conversation's spans as turns, each shown once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import msgspec

SPAN_ORDER = ("start_time", "source_file", "source_index", "record_key")
"""Ties in time keep file and line order."""

Role = Literal["system", "user", "agent", "thought", "tool", "error"]
SpanRow = Mapping[str, Any]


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
    return [list(_turns(spans)) for spans in segments]


def _turns(spans: Sequence[SpanRow]) -> Iterator[Turn]:
    types = {span["type"] for span in spans}
    for span in spans:
        at = span["span_id"], span["start_time"]
        extras: dict[str, Any] = {
            "available_tools": _tool_names(span["gen_ai.tool.definitions"]),
            "documents": _documents(span["retrieved_context"]),
            "duration_ns": span["duration_ns"],
        }
        match span["type"]:
            case "user_message" if span["text"] is not None:
                yield Turn("user", *at, span["text"], **extras)
            case "agent_response" if span["text"] is not None:
                yield Turn("agent", *at, span["text"], **extras)
            case "error":
                yield Turn("error", *at, span["text"] or "", **extras)
            case "tool_call":
                yield Turn(
                    "tool",
                    *at,
                    span["gen_ai.tool.call.result"] or "",
                    tool=span["gen_ai.tool.name"],
                    arguments=span["gen_ai.tool.call.arguments"],
                    ok={"Ok": True, "Error": False}.get(span["status"]),
                    **extras,
                )
            case "llm_call":
                for role, text in _texts(span["gen_ai.input.messages"]):
                    if role == "system" or (role == "user" and "user_message" not in types):
                        yield Turn(role, *at, text)
                for _, text in _texts(span["gen_ai.output.messages"]):
                    yield Turn("thought" if "agent_response" in types else "agent", *at, text, **extras)


def _texts(messages: str | None) -> Iterator[tuple[Any, str]]:
    for message in msgspec.json.decode(messages or "[]"):
        yield message.get("role"), "\n".join(part["content"] or "" for part in message["parts"])


def _tool_names(definitions: str | None) -> tuple[str, ...] | None:
    return None if definitions is None else tuple(tool["name"] for tool in msgspec.json.decode(definitions))


def _documents(context: str | None) -> tuple[str, ...] | None:
    if context is None:
        return None
    return tuple(document["content"] for document in msgspec.json.decode(context).get("documents", ()))
