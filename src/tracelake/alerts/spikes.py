"""Tests each signal's recent rate against the week before."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

import numpy as np

from tracelake.alerts.signals import LONGEST_WINDOW
from tracelake.alerts.traffic import Mask, Traffic
from tracelake.conversations.status import QUIET_PERIOD
from tracelake.rates import rise, z_score
from tracelake.settings.alerts import AlertSettings

WINDOWS = {
    timedelta(minutes=30): "in 30 minutes",
    timedelta(hours=1): "in an hour",
    timedelta(hours=4): "in 4 hours",
    LONGEST_WINDOW: "in 24 hours",
}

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


@dataclass(frozen=True)
class _Stretch:
    words: str
    recent: Mask
    before: Mask
    p: float


def find_spikes(traffic: Traffic, usable: Mask, now: datetime, settings: AlertSettings) -> list[Spike]:
    """The clearest stretch of each signal that spikes, the clearest signal first."""
    spikes = []
    for stretch in (*_windows(traffic, now), *_new_commits(traffic, now)):
        among = stretch.recent & usable
        hits, total = traffic.count_all(among)
        usual_hits, usual_total = traffic.count_all(stretch.before & usable)
        scores = rise(hits, total, usual_hits, usual_total, settings.min_ratio)
        enough = (hits >= settings.min_conversations) & (usual_total >= _MIN_BASELINE)
        for at in np.flatnonzero(enough & (scores > z_score(stretch.p))):
            counts, baseline = (int(hits[at]), int(total[at])), (int(usual_hits[at]), int(usual_total[at]))
            spikes.append(Spike(traffic.signals[at], among, stretch.words, counts, baseline, scores[at]))
    clearest: dict[str, Spike] = {}
    for spike in sorted(spikes, key=lambda spike: (-spike.score, spike.signal)):
        if not any(fnmatchcase(spike.signal, rule) for rule in settings.ignore):
            clearest.setdefault(spike.signal, spike)
    return list(clearest.values())


def _windows(traffic: Traffic, now: datetime) -> Iterator[_Stretch]:
    for length, words in WINDOWS.items():
        recent = traffic.after(now - length)
        yield _Stretch(words, recent, ~recent, _P_IN_A_WINDOW)


def _new_commits(traffic: Traffic, now: datetime) -> Iterator[_Stretch]:
    """Taking a new commit by itself finds a canary, whose faults the rest of the traffic would drown."""
    commits = set(traffic.commits.drop_nulls().unique())
    older = set(traffic.commits.filter(~traffic.started_after(now - LONGEST_WINDOW)).unique())
    words, p = "since the commit appeared", _P_ON_A_NEW_COMMIT / max(len(commits) - 1, 1)
    # A commit's short conversations are observed first, and they are not like the rest.
    had_time_to_end = ~traffic.started_after(now - QUIET_PERIOD - traffic.long_duration)
    for commit in sorted(commits - older):
        on_commit = traffic.on(commit)
        yield _Stretch(words, np.stack([on_commit, on_commit & had_time_to_end]), ~on_commit, p)
