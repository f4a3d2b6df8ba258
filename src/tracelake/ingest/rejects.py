"""Keeps `rejects` a list of what is still wrong."""

from datetime import datetime

import polars as pl

from tracelake.lake import Transaction
from tracelake.lake.tables.inbox import REJECTS


def set_aside(tx: Transaction, rejects: pl.DataFrame, now: datetime) -> None:
    """A record that was rejected before stays one row, with its first date and its latest reason."""
    if rejects.is_empty():
        return
    known = tx.scan(REJECTS).join(rejects.lazy(), on="reject_id", how="semi").collect()
    dated = rejects.drop("rejected_at").join(
        known.select("reject_id", "rejected_at"), on="reject_id", how="left"
    )
    tx.replace(REJECTS, known, dated.with_columns(pl.col("rejected_at").fill_null(now)))


def drop_outdated_rejects(tx: Transaction, begun: list[str], grown: list[str], found: pl.DataFrame) -> None:
    """Of files that are being read afresh, drops the rejects that say only "see the file" or "cut short".

    Any other may be the last copy of a record that its file no longer holds.
    """
    file = pl.col("file")
    outdated = tx.scan(REJECTS).filter(
        file.is_in(begun), pl.col("raw").is_null() | (pl.col("at_end") & file.is_in(grown))
    )
    tx.delete(REJECTS, outdated.select("reject_id").collect().join(found, on="reject_id", how="anti"))
