"""Decides which of tonight's groups are patterns that exist already, and records their lineage."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracelake.patterns.centres import NOWHERE, Centres, Labels

Pattern = dict[str, Any]
"""A row of `patterns`."""

_SAME_MEMBERS = 0.5
_SAME_CENTROID = 0.88
_UNMOVED_CENTROID = 0.93


@dataclass(frozen=True)
class Lineage:
    continues: dict[int, int]
    """Group to the earlier pattern whose id it keeps."""
    parents: dict[int, int]
    """New group to the earlier pattern that most of it came from."""
    heirs: dict[int, int]
    """Earlier pattern that no group continues to the group that took most of its members."""


def record_change(
    pattern: Pattern, action: str, reason: str, at: datetime, run_id: str | None = None
) -> None:
    retired = action == "retired"
    pattern |= {"action": action, "reason": reason, "updated_at": at, "run_id": run_id}
    pattern |= {"status": "retired" if retired else "active", "retired_at": at if retired else None}


def count_shared(first: Labels, second: Labels, shape: tuple[int, int]) -> NDArray[np.float64]:
    """How many texts each pair of groups has in common. The last row and column are for NOWHERE."""
    shared = np.zeros((shape[0] + 1, shape[1] + 1))
    np.add.at(shared, (first, second), 1)
    return shared


def pair_off(merit: NDArray[np.float64]) -> dict[int, int]:
    """The best one-to-one pairing of rows with columns, among pairs with any merit."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(merit, maximize=True)
    return {
        int(row): int(column) for row, column in zip(rows, columns, strict=True) if merit[row, column] > 0
    }


def trace_lineage(
    groups: Centres, labels: Labels, earlier: Centres, settled: Labels, corrected: NDArray[np.bool_]
) -> Lineage:
    """`settled` is each text's earlier pattern, where a clustering run put or left it there.

    What ticks have added since does not count: a new topic that was filed under its nearest pattern
    would otherwise take that pattern's id by outnumbering it.
    """
    known = settled != NOWHERE
    counts = count_shared(labels[known], settled[known], (len(groups), len(earlier)))
    shared, sizes = counts[:-1, :-1], counts.sum(axis=0)[:-1]
    overlap = shared / np.maximum(counts.sum(axis=1)[:-1, None] + sizes - shared, 1)
    merit = np.where((overlap >= _SAME_MEMBERS) | (corrected & (shared > 0)), 1 + overlap + corrected, 0)
    if groups and earlier:
        # With no members in common, as when a pattern comes back, its place has to tell.
        likeness = _likeness(groups, earlier)
        # A pattern that keeps its members and its place is the same, however many like them it has drawn in.
        has_grown = (shared > sizes / 2) & (likeness >= _UNMOVED_CENTROID)
        merit = np.where((merit == 0) & ((sizes < 3) | has_grown), likeness, merit)
    continues = pair_off(merit)
    if not shared.size:
        return Lineage(continues, {}, {})
    group_sizes = np.bincount(labels[labels != NOWHERE], minlength=len(groups))
    parents = {
        group: int(row.argmax())
        for group, row in enumerate(shared)
        if group not in continues and row.max() * 3 > group_sizes[group]
    }
    heirs = {
        pattern: int(column.argmax())
        for pattern, column in enumerate(shared.T)
        if pattern not in continues.values() and column.max() * 2 > sizes[pattern]
    }
    return Lineage(continues, parents, heirs)


def _likeness(groups: Centres, earlier: Centres) -> NDArray[np.float64]:
    """Templates go by their wording, since two causes of a failure can lie very close."""
    closeness = (groups.centroids @ earlier.centroids.T).astype(np.float64)
    likeness: NDArray[np.float64] = np.where(closeness >= _SAME_CENTROID, closeness, 0)
    likeness[np.ix_([bool(t) for t in groups.templates], [bool(t) for t in earlier.templates])] = 0
    owners = {template: pattern for pattern, own in enumerate(earlier.templates) for template in own}
    for group, templates in enumerate(groups.templates):
        likeness[group, [owners[template] for template in templates if template in owners]] = 1
    return likeness
