"""Tests each signal's recent rate against the week before."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

import numpy as np

from tracelake.alerts.traffic import Mask, Traffic
from tracelake.rates import rise, z_score
from tracelake.settings.alerts import AlertSettings

WINDOWS = {
    timedelta(minutes=30): "in 30 minutes",
    timedelta(hours=1): "in an hour",
    timedelta(hours=4): "in 4 hours",
    timedelta(hours=24): "in 24 hours",
}
LONGEST = max(WINDOWS)

# Dozens of signals are tested 144 times a day, so only a very small p-value keeps quiet weeks quiet.
_P_IN_A_WINDOW = 1e-6
# A new commit is tested only on its first day, and a week's commits share this between them.
_P_ON_A_NEW_COMMIT = 1e-4
_MIN_BASELINE = 30


@dataclass(frozen=True)
class Spike:
    signal: str
    among: Mask
    """The conversations in which it was measured."""
    stretch: str
    """Those conversations, in words."""
    counts: tuple[int, int]
    baseline: tuple[int, int]
    score: float


def find_spikes(traffic: Traffic, usable: Mask, now: datetime, settings: AlertSettings) -> list[Spike]:
    """The clearest stretch of each signal that spikes, the clearest signal first."""
    clearest: dict[str, Spike] = {}
    for stretch, recent, before, p in _stretches(traffic, now):
        hits, total = traffic.count_all(recent & usable)
        usual_hits, usual_total = traffic.count_all(before & usable)
        scores = rise(hits, total, usual_hits, usual_total, settings.min_ratio)
        spiking = (
            (scores > z_score(p)) & (hits >= settings.min_conversations) & (usual_total >= _MIN_BASELINE)
        )
        for at in np.flatnonzero(spiking):
            signal = traffic.signals[at]
            if signal not in clearest or scores[at] > clearest[signal].score:
                counts, baseline = (
                    (int(hits[at]), int(total[at])),
                    (int(usual_hits[at]), int(usual_total[at])),
                )
                clearest[signal] = Spike(signal, recent & usable, stretch, counts, baseline, scores[at])
    heard = (s for s in clearest.values() if not any(fnmatchcase(s.signal, rule) for rule in settings.ignore))
    return sorted(heard, key=lambda spike: (-spike.score, spike.signal))


def _stretches(traffic: Traffic, now: datetime) -> Iterator[tuple[str, Mask, Mask, float]]:
    for length, words in WINDOWS.items():
        recent = traffic.after(now - length)
        yield words, recent, ~recent, _P_IN_A_WINDOW
    # Taking a new commit by itself finds a canary, whose faults the rest of the traffic would drown.
    commits = traffic.commits.drop_nulls().unique()
    older = set(traffic.commits.filter(~traffic.after(now - LONGEST)).unique())
    for commit in sorted(set(commits) - older):
        on_commit = traffic.on(commit)
        yield (
            "since the commit appeared",
            on_commit,
            ~on_commit,
            _P_ON_A_NEW_COMMIT / max(len(commits) - 1, 1),
        )
