"""Joins spans that are written in two parts: a run's `post` and `patch`, or a tool call and its result."""

from typing import Any

import msgspec
import polars as pl

from tracelake.ingest.settling.as_sent import PART_BITS, read_as_sent
from tracelake.ingest.times import MICROSECOND
from tracelake.lake.tables.landed import SPANS

WHOLE_KEY = pl.col("record_key") & ~PART_BITS

_Row = dict[str, Any]
# An end does not say what kind of span it ends, so its output was read in each of these ways.
_OUTPUTS = {
    "gen_ai.output.messages": ("llm_call", "agent"),
    "gen_ai.tool.call.result": ("tool_call",),
    "gen_ai.tool.call.id": ("tool_call",),
}


def join_parts(spans: pl.DataFrame) -> pl.DataFrame:
    """A start and its end become one row, and both give way to a whole span."""
    if spans["part"].null_count() == spans.height:
        return spans
    joinable = (pl.col("part").is_not_null().any() & (pl.len() > 1)).over(WHOLE_KEY)
    groups: dict[int, dict[str | None, _Row]] = {}
    for row in spans.filter(joinable).iter_rows(named=True):
        groups.setdefault(row["record_key"] & ~PART_BITS, {}).setdefault(row["part"], row)
    return pl.concat([spans.filter(~joinable), SPANS.frame([_join(parts) for parts in groups.values()])])


def _join(parts: dict[str | None, _Row]) -> _Row:
    if None in parts or len(parts) == 1:
        return parts.get(None) or next(iter(parts.values()))
    start, end = parts["start"], parts["end"]
    row = {column: end[column] if value is None else value for column, value in start.items()}
    row |= {column: None for column, kinds in _OUTPUTS.items() if start["type"] not in kinds}
    row |= {column: end[column] or start[column] for column in ("status", "gen_ai.response.model")}
    if end["duration_ns"] is not None:
        lag = (end["start_time"] - start["start_time"]) // MICROSECOND * 1_000
        row["duration_ns"] = max(0, end["duration_ns"] + lag)
    own, later = read_as_sent(start["as_sent"]), read_as_sent(end["as_sent"])
    own.stated, own.usage = own.stated | later.stated, later.usage or own.usage
    rest = [msgspec.json.decode(part["attributes"] or "{}") for part in (end, start)]
    return row | {
        "record_key": start["record_key"] & ~PART_BITS,
        "part": None,
        "as_sent": msgspec.json.encode(own).decode(),
        "attributes": msgspec.json.encode(rest[0] | rest[1], order="sorted").decode(),
    }
