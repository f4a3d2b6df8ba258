"""The graph of texts that are close in meaning, and its communities."""

from collections import deque

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tracelake.models.encoder import Vectors, unit
from tracelake.patterns.centres import Labels, membership_matrix, renumbered
from tracelake.patterns.words import Bags

type Graph = sparse.csr_array

_MIN_TEXTS_PER_WORD = 3
_COPY = 0.9
_ROWS_PER_BLOCK = 1_000


def in_context(vectors: Vectors, bags: Bags, headings: Labels) -> Vectors:
    """Vectors that stress what sets a text apart in this scope.

    What all texts share is removed. Each word then pulls its text towards the mean of the texts that
    use it. That mean is long for "refund", and next to nothing for "please" or a city.
    """
    centred = unit(vectors - vectors.mean(axis=0))
    counts = bags.sum(axis=0)
    common = np.flatnonzero(counts >= _MIN_TEXTS_PER_WORD)
    bags = bags[:, common]
    meanings = (bags.T @ centred) / (counts[common, None] + _MIN_TEXTS_PER_WORD)
    contextual = unit(centred + unit(bags @ meanings))
    # What the agent did says more than the product that was named, so the heading is half of the vector.
    return unit(np.hstack([contextual, membership_matrix(headings).T.toarray()]))


def nearest_neighbours(vectors: Vectors, count: int) -> NDArray[np.int64]:
    """For each text: itself, then its `count` nearest, the closest first. Exact."""
    blocks = []
    for start in range(0, len(vectors), _ROWS_PER_BLOCK):
        distances = -(vectors[start : start + _ROWS_PER_BLOCK] @ vectors.T)
        np.fill_diagonal(distances[:, start:], -2)
        nearest = np.argpartition(distances, count, axis=1)[:, : count + 1]
        order = np.argsort(np.take_along_axis(distances, nearest, axis=1), axis=1, kind="stable")
        blocks.append(np.take_along_axis(nearest, order, axis=1))
    return np.concatenate(blocks)


def near_copies(vectors: Vectors, neighbours: NDArray[np.int64]) -> Labels:
    """Equal for a text and those of its neighbours that are all but the same, such as its translations."""
    is_copy = np.column_stack([(vectors * vectors[column]).sum(axis=1) >= _COPY for column in neighbours.T])
    labels = np.arange(len(vectors))
    is_free = np.ones(len(vectors), np.bool_)
    for text in np.argsort(-is_copy.sum(axis=1), kind="stable"):
        if is_free[text]:
            copies = neighbours[text, is_copy[text] & is_free[neighbours[text]]]
            labels[copies], is_free[copies] = text, False
    return renumbered(labels)


def shared_neighbour_graph(neighbours: NDArray[np.int64]) -> Graph:
    """An edge is strong where two texts rank each other highly and have the same neighbours."""
    size, width = neighbours.shape
    by_rank = np.maximum(np.arange(width), 1) ** -0.5
    starts = np.arange(size + 1) * width
    ranks = sparse.csr_array(
        (np.tile(by_rank / np.linalg.norm(by_rank), size), neighbours.ravel(), starts), (size, size)
    )
    graph = sparse.csr_array((ranks + ranks.T).multiply(ranks @ ranks.T))
    graph.setdiag(0)
    graph.eliminate_zeros()
    return graph


def communities(graph: Graph, resolution: float) -> Labels:
    """The Louvain method (Blondel et al. 2008). A higher resolution gives smaller communities."""
    labels = np.arange(graph.shape[0])
    level = graph
    while True:
        merged = _move_nodes(level, np.arange(level.shape[0]), resolution)
        if merged.max() + 1 == len(merged):
            return _move_nodes(graph, labels, resolution)
        labels = merged[labels]
        members = membership_matrix(merged)
        level = sparse.csr_array(members @ level @ members.T)


def _move_nodes(graph: Graph, start: Labels, resolution: float) -> Labels:
    """Moves each node to the neighbouring community that gains most modularity, until none moves."""
    size = graph.shape[0]
    degrees = graph.sum(axis=1)
    pulls = (resolution * degrees / degrees.sum()).tolist()
    totals = np.bincount(start, degrees, size).tolist()
    # Plain lists: they are several times quicker than arrays to read an item at a time.
    labels, degrees, bounds = start.tolist(), degrees.tolist(), graph.indptr.tolist()
    targets, weights = graph.indices.tolist(), graph.data.tolist()
    queue, is_queued = deque(range(size)), [True] * size
    while queue:
        node = queue.popleft()
        is_queued[node] = False
        own, edges = labels[node], slice(bounds[node], bounds[node + 1])
        ties = {own: 1e-12}
        for other, weight in zip(targets[edges], weights[edges], strict=True):
            if other != node:
                ties[labels[other]] = ties.get(labels[other], 0) + weight
        totals[own] -= degrees[node]
        best = max((tie - pulls[node] * totals[label], label) for label, tie in ties.items())[1]
        totals[best] += degrees[node]
        if best != own:
            labels[node] = best
            for other in targets[edges]:
                if not is_queued[other] and labels[other] != best:
                    is_queued[other] = True
                    queue.append(other)
    return renumbered(np.array(labels))
