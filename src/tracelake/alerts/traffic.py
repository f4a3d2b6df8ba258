"""One cohort's recent conversations as arrays, so that a tick can try many windows cheaply."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracelake.alerts.signals import COHORT, Recent, needs_analysis

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]


class Traffic:
    """A conversation counts once, by its latest segment, and is dated by its last activity."""

    def __init__(self, segments: pl.DataFrame, signals: pl.DataFrame) -> None:
        self.cohort: dict[str, Any] = segments.select(COHORT).row(0, named=True)
        self.commits = segments["commit"]
        self._times = segments["last_activity_at"].dt.epoch("us").to_numpy()
        # Another observer has other labels and rates, so only the current one's work is compared.
        current = pl.col("observer") == pl.col("observer").drop_nulls().last()
        self._analysed = segments.select(current.fill_null(False)).to_series().to_numpy()
        hits = segments.select("segment_id").with_row_index().join(signals, "segment_id")
        self.signals: list[str] = hits["signal"].unique().sort().to_list()
        self._observed = np.array([needs_analysis(signal) for signal in self.signals], dtype=bool)
        rows = hits["index"].to_numpy()
        columns = hits["signal"].cast(pl.Enum(self.signals)).to_physical().to_numpy()
        known = self._analysed[rows] | ~self._observed[columns]
        self._hit_rows, self._hit_signals = rows[known], columns[known]

    def after(self, time: datetime) -> Mask:
        return np.asarray(self._times > time.timestamp() * 1e6)

    def on(self, commit: str) -> Mask:
        return self.commits.eq_missing(commit).to_numpy()

    def having(self, signal: str) -> Mask:
        mask = np.zeros(len(self._times), dtype=bool)
        if signal in self.signals:
            mask[self._hit_rows[self._hit_signals == self.signals.index(signal)]] = True
        return mask

    def first_time(self, among: Mask) -> datetime:
        return datetime.fromtimestamp(self._times[among].min() / 1e6, UTC)

    def count(self, signal: str, among: Mask) -> tuple[int, int]:
        """The conversations that have a signal, and those that could have shown it."""
        able = among & self._analysed if needs_analysis(signal) else among
        return int((self.having(signal) & among).sum()), int(able.sum())

    def count_all(self, among: Mask) -> tuple[Counts, Counts]:
        hits = np.bincount(self._hit_signals[among[self._hit_rows]], minlength=len(self.signals))
        return hits, np.where(self._observed, (among & self._analysed).sum(), among.sum())


def by_cohort(recent: Recent) -> Iterator[Traffic]:
    ordered = recent.segments.sort("last_activity_at", "segment_id")
    latest = ordered.unique("conversation_key", keep="last", maintain_order=True)
    signals = recent.signals.join(latest.select("segment_id", *COHORT), "segment_id")
    signals_of = signals.partition_by(COHORT, as_dict=True)
    for cohort, segments in latest.partition_by(COHORT, as_dict=True).items():
        yield Traffic(segments, signals_of.get(cohort, signals.clear()).select("segment_id", "signal"))
