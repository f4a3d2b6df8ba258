"""Finds a new theme by its timing: texts that are close together and have all just arrived.

Beside an older theme that reads much the same, clustering alone would not see it for weeks.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from tracelake.models.encoder import unit
from tracelake.patterns.centres import NOWHERE, Labels, membership_matrix
from tracelake.patterns.hierarchy import Relations, Space

Mask = NDArray[np.bool_]

_RECENT_SHARES = (0.08, 0.13, 0.18, 0.25)
_SEEDS = 12
_MIN_TEXTS = 10
_CHANCE = 1e-6
_MIN_RECENT_SHARE = 0.6
_MAX_TAKEN = 0.3
_SAME_THEME = 0.95


def with_bursts(
    space: Space, labels: Labels, arrival: Labels, is_new: Mask, count: int, first_label: int
) -> Labels:
    """`labels`, with a group for each burst, numbered from `first_label`. The first `count` are patterns."""
    for share in _RECENT_SHARES:
        is_recent = is_new | (arrival > np.quantile(arrival, 1 - share))
        if is_recent.mean() > 1 / 3:
            break
        olds = np.where(is_recent, NOWHERE, labels)
        # Recent texts are judged by what their pattern was before they came. One that has no past is left.
        is_established = np.bincount(labels, ~is_recent) >= 0.25 * np.bincount(labels)
        sums = (membership_matrix(np.append(olds, labels.max()))[:, :-1] @ space.contextual)[labels]
        at_home = (space.contextual * unit(sums - space.contextual * ~is_recent[:, None])).sum(axis=1)
        company = is_recent[space.neighbours[:, :_MIN_TEXTS]].sum(axis=1) * is_recent * is_established[labels]
        start = labels
        for seed in np.argsort(-company, kind="stable")[:_SEEDS]:
            is_free = is_established[start] & (start < count) & (labels == start)
            if is_free[seed] and company[seed] > _MIN_TEXTS / 2:
                region = _grow(space, seed, is_recent, np.where(is_free, at_home, np.inf))
                if _is_burst(space, region, is_recent, olds):
                    labels = np.where(region & is_recent, max(int(labels.max()) + 1, first_label), labels)
    return labels


def _grow(space: Space, seed: int, is_recent: Mask, at_home: NDArray[np.floating]) -> Mask:
    """The texts, of any age, that are closer to the recent ones around the seed than to their own pattern."""
    region = np.isin(np.arange(len(is_recent)), space.neighbours[seed, :_MIN_TEXTS])
    for _ in range(4):
        core = region & is_recent
        total = space.contextual[core].sum(axis=0)
        scores = space.contextual @ unit(total[None])[0]
        scores[core] = (space.contextual[core] * unit(total - space.contextual[core])).sum(axis=1)
        region = scores > at_home
    return region


def _is_burst(space: Space, region: Mask, is_recent: Mask, olds: Labels) -> bool:
    """Too recent for chance, and more than a surge of a theme that has a pattern."""
    recent, size = int((region & is_recent).sum()), int(region.sum())
    if (
        recent < max(_MIN_TEXTS, _MIN_RECENT_SHARE * size)
        or bdtrc(recent - 1, size, is_recent.mean()) > _CHANCE
    ):
        return False
    sizes = np.bincount(olds[~is_recent])
    taken = np.bincount(olds[region & ~is_recent], minlength=len(sizes))
    meaning = Relations(space, np.where(region & is_recent, len(sizes), olds)).meaning()[-1]
    return bool((taken <= _MAX_TAKEN * sizes + 1).all() and meaning.max() < _SAME_THEME)
