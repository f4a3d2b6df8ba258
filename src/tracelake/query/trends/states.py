"""Whether a pattern's rate is moving, from its counts in each step of time."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracelake.rates import Floats, odds_exceed, rise, surprise, z_score

STEPS = 92
"""The last one holds all that is older."""
BASELINE_STEPS = 28
RISING = ("new", "regressed", "escalating")

_RECENT = np.arange(1, 8)
_LULLS = (3, 5, 7, 14, 28, 56)
_SIGNIFICANT = z_score(0.001)
_MIN_ODDS_RATIO = 1.5
_LULL_ODDS_RATIO = 3


@dataclass(frozen=True)
class _Counts:
    """Running totals: one row a trend, and one column a step back in time."""

    hits: Floats
    analysed: Floats

    def between(self, newest: NDArray[np.int64], oldest: NDArray[np.int64]) -> tuple[Floats, Floats]:
        start, end = np.minimum(newest, STEPS), np.minimum(oldest, STEPS)
        return self.hits[:, end] - self.hits[:, start], self.analysed[:, end] - self.analysed[:, start]


def judge_states(hits: Floats, analysed: Floats) -> pl.DataFrame:
    """One row a row of the counts, whose first column is the newest step.

    Each of the last seven steps is tried as the start of a change, and the most telling one is kept.
    """
    counts = _Counts(*(np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0))) for steps in (hits, analysed)))
    recent = counts.between(0 * _RECENT, _RECENT)
    before = counts.between(_RECENT, _RECENT + BASELINE_STEPS)
    # A short history has to leave something to compare with.
    steps_of_history = STEPS - (analysed[:, ::-1] > 0).argmax(axis=1, keepdims=True)
    fair = steps_of_history >= 2 * _RECENT
    lasts = fair & ~_is_over(recent, before)
    up = rise(*recent, *before, _MIN_ODDS_RATIO) * lasts
    down = rise(*before, *recent, _MIN_ODDS_RATIO) * fair
    back = np.zeros_like(up)
    for length in _LULLS:
        lull = counts.between(_RECENT, _RECENT + length)
        earlier = counts.between(_RECENT + length, _RECENT + length + BASELINE_STEPS)
        returned = np.minimum(rise(*recent, *lull, _LULL_ODDS_RATIO), rise(*earlier, *lull, _LULL_ODDS_RATIO))
        better = (returned > np.maximum(back, _SIGNIFICANT)) & ~_is_over(recent, lull)
        back = np.where(better, returned, back)
        before = np.where(better, lull[0], before[0]), np.where(better, lull[1], before[1])

    regressed, rising, fading = (score.max(axis=1) > _SIGNIFICANT for score in (back, up, down))
    # Where it both rose and fell, the later move is the one that stands.
    fell_last = fading & (~rising | (down.argmax(axis=1) < up.argmax(axis=1)))
    unseen_before = hits[:, _RECENT[-1] :].sum(axis=1) == 0
    chosen = np.select([regressed, fell_last, rising], [s.argmax(axis=1) for s in (back, down, up)], -1)
    chosen = np.where(chosen < 0, np.maximum(fair.sum(axis=1) - 1, 0), chosen)
    at = np.arange(len(hits)), chosen
    new = rising & unseen_before & (before[0][at] == 0)
    with np.errstate(invalid="ignore"):
        return pl.DataFrame(
            {
                "state": np.select(
                    [regressed, fell_last, new, rising],
                    ["regressed", "fading", "new", "escalating"],
                    "steady",
                ),
                "recent_steps": _RECENT[chosen],
                "recent_share": recent[0][at] / recent[1][at],
                "baseline_share": before[0][at] / before[1][at],
                "recent_conversations": recent[0][at].astype(np.int64),
            }
        ).fill_nan(None)


def _is_over(recent: tuple[Floats, Floats], before: tuple[Floats, Floats]) -> NDArray[np.bool_]:
    """Whether, within each recent stretch, the latest steps have dropped back to the rate before it."""
    whole = recent[0][:, :, None], recent[1][:, :, None]
    latest = np.minimum(recent[0][:, None, :], whole[0]), np.minimum(recent[1][:, None, :], whole[1])
    dropped = surprise(whole[0] - latest[0], whole[1] - latest[1], *latest) > _SIGNIFICANT
    still_up = odds_exceed(*latest, before[0][:, :, None], before[1][:, :, None], _LULL_ODDS_RATIO)
    return np.asarray((dropped & ~still_up).any(axis=2))
