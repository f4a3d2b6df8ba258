"""One cohort's recent conversations as arrays, so that a tick can try many windows cheaply."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracelake.alerts.signals import COHORT, Recent, needs_analysis
from tracelake.conversations.status import QUIET_PERIOD

Mask = NDArray[np.bool_]
"""One flag a conversation; or two rows of them, for errors and for signals that need analysis."""
Counts = NDArray[np.int64]


class Traffic:
    """A conversation counts once, by its latest segment."""

    def __init__(self, segments: pl.DataFrame, signals: pl.DataFrame, now: datetime) -> None:
        self.cohort: dict[str, Any] = segments.select(COHORT).row(0, named=True)
        self.commits = segments["commit"]
        self._starts = segments["started_at"].dt.epoch("us").to_numpy()
        self._ends = segments["last_activity_at"].dt.epoch("us").to_numpy()
        self.complete = ~self.ended_after(now - QUIET_PERIOD)
        self.long_duration = timedelta(microseconds=float(np.quantile(self._ends - self._starts, 0.95)))
        # Another observer has other labels and rates, so only the current one's work is compared.
        current = pl.col("observer") == pl.col("observer").drop_nulls().last()
        analysed = segments.select(current.fill_null(False)).to_series().to_numpy()
        self._could_show = np.stack([np.ones_like(analysed), analysed])
        hits = segments.select("segment_id").with_row_index().join(signals, "segment_id")
        self.signals: list[str] = hits["signal"].unique().sort().to_list()
        self._kinds = np.array([needs_analysis(signal) for signal in self.signals], dtype=int)
        self._hit_rows = hits["index"].to_numpy()
        self._hit_signals = hits["signal"].cast(pl.Enum(self.signals)).to_physical().to_numpy()

    def started_after(self, time: datetime) -> Mask:
        return np.asarray(self._starts > time.timestamp() * 1e6)

    def ended_after(self, time: datetime) -> Mask:
        return np.asarray(self._ends > time.timestamp() * 1e6)

    def after(self, time: datetime) -> Mask:
        """For errors, the conversations that began since; for the rest, those that ended since.

        The other way round, errors would be counted in every long conversation under way, and
        observations only in the short ones. Neither is like the baseline.
        """
        return np.stack([self.started_after(time), self.ended_after(time)])

    def on(self, commit: str) -> Mask:
        return self.commits.eq_missing(commit).to_numpy()

    def having(self, signal: str, among: Mask | bool = True) -> Mask:
        mask = np.zeros(len(self._starts), dtype=bool)
        if signal in self.signals:
            mask[self._hit_rows[self._hit_signals == self.signals.index(signal)]] = True
        return mask & self._able(signal, among)

    def first_end(self, among: Mask) -> datetime:
        return datetime.fromtimestamp(self._ends[among].min() / 1e6, UTC)

    def count(self, signal: str, among: Mask) -> tuple[int, int]:
        """The conversations that have a signal, and those that could have shown it."""
        return int(self.having(signal, among).sum()), int(self._able(signal, among).sum())

    def count_all(self, among: Mask) -> tuple[Counts, Counts]:
        able = among & self._could_show
        counted = self._hit_signals[able[self._kinds[self._hit_signals], self._hit_rows]]
        return np.bincount(counted, minlength=len(self.signals)), able.sum(axis=1)[self._kinds]

    def _able(self, signal: str, among: Mask | bool) -> Mask:
        return np.asarray((among & self._could_show)[int(needs_analysis(signal))])


def by_cohort(recent: Recent, now: datetime) -> Iterator[Traffic]:
    ordered = recent.segments.sort("last_activity_at", "segment_id")
    latest = ordered.unique("conversation_key", keep="last", maintain_order=True)
    signals = recent.signals.join(latest.select("segment_id", *COHORT), "segment_id")
    signals_of = signals.partition_by(COHORT, as_dict=True)
    for cohort, segments in latest.partition_by(COHORT, as_dict=True).items():
        yield Traffic(segments, signals_of.get(cohort, signals.clear()).select("segment_id", "signal"), now)
