"""A conversation's spans as the protocol's items."""

from collections.abc import Sequence
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

import msgspec
import polars as pl
from pydantic import Field, StringConstraints

from tracelake.conversations.transcript import SPAN_ORDER, SpanRow
from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.lake.tables.landed import SPANS
from tracelake.query.conditions import as_text
from tracelake.query.validation import RequestModel

Json = dict[str, Any]
Include = Literal[
    "gen_ai.input.messages",
    "gen_ai.system_instructions",
    "gen_ai.tool.definitions",
    "events",
    "span_attributes",
    "resource_attributes",
]

_MARGIN = timedelta(hours=1)
"""Spans that are not chat activity, such as the request around a call, may start outside the conversation."""
_ROLES = {"developer": "system", "ai": "assistant", "model": "assistant", "function": "tool"}
_ROLES |= {role: role for role in ("system", "user", "assistant", "tool")}
_JSON_COLUMNS = ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.tool.definitions")
_ATTRIBUTES = {
    name: name for name in SPANS.columns if name.startswith("gen_ai.") and name not in _JSON_COLUMNS
} | {
    "gen_ai.conversation.id": "conversation_id",
    "identity.user.id": "user_id",
    "introspection.org.id": "organization",
    "introspection.project.id": "project",
    "introspection.environment": "environment",
    "introspection.recipe.git_commit_sha": "recipe_git_commit_sha",
    "tracelake.type": "type",
    "tracelake.runtime_group": "runtime_group",
    "tracelake.experiment": "experiment",
}


class ItemFilters(RequestModel):
    agent: str | None = Field(default=None, description="`root`, or an agent's id.")
    service_name: str | None = None
    operation_name: str | None = None
    trace_id: str | None = None
    span_id: str | None = None
    contains: list[Annotated[str, StringConstraints(pattern=r"^[^:]+:", max_length=500)]] = Field(
        default=[], max_length=20, description="`path:value` pairs, any of which must match. `*` is any text."
    )
    include: list[Include] = Field(default=[])


def read_conversation_spans(snapshot: Snapshot, conversation: pl.DataFrame) -> pl.DataFrame:
    """All the spans of a row that `find_conversation` gave, oldest first."""
    window = Window.covering(conversation["started_at"] - _MARGIN, conversation["last_activity_at"] + _MARGIN)
    return (
        snapshot.scan_conversations(SPANS, conversation["conversation_key"], window)
        .sort(SPAN_ORDER)
        .collect()
    )


def matching_places(spans: pl.DataFrame, filters: ItemFilters, window: Window = ALL_TIME) -> list[int]:
    """Where in `spans` the matches are."""
    agent = pl.col("gen_ai.agent.name")
    columns = {"service_name": filters.service_name, "gen_ai.operation.name": filters.operation_name}
    columns |= {"trace_id": filters.trace_id, "span_id": filters.span_id}
    conditions = [pl.col(name) == value for name, value in columns.items() if value is not None]
    if filters.agent == "root":
        conditions.append(agent.is_null() | (agent == agent.drop_nulls().first()))
    elif filters.agent is not None:
        conditions.append(agent == filters.agent)
    kept = spans.with_row_index("place").filter(window.holds(pl.col("start_time")), *conditions)
    if not filters.contains:
        return kept["place"].to_list()
    return [span["place"] for span in kept.iter_rows(named=True) if _contains(span, filters.contains)]


def build_items(spans: pl.DataFrame, places: Sequence[int], include: Sequence[Include]) -> list[Json]:
    """Each holds only the input messages that are new at its step, unless `include` asks for them all."""
    is_call = pl.col("gen_ai.input.messages").is_not_null()
    earlier_call = pl.when(is_call).then(pl.int_range(pl.len())).shift().forward_fill()
    previous = spans.select(earlier_call.over("gen_ai.agent.name")).to_series()
    items = []
    for place in places:
        before = None if "gen_ai.input.messages" in include else previous[place]
        history = [] if before is None else _history(spans.row(before, named=True))
        items.append(_item(spans.row(place, named=True), history, include))
    return items


def item_list(items: list[Json], following: str | None = None) -> Json:
    first, last = (items[0].get("span_id"), items[-1].get("span_id")) if items else (None, None)
    paging = {"first_id": first, "last_id": last, "has_more": following is not None, "next": following}
    return {"object": "list", "data": items, **paging}


def _contains(span: SpanRow, pairs: Sequence[str]) -> bool:
    for path, _, pattern in (pair.partition(":") for pair in pairs):
        value = span.get(_ATTRIBUTES.get(path, path)) if path in _ATTRIBUTES or path == "name" else None
        if value is not None and fnmatchcase(as_text(value), pattern.replace("[", "[[]").replace("?", "[?]")):
            return True
    return False


def _item(span: SpanRow, history: list[Json], include: Sequence[Include]) -> Json:
    inputs, outputs = _messages(span["gen_ai.input.messages"]), _messages(span["gen_ai.output.messages"])
    if span["text"] is not None and span["type"] in ("user_message", "agent_response"):
        role, side = ("user", inputs) if span["type"] == "user_message" else ("assistant", outputs)
        side[:] = side or [{"role": role, "parts": [{"type": "text", "content": span["text"]}]}]
    flat = {name: span[column] for name, column in _ATTRIBUTES.items()} | {
        "gen_ai.input.messages": _new_messages(inputs, history) or None,
        "gen_ai.output.messages": outputs or None,
        "introspection.metadata": _decode(span["metadata"]),
        "tracelake.retrieved_context": _decode(span["retrieved_context"]),
    }
    if "gen_ai.system_instructions" in include:
        prompts = [
            part for m in inputs if m["role"] == "system" for part in m["parts"] if part["type"] == "text"
        ]
        flat["gen_ai.system_instructions"] = prompts or None
    if "gen_ai.tool.definitions" in include:
        flat["gen_ai.tool.definitions"] = _decode(span["gen_ai.tool.definitions"])
    if {"span_attributes", "resource_attributes", "events"}.intersection(include):
        flat["tracelake.attributes"] = _decode(span["attributes"])
    duration = span["duration_ns"]
    return _nest(
        {name: span[name] for name in ("span_id", "parent_span_id", "start_time", "duration_ns")}
        | {
            "trace_id": span["trace_id"] or "",
            "name": span["name"] or span["gen_ai.tool.name"] or span["type"],
            "kind": "CLIENT" if span["type"] == "llm_call" else "INTERNAL",
            "end_time": None
            if duration is None
            else span["start_time"] + timedelta(microseconds=duration // 1000),
            "status.code": span["status"] or "Unset",
            "status.message": span["status_message"],
            "resource.service.name": span["service_name"],
        }
        | {f"attributes.{name}": value for name, value in flat.items()}
    )


def _nest(flat: Json) -> Json:
    """Splits keys at their dots, and leaves out what is absent."""
    nested: Json = {}
    for name, value in flat.items():
        if value is not None:
            *parents, leaf = name.split(".")
            branch = nested
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = value
    return nested


def _history(call: SpanRow) -> list[Json]:
    return _messages(call["gen_ai.input.messages"]) + _messages(call["gen_ai.output.messages"])


def _new_messages(inputs: list[Json], history: list[Json]) -> list[Json]:
    known = 0
    for new, old in zip(inputs, history, strict=False):
        if (new["role"], new["parts"]) != (old["role"], old["parts"]):
            break
        known += 1
    # A call that is sent no history may repeat the last one's words.
    return inputs[min(known, len(inputs) - 1) :]


def _messages(text: str | None) -> list[Json]:
    """Clients refuse a whole page for one role that they do not know, or one part that lacks a key."""
    messages = []
    for message in _decode(text) or []:
        parts = [
            {key: value for key, value in part.items() if value is not None} for part in message["parts"]
        ]
        required: Json = {
            "text": {"content": ""},
            "tool_call": {"name": ""},
            "tool_call_response": {"response": None},
        }
        labels = {key: as_text(message[key]) for key in ("name", "finish_reason") if message.get(key)}
        role = _ROLES.get(str(message.get("role")).lower(), "user")
        messages.append({"role": role, "parts": [required.get(p["type"], {}) | p for p in parts], **labels})
    return messages


def _decode(text: str | None) -> Any:
    try:
        return None if text is None else msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text
