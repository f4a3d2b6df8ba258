"""Changes which pattern observations are in, and records each change."""

from datetime import datetime

import polars as pl

from tracelake.ids import derive_uuid
from tracelake.lake import Transaction, Window
from tracelake.lake.table import TEXT
from tracelake.lake.tables.patterns import ASSIGNMENT_HISTORY, PATTERN_ASSIGNMENTS


def unassign(tx: Transaction, observations: pl.DataFrame, now: datetime) -> None:
    window = Window.covering(observations["observed_at"])
    ids = observations.select("observation_id")
    held = tx.scan(PATTERN_ASSIGNMENTS, window).join(ids.lazy(), on="observation_id", how="semi").collect()
    tx.delete(PATTERN_ASSIGNMENTS, held.select("observation_id"), window)
    event_ids = pl.Series(
        [derive_uuid("assignment", tx.number, id) for id in held["observation_id"]], dtype=TEXT
    )
    tx.append(
        ASSIGNMENT_HISTORY,
        held.with_columns(event_id=event_ids, pattern_id=None, score=None, run_id=None, assigned_at=now),
    )
