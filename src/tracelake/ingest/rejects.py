"""Keeps `rejects` a list of what is still wrong."""

from datetime import datetime

import polars as pl

from tracelake.ids import derive_uuid
from tracelake.lake import Transaction
from tracelake.lake.tables.inbox import REJECTS

_UNREADABLE = "The store failed to serve it, and the next run tries again: "


def set_aside(tx: Transaction, rejects: pl.DataFrame, now: datetime) -> None:
    """A record that was rejected before stays one row, with its first date and its latest reason."""
    if rejects.is_empty():
        return
    known = tx.scan(REJECTS).join(rejects.lazy(), on="reject_id", how="semi").collect()
    dated = rejects.drop("rejected_at").join(
        known.select("reject_id", "rejected_at"), on="reject_id", how="left"
    )
    tx.replace(REJECTS, known, dated.with_columns(pl.col("rejected_at").fill_null(now)))


def note_unreadable(tx: Transaction, failures: dict[str, str], now: datetime) -> None:
    rows: list[dict[str, object]] = [
        {
            "reject_id": derive_uuid("unreadable", file),
            "file": file,
            "reason": _UNREADABLE + cause,
            "at_end": False,
        }
        for file, cause in failures.items()
    ]
    set_aside(tx, REJECTS.frame(rows), now)


def drop_outdated_rejects(
    tx: Transaction, resumed_at: dict[str, int], grown: list[str], found: pl.DataFrame
) -> None:
    """Of the files being read, drops the rejects that say only "unreadable", "see the file" or "cut short".

    Any other may be the last copy of a record that its file no longer holds.
    """
    file = pl.col("file")
    afresh = file.is_in([name for name, block in resumed_at.items() if block == 0])
    outdated = tx.scan(REJECTS).filter(
        file.is_in(list(resumed_at)),
        pl.col("reason").str.starts_with(_UNREADABLE)
        | (afresh & (pl.col("raw").is_null() | (pl.col("at_end") & file.is_in(grown)))),
    )
    tx.delete(REJECTS, outdated.select("reject_id").collect().join(found, on="reject_id", how="anti"))
