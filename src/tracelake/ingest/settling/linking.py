"""Settles what the spans of one trace say about each other: attribution, and whose usage counts.

The result depends only on which spans there are, never on the order in which they came.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tracelake.ingest.parsing import with_conversation_keys
from tracelake.ingest.settling.as_sent import OPERATIONS, USAGE, AsSent, read_as_sent
from tracelake.ingest.settling.prices import with_list_prices
from tracelake.lake.table import SCOPE, VERSION
from tracelake.lake.tables.landed import SPANS

_SHARED = (*SCOPE, "conversation_id", *VERSION, "user_id", "metadata")
_SETTLED = pl.Schema({name: SPANS.schema[name] for name in (*_SHARED, "type", "inside_tool", *USAGE)})
_NO_USAGE = [None] * len(USAGE)


@dataclass(eq=False, slots=True)
class _Node:
    row: int
    span_id: str
    parent_id: str | None
    own: AsSent
    parent: _Node | None = None
    stated: dict[str, str] = field(default_factory=dict)
    """Its own, over those of the spans that enclose it."""
    inside_tool: bool = False
    wraps_call: bool = False
    """A model call lies within it, with no tool call in between."""
    wraps_usage: bool = False
    encloses_usage: bool = False
    """Something within it reports usage, even from within a tool call."""


def settle(spans: pl.DataFrame) -> pl.DataFrame:
    """Corrects spans that have `as_sent`, given all that are known of their traces."""
    traces: dict[tuple[Any, ...], list[_Node]] = defaultdict(list)
    ordered = spans.with_row_index().select(
        "index", "trace_id", "span_id", "parent_span_id", "as_sent", "start_time", "record_key"
    )
    for row, trace_id, span_id, parent_id, as_sent, *_ in ordered.sort(
        "start_time", "record_key"
    ).iter_rows():
        own = read_as_sent(as_sent)
        boundary = (source.get(level) for source in (own.pinned, own.defaults) for level in SCOPE)
        traces[(trace_id, *boundary)].append(_Node(row, span_id, parent_id, own))
    rows: list[Any] = [None] * spans.height
    for (trace_id, *_), nodes in traces.items():
        for part in _by_scope(nodes):
            for node, settled in _settle_trace(trace_id, part):
                rows[node.row] = settled
    corrected = spans.with_columns(pl.DataFrame(rows, schema=_SETTLED, orient="row"))
    operation, chat = pl.col("gen_ai.operation.name"), OPERATIONS["llm_call"]
    # A wrapper's `chat` is not a second model call.
    counted = pl.when(type="llm_call").then(pl.lit(chat)).when(operation != chat).then(operation)
    return with_list_prices(
        with_conversation_keys(corrected).with_columns(counted.alias("gen_ai.operation.name"))
    )


def _by_scope(nodes: list[_Node]) -> list[list[_Node]]:
    """A trace that crosses projects is settled apart in each. Spans that name none go with the first."""
    scopes = [tuple(node.own.stated.get(level) for level in SCOPE) for node in nodes]
    if all(len(set(level) - {None}) <= 1 for level in zip(*scopes, strict=True)):
        return [nodes]
    earliest = next(scope for scope in scopes if any(scope))
    parts = defaultdict(list)
    for node, scope in zip(nodes, scopes, strict=True):
        parts[scope if any(scope) else earliest].append(node)
    return list(parts.values())


def _settle_trace(trace_id: str, nodes: list[_Node]) -> Iterator[tuple[_Node, list[Any]]]:
    nodes = _parents_first(nodes)
    anywhere: dict[str, str] = {}
    for node in nodes:
        anywhere = node.own.stated | anywhere
        inherited = node.parent.stated if node.parent else {}
        node.stated = inherited | node.own.stated
        if "conversation_id" in inherited:  # Frameworks give a sub-agent's run an id of its own.
            node.stated["conversation_id"] = inherited["conversation_id"]
        node.inside_tool = bool(
            node.parent and (node.parent.inside_tool or node.parent.own.type == "tool_call")
        )
    for node in reversed(nodes):
        kind = node.own.type
        # An agent's usage sums all that it encloses. A model call's is its own, unless it wraps another.
        repeats = node.wraps_usage if kind == "llm_call" else node.encloses_usage
        reports = bool(node.own.usage) and kind != "other"
        if parent := node.parent:
            parent.encloses_usage |= reports or node.encloses_usage
            if kind != "tool_call":
                parent.wraps_usage |= reports or node.wraps_usage
                parent.wraps_call |= kind == "llm_call" or node.wraps_call
        shared = {"conversation_id": trace_id} | node.own.defaults | anywhere | node.stated
        yield (
            node,
            [
                *map(shared.get, _SHARED),
                "agent" if kind == "llm_call" and node.wraps_call else kind,
                node.inside_tool,
                *(node.own.usage if reports and not repeats else _NO_USAGE),
            ],
        )


def _parents_first(nodes: list[_Node]) -> list[_Node]:
    """Also sets each node's parent. A cycle of parents is cut."""
    known = {node.span_id for node in nodes}
    children = defaultdict(list)
    for node in nodes:
        children[node.parent_id].append(node)
    ordered: dict[_Node, None] = {}
    for root in sorted(nodes, key=lambda node: (node.parent_id is not None, node.parent_id in known)):
        if root not in ordered:
            ordered[root] = None
            for node in (reached := [root]):
                for child in children.pop(node.span_id, ()):
                    if child not in ordered:
                        child.parent, ordered[child] = node, None
                        reached.append(child)
    return list(ordered)
