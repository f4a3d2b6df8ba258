"""Keeps answers in `llm_calls`, and spaces out the requests that keep failing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from tracelake.lake import Lake, Transaction, Window
from tracelake.lake.tables.derived import SEGMENTS
from tracelake.lake.tables.llm import LLM_CALLS

_FREE_FAILURES = 3


@dataclass
class CachedCall:
    """A row of `llm_calls`."""

    request_key: str
    conversation_key: int | None
    started_at: datetime | None
    settings_hash: str
    called_at: datetime | None = None
    response: str | None = None
    failure_count: int = 0
    reason: str | None = None

    def rests_until(self) -> datetime | None:
        """An hour after the third failure, then four times as long after each."""
        if self.called_at is None or self.failure_count < _FREE_FAILURES:
            return None
        return self.called_at + timedelta(hours=4 ** min(self.failure_count - _FREE_FAILURES, 6))


def recall(lake: Lake, calls: Sequence[CachedCall]) -> list[CachedCall]:
    """The calls, each swapped for its stored row where that still counts."""
    wanted = _frame(calls)
    if wanted.is_empty():
        return list(calls)
    rows = (
        lake.current(LLM_CALLS)
        .scan_conversations(LLM_CALLS, wanted["conversation_key"], Window.covering(wanted["started_at"]))
        .filter(pl.col("response").is_not_null() | (pl.col("settings_hash") == calls[0].settings_hash))
        .collect()
    )
    stored = {row["request_key"]: CachedCall(**row) for row in rows.iter_rows(named=True)}
    return [stored.get(call.request_key, call) for call in calls]


def remember(tx: Transaction, calls: Sequence[CachedCall]) -> None:
    rows = _frame(calls)
    window = Window.covering(rows["started_at"])
    # A conversation that was erased while the model answered must not come back.
    existing = tx.scan_conversations(SEGMENTS, rows["conversation_key"], window).select("conversation_key")
    tx.upsert(LLM_CALLS, rows.join(existing.collect(), on="conversation_key", how="semi"), window)


def _frame(calls: Sequence[CachedCall]) -> pl.DataFrame:
    return LLM_CALLS.frame([vars(call) for call in calls if call.conversation_key is not None])
