"""Moves yesterday's groups towards tonight's clustering, only where the evidence is clear.

Two clusterings of nearly the same texts disagree on a fifth of them, mostly by chance.
"""

import numpy as np
from numpy.typing import NDArray

from tracelake.models.encoder import unit
from tracelake.patterns.centres import NOWHERE, Labels, membership_matrix
from tracelake.patterns.clustering import nearest_group
from tracelake.patterns.hierarchy import DUPLICATE, Relations, Space
from tracelake.patterns.identity import count_shared, pair_off

_MIN_SETTLED_SHARE = 0.4
_MIN_OVERLAP = 0.25
_SPLIT_BUDGET = 0.02
"""The share of settled texts that one run may move into groups that are not clearly apart."""
_MIN_MEANING_TO_MERGE = 0.85
_MERGE_BUDGET = 0.015
_MOVE_BUDGET = 0.015
_MIN_GAIN = 0.02


def reconcile(
    space: Space, fresh: Labels, settled: Labels, corrected: NDArray[np.bool_], *, afresh: bool
) -> Labels:
    """Groups below `len(corrected)` carry on the earlier pattern of that number. The others are new."""
    count, known = len(corrected), settled != NOWHERE
    shared = count_shared(fresh[known], settled[known], (fresh.max() + 1, count))[:-1, :-1]
    overlap = shared / np.maximum(shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared, 1)
    pairs = pair_off(np.where(overlap >= _MIN_OVERLAP, overlap, 0))
    proposed = np.array([pairs.get(group, count + group) for group in range(len(shared))])[fresh]
    if afresh or known.mean() < _MIN_SETTLED_SHARE:
        return np.where(np.isin(settled, np.flatnonzero(corrected)), settled, proposed)

    labels = nearest_group(space, np.where(known, settled, np.where(proposed < count, proposed, NOWHERE)))
    labels = _follow_closer_centroids(space, labels, proposed, count)
    crowding = Relations(space, fresh).affinity().max(axis=1)
    labels = _split(space, labels, proposed, settled, count, crowding)
    heirs = {
        pattern: pairs[group]
        for pattern, group in enumerate(shared.argmax(axis=0))
        if group in pairs and pattern not in pairs.values() and not corrected[pattern]
    }
    return _merge(space, labels, heirs, len(np.unique(labels)) - len(crowding))


def _follow_closer_centroids(space: Space, labels: Labels, proposed: Labels, count: int) -> Labels:
    """Moves the texts that gain most, among those that the clustering and the centroids would both move."""
    sums = membership_matrix(labels) @ space.contextual
    other = np.where(proposed < count, proposed, labels)
    own = unit(sums[labels] - space.contextual)
    gain = np.where(other == labels, 0, (space.contextual * (unit(sums)[other] - own)).sum(axis=1))
    return np.where(gain > max(_MIN_GAIN, np.quantile(gain, 1 - _MOVE_BUDGET)), other, labels)


def _split(
    space: Space, labels: Labels, proposed: Labels, settled: Labels, count: int, crowding: NDArray[np.float64]
) -> Labels:
    """Admits the clusters that continue no pattern, the most distinct first."""
    known = settled != NOWHERE
    closeness = Relations(space, np.where(proposed >= count, proposed, labels)).affinity().max(axis=1)
    distinct_below = np.quantile(np.maximum(crowding, 0), 0.5) if len(crowding) > 1 else 0
    shortfall = len(crowding) - len(np.unique(labels))
    budget = _SPLIT_BUDGET * known.sum()
    sizes = np.bincount(settled[known], minlength=count)
    for group in sorted(np.unique(proposed[proposed >= count]), key=closeness.__getitem__):
        members = proposed == group
        cost = (members & known).sum()
        staying = np.bincount(settled[known & ~members & (labels == settled)], minlength=count)
        # A pattern that gave up most of its members would lose its id to a mere redrawing of borders.
        guts_another = (staying * 2 < sizes)[settled[members & known]].mean() > 0.2 if cost else False
        is_novel = cost < 0.5 * known.mean() * members.sum()
        is_distinct = closeness[group] < distinct_below and not guts_another
        is_due = (
            shortfall > 0 and not guts_another and (cost <= budget or budget == _SPLIT_BUDGET * known.sum())
        )
        if is_novel or is_distinct or is_due:
            labels = np.where(members, group, labels)
            shortfall, budget = shortfall - 1, budget - cost
    return labels


def _merge(space: Space, labels: Labels, heirs: dict[int, int], surplus: int) -> Labels:
    """Joins the few closest of the patterns that the clustering put together."""
    meaning = Relations(space, labels).meaning()
    needed = _MIN_MEANING_TO_MERGE if surplus > 0.1 * len(np.unique(labels)) + 1 else DUPLICATE
    pairs = [pair for pair in heirs.items() if max(pair) < len(meaning) and meaning[pair] >= needed]
    for pattern, heir in sorted(pairs, key=lambda pair: -meaning[pair])[
        : max(1, int(_MERGE_BUDGET * len(np.unique(labels))))
    ]:
        labels = np.where(labels == pattern, heir, labels)
    return labels
