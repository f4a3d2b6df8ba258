"""How far the analysis of a segment, and of its conversation, has come."""

from datetime import datetime, timedelta

import polars as pl

QUIET_PERIOD = timedelta(minutes=30)
COMPLETES_AT = pl.col("last_activity_at") + QUIET_PERIOD
AWAITS_ANALYSIS = pl.col("status") != "analysed"

_LEAST_DONE_FIRST = pl.Enum(["failed", "pending", "open", "analysed"])


def waiting_status(now: datetime) -> pl.Expr:
    return pl.when(COMPLETES_AT.le(now)).then(pl.lit("pending")).otherwise(pl.lit("open"))


def with_status(conversations: pl.DataFrame, segments: pl.DataFrame) -> pl.DataFrame:
    """Gives each conversation the status of its least done segment."""
    statuses = segments.group_by("conversation_key").agg(
        pl.col("status").cast(_LEAST_DONE_FIRST).min().cast(pl.String)
    )
    return conversations.drop("status", strict=False).join(statuses, on="conversation_key", how="left")
