"""Sorts a scope's distinct texts into groups."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracelake.patterns.centres import NOWHERE, Centres, Labels
from tracelake.patterns.embeddings import VectorStore


@dataclass(frozen=True)
class Grouping:
    centres: Centres
    labels: Labels
    scores: NDArray[np.float32]


def group_topics(
    topics: pl.DataFrame,
    store: VectorStore,
    earlier: Centres,
    corrected: NDArray[np.bool_],
    *,
    may_add: bool,
    say: Callable[[str], None],
) -> Grouping:
    from scipy.cluster.hierarchy import fcluster, linkage

    if not may_add:
        return Grouping(Centres.none(), np.full(topics.height, NOWHERE), np.zeros(topics.height, np.float32))
    vectors = store.read(topics["text_key"])
    sample, weights = vectors[:4000], topics["weight"].to_numpy()[:4000]
    cut = 0.5 if topics["template"].null_count() else 0.15
    found = (
        fcluster(linkage(sample, "average", "cosine"), cut, "distance")
        if len(sample) > 1
        else np.ones(1, int)
    )
    large = np.bincount(found, weights) >= 4
    labels = np.where(large[found], np.cumsum(large)[found] - 1, NOWHERE)
    centres = Centres.around(sample, labels, [[] for _ in range(large.sum())])
    labels, scores = centres.classify(vectors, topics["template"])
    used = np.unique(labels[labels != NOWHERE])
    return Grouping(
        centres.take(used), np.where(labels == NOWHERE, NOWHERE, np.searchsorted(used, labels)), scores
    )
