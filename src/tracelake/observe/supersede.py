"""Swaps conversations' observations for new ones, and keeps what depends on them in step."""

from datetime import datetime

import polars as pl

from tracelake.lake import Transaction, Window
from tracelake.lake.tables.derived import ASSIGN_QUEUE, OBSERVATIONS, SUPERSEDED_OBSERVATIONS
from tracelake.patterns.membership import unassign


def supersede(tx: Transaction, old: pl.DataFrame, new: pl.DataFrame, now: datetime) -> tuple[int, int]:
    """Returns how many observations were added, and how many superseded."""
    added = new.join(old, on="observation_id", how="anti")
    gone = old.join(new, on="observation_id", how="anti")
    tx.replace(OBSERVATIONS, old, new)
    tx.append(ASSIGN_QUEUE, added)
    # A change of observer, and back, brings an observation back.
    tx.delete(SUPERSEDED_OBSERVATIONS, added.select("observation_id"), Window.covering(added["observed_at"]))
    if gone.height:
        tx.append(SUPERSEDED_OBSERVATIONS, _with_successors(gone, added).with_columns(superseded_at=now))
        tx.delete(ASSIGN_QUEUE, gone.select("observation_id"))
        unassign(tx, gone, now)
    return added.height, gone.height


def _with_successors(gone: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """Pairs the first, second and third of a lens with their like."""
    place = ["conversation_key", "segment", "lens"]

    def ranked(rows: pl.DataFrame) -> pl.DataFrame:
        ordered = rows.sort("confidence", "observation_id", descending=True)
        return ordered.with_columns(rank=pl.int_range(pl.len()).over(place))

    successors = ranked(added).select(*place, "rank", superseded_by="observation_id")
    return ranked(gone).join(successors, on=[*place, "rank"], how="left")
