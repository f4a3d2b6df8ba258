"""Erases what is older than the retention period."""

from datetime import timedelta

import polars as pl

from tracelake.conversations.queue import touch_conversations
from tracelake.lake import Table, Transaction, Window
from tracelake.lake.housekeeping import purge_history
from tracelake.lake.tables import TABLES
from tracelake.lake.tables.derived import (
    ASSIGN_QUEUE,
    JUDGE_QUEUE,
    OBSERVATIONS,
    SEGMENTS,
    SUPERSEDED_OBSERVATIONS,
)
from tracelake.lake.tables.inbox import REJECTS
from tracelake.lake.tables.landed import SPANS
from tracelake.lake.tables.patterns import ASSIGNMENT_HISTORY
from tracelake.patterns.erasure import erase_from_patterns
from tracelake.run import Run

_AGE_COLUMNS: dict[Table, str] = {
    **{table: table.time for table in TABLES.values() if table.time and "conversation_key" in table.columns},
    ASSIGNMENT_HISTORY: "observed_at",
    ASSIGN_QUEUE: "observed_at",
    JUDGE_QUEUE: "started_at",
}


def expire_old_data(run: Run) -> int:
    """Returns how many spans expired."""
    if run.settings.retention_days is None:
        return 0
    cutoff = run.now - timedelta(days=run.settings.retention_days)

    def expire(tx: Transaction) -> dict[Table, int]:
        # Half a segment would be misread, so one that spans the cutoff waits for the next night.
        spanning = tx.scan(SEGMENTS, Window(end=cutoff)).filter(pl.col("last_activity_at") >= cutoff)
        old = {
            table: tx.scan(table)
            .filter(pl.col(age) < cutoff)
            .join(spanning, on="conversation_key", how="anti")
            for table, age in _AGE_COLUMNS.items()
        } | {REJECTS: tx.scan(REJECTS, Window(end=cutoff))}
        observations = [
            old[t].select(OBSERVATIONS.schema.names()) for t in (OBSERVATIONS, SUPERSEDED_OBSERVATIONS)
        ]
        erase_from_patterns(tx, pl.concat(observations).collect(), run.now)
        # Sessionizing then rebuilds the conversations that live on, and clears the rest from the queues.
        shortened = old[SPANS].select(pl.col("conversation_key").unique()).collect()["conversation_key"]
        touch_conversations(tx, tx.scan_conversations(SPANS, shortened))
        keys = {table: rows.select(table.key).collect() for table, rows in old.items()}
        for table, rows in keys.items():
            tx.delete(table, rows)
        return {table: rows.height for table, rows in keys.items()}

    expired = run.lake.transact(expire)
    if any(expired.values()) or run.lake.read_note("purging"):
        run.lake.write_note("purging", True)
        purge_history(run.lake)
        run.lake.write_note("purging", False)
    return expired[SPANS]
