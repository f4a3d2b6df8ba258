"""The durable queues that carry conversations from one stage to the next."""

from uuid import uuid4

import polars as pl

from tracelake.lake import Transaction
from tracelake.lake.tables.derived import OBSERVE_QUEUE, SESSIONIZE_QUEUE

_SPANS_A_CONVERSATION_COSTS = 10


def touch_conversations(tx: Transaction, spans: pl.LazyFrame) -> None:
    """Queues the conversations of these spans for sessionizing."""
    touched = (
        spans.filter(pl.col("type") != "other")
        .group_by("conversation_key")
        .agg(first_time=pl.min("start_time"), last_time=pl.max("start_time"), span_count=pl.len())
    )
    tx.append(SESSIONIZE_QUEUE, touched.with_columns(ticket=pl.lit(uuid4().hex)).collect())


def queue_for_observing(tx: Transaction, keys: pl.Series, entries: pl.DataFrame) -> None:
    """Makes `entries` the only ones that the conversations in `keys` have."""
    tx.delete(OBSERVE_QUEUE, keys.unique().to_frame("conversation_key"))
    tx.append(OBSERVE_QUEUE, entries.with_columns(ticket=pl.lit(uuid4().hex)))


def in_batches(entries: pl.DataFrame, spans: int) -> list[pl.DataFrame]:
    """Batches of conversations whose `span_count` adds up to about `spans`.

    Neighbours in day and key are neighbours in the files, so a batch reads little besides its own.
    """
    ordered = entries.sort(pl.col("first_time").dt.date(), "conversation_key")
    weight = pl.col("span_count").fill_null(0) + _SPANS_A_CONVERSATION_COSTS
    before = weight.cum_sum() - weight
    return [batch for _, batch in ordered.group_by((before // spans).alias("batch"), maintain_order=True)]
