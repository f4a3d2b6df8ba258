"""Fits newly parsed records to those that the lake has already."""

from datetime import timedelta

import polars as pl

from tracelake.ingest.settling.linking import settle
from tracelake.ingest.settling.parts import WHOLE_KEY, join_parts
from tracelake.lake import ALL_TIME, Snapshot, Table, Window
from tracelake.lake.tables.landed import SPANS

TRACE_REACH = timedelta(hours=6)
"""How far apart in their own times two spans of a trace may be, and still be linked."""

_LINKED = pl.col("as_sent").is_not_null()


def drop_duplicates(lake: Snapshot, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """The first of each record that the lake lacks."""
    if rows.is_empty():
        return rows
    # A span's twin has the same time, or nearly. An event's id may come again with any.
    window = _near(rows) if table is SPANS else ALL_TIME
    keys = rows["record_key"]
    has_parts = table is SPANS and rows["part"].null_count() < rows.height
    if has_parts:
        keys = pl.concat([keys, rows.select(WHOLE_KEY).to_series()])
    known = (
        lake.scan(table, window)
        .filter(pl.col("record_key").is_in(keys.implode()))
        .select(table.key)
        .collect()
    )
    if rows["record_key"].n_unique() < rows.height:
        rows = rows.unique(table.key, keep="first", maintain_order=True)
    if known.is_empty():
        return rows
    if has_parts:
        rows = rows.filter(pl.col("part").is_null() | ~WHOLE_KEY.is_in(known["record_key"].implode()))
    return rows.join(known, on=table.key, how="anti", maintain_order="left")


def link_traces(lake: Snapshot, spans: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Settles what spans of one trace say about each other: conversation id, attribution and counted usage.

    Returns the lake's rows that must change, and the rows to write: `spans` and those, corrected.
    """
    if spans["as_sent"].null_count() == spans.height:
        return SPANS.frame(), spans
    new = spans.filter(_LINKED)
    old = _rest_of_traces(lake, new)
    settled = settle(join_parts(pl.concat([old, new])))
    if old.height:
        outdated = old.join(settled, on=old.columns, how="anti", nulls_equal=True)
        old, settled = outdated, settled.join(old, on=old.columns, how="anti", nulls_equal=True)
    return old, pl.concat([spans.filter(~_LINKED), settled])


def _rest_of_traces(lake: Snapshot, spans: pl.DataFrame) -> pl.DataFrame:
    """Looks near the spans, then near what it finds, until it has the whole of a long trace."""
    related = _LINKED & pl.col("trace_id").is_in(spans["trace_id"].unique().implode())
    extent = ["start_time", "duration_ns", "time_inferred", "as_sent"]
    window = None
    found = spans.select(extent).clear()
    while window != (window := _near(pl.concat([spans.select(extent), found]))):
        found = lake.scan(SPANS, window).filter(related).select(extent).collect()
    return lake.scan(SPANS, Window.covering(found["start_time"])).filter(related).collect()


def _near(spans: pl.DataFrame) -> Window:
    if spans["time_inferred"].any():  # A file's time can be any.
        return ALL_TIME
    starts = spans["start_time"]
    if spans["as_sent"].null_count() == spans.height:
        return Window.covering(starts)
    ends = starts + (spans["duration_ns"].fill_null(0) // 1_000).cast(pl.Duration("us"))
    return Window.covering(
        starts.dt.truncate("1h") - TRACE_REACH, ends.dt.truncate("1h") + TRACE_REACH + timedelta(hours=1)
    )
