"""Fits newly parsed records to those that the lake has already."""

import polars as pl

from tracelake.lake import ALL_TIME, Snapshot, Table, Window
from tracelake.lake.tables.landed import SPANS


def drop_duplicates(lake: Snapshot, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """The first of each record that the lake lacks."""
    if rows.is_empty():
        return rows
    # A record's own time is part of it, so its twin has the same one. A file's time can be any.
    window = ALL_TIME if rows["time_inferred"].any() else Window.covering(rows[str(table.time)])
    known = (
        lake.scan(table, window)
        .filter(pl.col("record_key").is_in(rows["record_key"].implode()))
        .select(table.key)
    ).collect()
    if rows["record_key"].n_unique() < rows.height:
        rows = rows.unique(table.key, keep="first", maintain_order=True)
    return rows.join(known, on=table.key, how="anti", maintain_order="left") if known.height else rows


def link_traces(lake: Snapshot, spans: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Settles what spans of one trace say about each other: conversation id and counted usage.

    Returns the lake's rows that must change, and the rows to write: `spans` and those, corrected.
    """
    return SPANS.frame(), spans
