"""Rebuilds the segments and summary of each conversation that new spans have touched."""

from dataclasses import dataclass
from functools import partial

import duckdb
import polars as pl

from tracelake.conversations.queue import in_batches, queue_for_observing, touch_conversations
from tracelake.conversations.status import (
    AWAITS_ANALYSIS,
    COMPLETES_AT,
    QUIET_PERIOD,
    waiting_status,
    with_status,
)
from tracelake.ids import derive_uuid
from tracelake.lake import Snapshot, Transaction, Window
from tracelake.lake.table import ATTRIBUTION, CONVERSATION, TEXT
from tracelake.lake.tables.derived import CONVERSATIONS, SEGMENTS, SESSIONIZE_QUEUE
from tracelake.lake.tables.landed import SPANS
from tracelake.run import Run
from tracelake.sql import read_sql

_BATCH_SPANS = 500_000
_ANALYSIS = ("status", "reason", "observer", "observation_count")


@dataclass
class SessionizeReport:
    conversations: int = 0
    segments: int = 0


def sessionize(run: Run) -> SessionizeReport:
    report = SessionizeReport()
    queued = (
        run.lake.current(SESSIONIZE_QUEUE)
        .scan(SESSIONIZE_QUEUE)
        .filter(run.shard.owns(pl.col("conversation_key")))
        .group_by("conversation_key")
        .agg(pl.min("first_time"), pl.sum("span_count"))
        .collect()
    )
    with run.progress("Sessionizing", queued.height) as advance:
        for batch in in_batches(queued, _BATCH_SPANS):
            segments = run.lake.transact(partial(_rebuild, run, batch["conversation_key"]))
            report.conversations += segments["conversation_key"].n_unique()
            report.segments += segments.height
            advance(batch.height)
    return report


def queue_missing_segments(run: Run, window: Window) -> None:
    """For a backfill: has `sessionize` check every conversation with a span in the window."""
    owned = run.shard.owns(pl.col("conversation_key"))

    def touch(tx: Transaction) -> None:
        keys = tx.scan(SPANS, window).filter(owned).select(pl.col("conversation_key").unique()).collect()
        # The conversation's own row may be what is missing, so its extent comes from the spans.
        touch_conversations(tx, tx.scan_conversations(SPANS, keys["conversation_key"]))

    run.lake.transact(touch)


def _rebuild(run: Run, keys: pl.Series, tx: Transaction) -> pl.DataFrame:
    entries = tx.scan_conversations(SESSIONIZE_QUEUE, keys).collect()
    keys = entries["conversation_key"].unique()
    old_conversations = tx.scan_conversations(CONVERSATIONS, keys).collect()
    extents = (
        pl.concat(
            [
                entries.drop("ticket", "span_count"),
                old_conversations.select(
                    "conversation_key", first_time="started_at", last_time="last_activity_at"
                ),
            ]
        )
        .group_by("conversation_key")
        .agg(pl.min("first_time"), pl.max("last_time"))
    )
    window = Window.covering(extents["first_time"], extents["last_time"])
    old_segments = tx.scan_conversations(SEGMENTS, keys, window).collect()

    sums = _sum_activity(tx, keys, window)
    segments = _with_analysis(run, sums.filter(pl.col("segment").is_not_null()), old_segments)
    conversations = with_status(sums.filter(pl.col("segment").is_null()), segments).join(
        old_conversations.select("conversation_key", "title", "resolution", "sentiment"),
        on="conversation_key",
        how="left",
    )
    tx.replace(SEGMENTS, old_segments, segments)
    tx.replace(CONVERSATIONS, old_conversations, conversations)
    tx.delete(SESSIONIZE_QUEUE, keys.to_frame())

    # Observations of a segment that has changed or gone must be looked at now, even if it is open again.
    outdated = old_segments.filter(pl.col("status") != "open").join(
        segments, on=["segment_id", "source_hash"], how="anti"
    )
    due = pl.concat(
        [
            segments.filter(AWAITS_ANALYSIS).select("conversation_key", due_at=COMPLETES_AT),
            outdated.select("conversation_key", due_at=pl.col("started_at")),
        ]
    )
    queue_for_observing(tx, keys, due.group_by("conversation_key").min().join(extents, on="conversation_key"))
    return segments


def _sum_activity(lake: Snapshot, keys: pl.Series, window: Window) -> pl.DataFrame:
    spans = (
        lake.scan_conversations(SPANS, keys, window)
        .filter(pl.col("type") != "other")
        .select(
            *CONVERSATION,
            *ATTRIBUTION,
            *(
                "record_key",
                "trace_id",
                "type",
                "status",
                "start_time",
                "duration_ns",
                "source_file",
                "source_index",
            ),
            "inside_tool",
            model="gen_ai.request.model",
            agent_name="gen_ai.agent.name",
            input_tokens="gen_ai.usage.input_tokens",
            output_tokens="gen_ai.usage.output_tokens",
            cost_usd="gen_ai.cost.usd",
        )
    )
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("spans", spans.collect().to_arrow())
        connection.execute(read_sql("split_segments"), {"quiet_period": QUIET_PERIOD})
        return pl.DataFrame(connection.sql(read_sql("sum_activity")).to_arrow_table())


def _with_analysis(run: Run, segments: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Names the segments, and keeps the analysis of those that have not changed."""
    identities = segments.select(
        "organization", "project", "conversation_id", pl.col("started_at").dt.epoch("us")
    )
    ids = pl.Series("segment_id", [derive_uuid("segment", *row) for row in identities.iter_rows()], TEXT)
    unchanged = old.select("segment_id", "source_hash", *_ANALYSIS)
    return (
        segments.with_columns(ids)
        .join(unchanged, on=["segment_id", "source_hash"], how="left")
        .with_columns(pl.col("status").fill_null(waiting_status(run.now)))
    )
