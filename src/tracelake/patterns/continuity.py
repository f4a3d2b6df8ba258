"""Moves yesterday's groups towards tonight's clustering, only where the evidence is clear.

Two clusterings of nearly the same texts disagree on a fifth of them, mostly by chance.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from tracelake.models.encoder import unit
from tracelake.patterns.bursts import with_bursts
from tracelake.patterns.centres import NOWHERE, Labels, membership_matrix
from tracelake.patterns.clustering import nearest_group
from tracelake.patterns.hierarchy import DUPLICATE, Relations, Space
from tracelake.patterns.identity import count_shared, pair_off

_MIN_SETTLED_SHARE = 0.4
_MIN_OVERLAP = 0.25
_BUDGET = 0.038
"""The share of settled texts that one run may move, unless it has found a theme that is new or far apart."""
_MIN_MEANING_TO_MERGE = 0.85
_MERGE_BUDGET = 0.019
_MIN_GAIN = 0.02
_RECENT_SHARE = 0.25
_CHANCE = 1e-3
_FAR_APART = 0.15
_MIN_SEED = 10


def reconcile(
    space: Space,
    fresh: Labels,
    settled: Labels,
    arrival: Labels,
    corrected: NDArray[np.bool_],
    *,
    afresh: bool,
    active: int,
) -> Labels:
    """Groups below `len(corrected)` carry on the earlier pattern of that number. The others are new.

    `arrival` ranks the texts by when they were first seen. `active` counts the earlier patterns that are.
    """
    count, known = len(corrected), settled != NOWHERE
    shared = count_shared(fresh[known], settled[known], (int(fresh.max()) + 1, count))[:-1, :-1]
    overlap = shared / np.maximum(shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared, 1)
    pairs = pair_off(np.where(overlap >= _MIN_OVERLAP, overlap, 0))
    proposed = np.array([pairs.get(group, count + group) for group in range(len(shared))])[fresh]
    if afresh or known.mean() < _MIN_SETTLED_SHARE:
        return np.where(np.isin(settled, np.flatnonzero(corrected)), settled, proposed)

    labels = nearest_group(space, np.where(known, settled, np.where(proposed < count, proposed, NOWHERE)))
    is_recent = ~known | (arrival > np.quantile(arrival, 1 - _RECENT_SHARE))
    labels = _add_emerging(space, labels, proposed, is_recent, settled, count)
    labels = with_bursts(space, labels, arrival, ~known, count, max(count, int(proposed.max()) + 1))
    crowding = Relations(space, fresh).affinity().max(axis=1)
    labels = _split(space, labels, proposed, settled, count, crowding)
    heirs = {
        pattern: pairs[group]
        for pattern, group in enumerate(shared.argmax(axis=0))
        if group in pairs and pattern not in pairs.values() and not corrected[[pattern, pairs[group]]].any()
    }
    # On a night when a pattern is running out of members, no other gives up its id.
    if (np.bincount(settled[known]) > 2).sum() >= active:
        labels = _merge(space, labels, settled, heirs, len(np.unique(labels)) - len(crowding))
    return _keeping_ids(_follow_closer_centroids(space, labels, proposed, settled, count), labels, settled)


def _keeping_ids(labels: Labels, before: Labels, settled: Labels) -> Labels:
    """Takes back the moves since `before` that would leave a pattern too changed to keep its id."""
    known = settled != NOWHERE
    size = max(labels.max(), settled.max()) + 1
    was, now = np.bincount(settled[known], minlength=size), np.bincount(labels[known], minlength=size)
    stayed = np.bincount(settled[known & (labels == settled)], minlength=size)
    at_risk = np.flatnonzero((stayed > 0) & (stayed < 0.55 * (was + now - stayed)))
    return np.where(known & (np.isin(labels, at_risk) | np.isin(before, at_risk)), before, labels)


def _allowance(labels: Labels, settled: Labels) -> float:
    """How many more settled texts this run may move."""
    known = settled != NOWHERE
    return float(_BUDGET * known.sum() - (labels != settled)[known].sum())


def _guts_another(members: NDArray[np.bool_], labels: Labels, settled: Labels) -> bool:
    """A pattern that gave up most of its members would lose its id to a mere redrawing of borders."""
    known = settled != NOWHERE
    sizes = np.bincount(settled[known])
    staying = np.bincount(settled[known & ~members & (labels == settled)], minlength=len(sizes))
    is_gutted = (staying < 0.52 * sizes)[settled[members & known]]
    return bool(is_gutted.sum() > 0.2 * len(is_gutted))


def _add_emerging(
    space: Space, labels: Labels, proposed: Labels, is_recent: NDArray[np.bool_], settled: Labels, count: int
) -> Labels:
    """Admits clusters of recent texts. Their first few were filed under the nearest pattern."""
    for group in np.unique(proposed[proposed >= count]):
        members = proposed == group
        chance = bdtrc(is_recent[members].sum() - 1, members.sum(), is_recent.mean())
        if (~is_recent[members]).mean() < 0.5 * (~is_recent).mean() and chance < _CHANCE:
            if _guts_another(members, labels, settled):
                members &= is_recent
            labels = np.where(members, group, labels)
    return labels


def _split(
    space: Space, labels: Labels, proposed: Labels, settled: Labels, count: int, crowding: NDArray[np.float64]
) -> Labels:
    """Admits the other clusters that continue no pattern, the most distinct first."""
    closeness = Relations(space, np.where(proposed >= count, proposed, labels)).affinity().max(axis=1)
    distinct_below = np.median(np.maximum(crowding, 0)) if len(crowding) > 1 else 0
    for group in sorted(np.setdiff1d(proposed[proposed >= count], labels), key=closeness.__getitem__):
        members = proposed == group
        if (labels[members] >= count).mean() > _MIN_OVERLAP:
            continue  # It has just been found as a burst.
        is_distinct = closeness[group] < distinct_below
        if not (is_distinct or len(np.unique(labels)) < len(crowding)):
            continue
        allowance = int(_allowance(labels, settled))
        leaving = np.flatnonzero(members & (settled != NOWHERE))
        is_far_apart = is_distinct and closeness[group] < _FAR_APART
        if len(leaving) > allowance and not is_far_apart:
            if allowance < max(0.75 * _allowance(settled, settled), _MIN_SEED):
                continue
            # Its most typical texts go tonight, and the rest follow on later nights.
            fit = space.contextual[leaving] @ space.contextual[members].mean(axis=0)
            members[leaving[np.argsort(-fit, kind="stable")[allowance:]]] = False
        if not _guts_another(members, labels, settled):
            labels = np.where(members, group, labels)
    return labels


def _merge(space: Space, labels: Labels, settled: Labels, heirs: dict[int, int], surplus: int) -> Labels:
    """Joins the few closest of the patterns that the clustering put together."""
    meaning = Relations(space, labels).meaning()
    groups = len(np.unique(labels))
    budget = int(_MERGE_BUDGET * groups)
    needed = _MIN_MEANING_TO_MERGE if budget and surplus > 0.1 * groups + 1 else DUPLICATE
    pairs = [pair for pair in heirs.items() if max(pair) < len(meaning) and meaning[pair] >= needed]
    for pair in sorted(pairs, key=lambda pair: -meaning[pair])[: max(1, budget)]:
        smaller, larger = sorted(pair, key=lambda pattern: int((settled == pattern).sum()))
        after = np.where(labels == smaller, larger, labels)
        if meaning[pair] >= DUPLICATE or _allowance(after, settled) >= 0:
            labels = after
    return labels


def _follow_closer_centroids(
    space: Space, labels: Labels, proposed: Labels, settled: Labels, count: int
) -> Labels:
    """Moves the texts that gain most, among those that the clustering and the centroids would both move."""
    sums = membership_matrix(labels) @ space.contextual
    other = np.where(np.isin(proposed, labels) & (labels < count), proposed, labels)
    own = unit(sums[labels] - space.contextual)
    gain = np.where(other == labels, 0, (space.contextual * (unit(sums)[other] - own)).sum(axis=1))
    best = np.argsort(-gain, kind="stable")[: max(int(_allowance(labels, settled)), 0)]
    moved = np.isin(np.arange(len(labels)), best) | (settled == NOWHERE)
    return np.where(moved & (gain > _MIN_GAIN), other, labels)
