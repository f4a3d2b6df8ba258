"""Merges small groups into ever broader ones, and picks the level that suits the scope."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracelake.models.encoder import Vectors
from tracelake.patterns.centres import Labels, membership_matrix, renumbered
from tracelake.patterns.neighbours import Graph
from tracelake.patterns.words import Bags

Matrix = NDArray[np.float64]

ONE_WORDING = 0.75
"""Texts closer than this differ in a word or two. Such tightness is no sign of a theme of its own."""
SAME_MEANING = 0.9
DUPLICATE = 0.95
_NEAR_COPY = 0.8
_UNRELATED = 0.3
_WORDINGS_PER_TEXT = 0.39
_LONE_WIDTH = 0.25
_FEW_GROUPS = 7
_FEW_WORDINGS = 3
_ONE_THEME = 0.6
_KIN_MEANING_OF_HEADING = 0.55
_KIN_MEANING_OF_WORDING = 0.7
_KIN_AFFINITY = 0.48
_KIN_AFFINITY_OF_WORDING = 0.28


@dataclass(frozen=True)
class Space:
    """A sample of a scope's distinct texts."""

    texts: Sequence[str]
    vectors: Vectors
    contextual: Vectors
    neighbours: NDArray[np.int64]
    graph: Graph
    headings: Labels
    likely_headings: Labels
    """The same, with those inferred for texts that have none."""
    own_words: Bags
    """Those of the texts without their headings."""


class Relations:
    """How alike each pair of groups is. Kept as sums, so that a merge needs no pass over the texts."""

    def __init__(self, space: Space, labels: Labels) -> None:
        members = membership_matrix(labels)
        self.sizes = members.sum(axis=1).astype(np.float64)
        sums = [(members @ vectors).astype(np.float64) for vectors in (space.vectors, space.contextual)]
        self._plain, self._contextual = (rows @ rows.T for rows in sums)
        self._edges = (members @ space.graph @ members.T).toarray()

    def meaning(self) -> Matrix:
        """1 for two samples of one theme. It does not depend on what else the scope holds."""
        return self._between_distinct(self._cosines(self._plain))

    def affinity(self) -> Matrix:
        """The same in context, plus the share of the smaller group's edges that lead to the other."""
        volumes = np.maximum(self._edges.sum(axis=1), 1e-9)
        shares = self._edges / np.minimum.outer(volumes, volumes)
        return self._between_distinct(self._cosines(self._contextual) + shares)

    def merge(self, kept: int, gone: int) -> None:
        for sums in (self.sizes, self._plain, self._contextual, self._edges):
            sums[kept] += sums[gone]
            sums[gone] = 0
            if sums.ndim == 2:
                sums[:, kept] += sums[:, gone]
                sums[:, gone] = 0

    def _cosines(self, products: Matrix) -> Matrix:
        """Between the groups' true means. Those of the samples would make small groups look apart."""
        sizes = np.maximum(self.sizes, 1)
        within = np.where(sizes > 1, (products.diagonal() - sizes) / np.maximum(sizes * (sizes - 1), 1), 1)
        lengths = sizes * np.sqrt(np.clip(within, 0.1, ONE_WORDING))
        return np.asarray(products / np.outer(lengths, lengths))

    def _between_distinct(self, values: Matrix) -> Matrix:
        is_pair = np.outer(self.sizes, self.sizes) * (1 - np.eye(len(values))) > 0
        return np.where(is_pair, values, -np.inf)


def best_level(space: Space, labels: Labels, detail_bonus: float = 0) -> Labels:
    """The level with the best silhouette. The bonus offsets its taste for a few broad groups."""
    return max(
        _levels(space, labels, SAME_MEANING),
        key=lambda level: _silhouette(space.contextual, level) + detail_bonus * np.sqrt(level.max() + 1),
    )


def without_rewordings(space: Space, labels: Labels) -> Labels:
    """Joins groups that are much closer than the scope's other themes, as "parcel" and "package" are.

    The silhouette barely tells such levels apart. Among many themes, close neighbours are to be expected.
    """
    relations = Relations(space, labels)
    meaning = relations.meaning()
    if meaning[np.isfinite(meaning)].min(initial=1) >= _ONE_THEME:
        return np.zeros_like(labels)  # A silhouette cannot choose a single group.
    wordings = np.array(
        [_count_wordings(space.vectors[labels == label]) for label in range(labels.max() + 1)]
    )
    for count in range(len(wordings), 2, -1):
        is_few = wordings <= _FEW_WORDINGS
        is_wording = is_few & (wordings <= _WORDINGS_PER_TEXT * relations.sizes)
        needed = np.where(is_wording[:, None] | is_wording, _KIN_AFFINITY_OF_WORDING, _KIN_AFFINITY)
        meaning = relations.meaning()
        reworded = np.where(is_few[:, None] | is_few, meaning - _KIN_MEANING_OF_WORDING, -1)
        crowding = 0.3 * np.log(max(count / _FEW_GROUPS, 1))
        excess = np.maximum(relations.affinity() - needed, reworded) - crowding
        if excess.max() < 0:
            break
        kept, gone = divmod(int(np.where(excess >= 0, excess + meaning, -np.inf).argmax()), len(excess))
        relations.merge(kept, gone)
        wordings[kept] += wordings[gone]
        labels = np.where(labels == gone, kept, labels)
    return renumbered(labels)


def joined_by_heading(space: Space, labels: Labels) -> Labels:
    """Joins related groups that one tool served, such as the returns of tents and those of boots."""
    relations = Relations(space, labels)
    counts = (membership_matrix(labels) @ membership_matrix(space.likely_headings).T).toarray()
    usual = (counts > relations.sizes[:, None] / 2).astype(np.float32)
    is_same = usual @ usual.T > 0
    while (meaning := np.where(is_same, relations.meaning(), 0)).max() >= _KIN_MEANING_OF_HEADING:
        kept, gone = divmod(int(meaning.argmax()), len(meaning))
        relations.merge(kept, gone)
        labels = np.where(labels == gone, kept, labels)
    return renumbered(labels)


def _count_wordings(vectors: Vectors) -> float:
    """Near copies count as one between them. A few hundred texts are enough to tell."""
    copies = (vectors[:500] @ vectors[:500].T > _NEAR_COPY).sum(axis=1)
    return float((1 / np.maximum(copies, 1)).sum())


def without_duplicates(space: Space, labels: Labels) -> Labels:
    return next(_levels(space, labels, DUPLICATE))


def _levels(space: Space, labels: Labels, always_merged: float) -> Iterator[Labels]:
    relations = Relations(space, labels)
    count, last_yielded = int(labels.max()) + 1, np.inf
    while True:
        meaning = relations.meaning()
        if meaning.max() >= always_merged:
            pair = meaning.argmax()
        else:
            is_last = meaning.max() < _UNRELATED
            if is_last or count < 0.97 * last_yielded:
                last_yielded = count
                yield renumbered(labels)
            if is_last:
                return
            pair = np.where(meaning >= _UNRELATED, relations.affinity(), -np.inf).argmax()
        kept, gone = divmod(int(pair), len(meaning))
        relations.merge(kept, gone)
        labels, count = np.where(labels == gone, kept, labels), count - 1


def _silhouette(vectors: Vectors, labels: Labels) -> float:
    """Rousseeuw's, with cosine distance, which lets sums stand in for all pairs."""
    sizes, rows = np.bincount(labels), np.arange(len(labels))
    if len(sizes) < 2:
        return -1
    totals = vectors @ (membership_matrix(labels) @ vectors).T
    own = (totals[rows, labels] - 1) / np.maximum(sizes[labels] - 1, 1)
    own = np.minimum(own, 2 * ONE_WORDING - own)
    means = totals / sizes
    means[rows, labels] = -1
    other = means.max(axis=1)
    widths = (own - other) / np.maximum(1 - own, 1 - other)
    return float(np.where(sizes[labels] > 1, widths, _LONE_WIDTH).mean())
