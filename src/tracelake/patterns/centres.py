"""Patterns as regions of the embedding space, and the rule that says which one a text falls in."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracelake.models.encoder import Vectors, unit
from tracelake.patterns.embeddings import as_column, as_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Labels = NDArray[np.int64]
"""For each text, the position of its group, or NOWHERE."""
NOWHERE = -1

MIN_SCORE = 0.35
_MAX_FLOOR = 0.8
_TEMPLATE_FLOOR = 0.97
LOYALTY = 0.05

ATTRACTS = (pl.col("status") == "active") | pl.col("merged_by_user")
"""The patterns that new observations are compared with."""


@dataclass(frozen=True)
class Centres:
    centroids: Vectors
    floors: NDArray[np.float64]
    templates: list[list[int]]

    def __len__(self) -> int:
        return len(self.templates)

    @classmethod
    def none(cls) -> Centres:
        return cls(np.zeros((0, 0), np.float32), np.zeros(0), [])

    @classmethod
    def of(cls, patterns: pl.DataFrame) -> Centres:
        if patterns.is_empty():
            return cls.none()
        return cls(
            as_matrix(patterns["centroid"]), patterns["min_score"].to_numpy(), patterns["templates"].to_list()
        )

    @classmethod
    def around(cls, vectors: Vectors, labels: Labels, templates: list[list[int]]) -> Centres:
        """The centres of groups 0, 1, 2... A group of templates admits little else."""
        centroids = unit(membership_matrix(labels) @ vectors)
        floors = [
            _TEMPLATE_FLOOR if own else _floor(vectors[labels == label] @ centroids[label])
            for label, own in enumerate(templates)
        ]
        return cls(centroids, np.array(floors), templates)

    def take(self, positions: Labels) -> Centres:
        return Centres(
            self.centroids[positions], self.floors[positions], [self.templates[p] for p in positions]
        )

    def __add__(self, other: Centres) -> Centres:
        if not (self and other):
            return self or other
        return Centres(
            np.concatenate([self.centroids, other.centroids]),
            np.concatenate([self.floors, other.floors]),
            self.templates + other.templates,
        )

    def columns(self) -> pl.DataFrame:
        """As they are stored in `patterns`."""
        templates = pl.Series("templates", self.templates, dtype=pl.List(pl.Int64))
        return pl.DataFrame(
            [as_column("centroid", self.centroids), pl.Series("min_score", self.floors), templates]
        )

    def classify(
        self, vectors: Vectors, templates: pl.Series, current: Labels | None = None
    ) -> tuple[Labels, NDArray[np.float32]]:
        """Each text's group and its similarity to it; for a text that fits nowhere, to the nearest.

        A text leaves its `current` group only for one that is clearly closer.
        """
        if not self:
            return np.full(len(vectors), NOWHERE), np.zeros(len(vectors), np.float32)
        rows = np.arange(len(vectors))
        scores = vectors @ self.centroids.T
        appeal = scores.copy()
        if current is not None:
            appeal[rows, current] += np.where(current == NOWHERE, 0, LOYALTY)
        fits = appeal >= self.floors
        labels = np.where(fits.any(axis=1), np.where(fits, appeal, -1).argmax(axis=1), NOWHERE)
        owners = {template: label for label, own in enumerate(self.templates) for template in own}
        by_template = np.array([owners.get(template, NOWHERE) for template in templates])
        labels = np.where(by_template == NOWHERE, labels, by_template)
        return labels, np.where(labels == NOWHERE, scores.max(axis=1), scores[rows, labels])


def renumbered(labels: Labels) -> Labels:
    """The same groups as 0, 1, 2..., in the same order."""
    used = np.unique(labels[labels != NOWHERE])
    return np.where(labels == NOWHERE, NOWHERE, np.searchsorted(used, labels))


def membership_matrix(labels: Labels) -> csr_array:
    """Multiplying by it sums the rows of each group."""
    from scipy.sparse import csr_array

    members = np.flatnonzero(labels != NOWHERE)
    shape = (labels.max(initial=NOWHERE) + 1, len(labels))
    return csr_array((np.ones(len(members), np.float32), (labels[members], members)), shape)


def _floor(scores: NDArray[np.float32]) -> float:
    """Half as far again from the centroid as nearly all of its members are."""
    reach = 1 - float(np.quantile(scores, 0.1))
    # A small group's members are a large part of its centroid, which flatters their scores.
    return round(float(np.clip(1 - 1.5 * reach - 1 / len(scores), MIN_SCORE, _MAX_FLOOR)), 4)
