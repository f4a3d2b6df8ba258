"""Sends segments back to the observer."""

from collections.abc import Callable

import polars as pl

from tracelake.conversations.queue import queue_for_observing
from tracelake.conversations.status import with_status
from tracelake.lake import Transaction, Window
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS, SEGMENTS
from tracelake.run import Run


def queue_for_reobserving(run: Run, window: Window) -> int:
    """Queues every complete segment that began in the window. Its observations stand until replaced."""
    return _requeue(run, window, lambda tx, segments: segments)


def queue_missing_observations(run: Run, window: Window) -> None:
    """For a backfill: queues the segments that failed, or whose observations are not all there."""

    def incomplete(tx: Transaction, segments: pl.LazyFrame) -> pl.LazyFrame:
        present = tx.scan(OBSERVATIONS, window).group_by("segment_id").len()
        return segments.join(present, on="segment_id", how="left").filter(
            (pl.col("status") != "analysed") | (pl.col("len").fill_null(0) != pl.col("observation_count"))
        )

    _requeue(run, window, incomplete)


def _requeue(run: Run, window: Window, choose: Callable[[Transaction, pl.LazyFrame], pl.LazyFrame]) -> int:
    def mark(tx: Transaction) -> int:
        complete = tx.scan(SEGMENTS, window).filter(
            pl.col("status") != "open", run.shard.owns(pl.col("conversation_key"))
        )
        chosen = choose(tx, complete).select("conversation_key", "segment_id").collect()
        keys = chosen["conversation_key"].unique()
        old = tx.scan_conversations(SEGMENTS, keys).collect()
        segments = old.update(
            chosen.select(
                "segment_id", status=pl.lit("pending"), reason=pl.lit("Queued to be observed again")
            ),
            on="segment_id",
        )
        tx.replace(SEGMENTS, old, segments)
        conversations = tx.scan_conversations(CONVERSATIONS, keys).collect()
        tx.replace(CONVERSATIONS, conversations, with_status(conversations, segments))
        entries = segments.group_by("conversation_key").agg(
            first_time=pl.min("started_at"), last_time=pl.max("last_activity_at"), due_at=pl.min("started_at")
        )
        queue_for_observing(tx, keys, entries)
        return chosen.height

    return run.lake.transact(mark)
