"""Clusters a sample of texts with no regard to earlier runs."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tracelake.models.encoder import Vectors, unit
from tracelake.patterns.centres import NOWHERE, Labels, membership_matrix
from tracelake.patterns.evidence import number_headings, parted_by_heading, with_inferred
from tracelake.patterns.hierarchy import (
    Space,
    best_level,
    joined_by_heading,
    without_duplicates,
    without_rewordings,
)
from tracelake.patterns.neighbours import (
    communities,
    in_context,
    near_copies,
    nearest_neighbours,
    shared_neighbour_graph,
)
from tracelake.patterns.phrases import HEADING
from tracelake.patterns.words import bags_of_stems, number_frames

_MIN_TEXTS_FOR_GRAPH = 40
_MIN_TEXTS_FOR_UMAP = 100
_MIN_TEXTS_TO_POOL = 300
_MAX_NEIGHBOURS = 40
_FIRST_RESOLUTION = 8
_MIN_RESOLUTION = 4
_DETAIL_BONUS = 0.035
_MANY_GROUPS = 40


def build_space(vectors: Vectors, texts: Sequence[str]) -> Space:
    frames = number_frames(texts)
    vectors = unit(membership_matrix(frames) @ vectors)[frames]
    headings, own_words = number_headings(texts), bags_of_stems([HEADING.sub("", text) for text in texts])
    likely = with_inferred(headings, vectors, own_words)
    contextual = in_context(vectors, bags_of_stems(texts), likely)
    count = min(int(np.clip(len(texts) ** 0.5 / 2, 4, _MAX_NEIGHBOURS)), len(texts) - 1)
    neighbours = nearest_neighbours(contextual, count)
    return Space(
        texts,
        vectors,
        contextual,
        neighbours,
        shared_neighbour_graph(neighbours),
        headings,
        likely,
        own_words,
    )


def cluster(space: Space, method: str, say: Callable[[str], None]) -> Labels:
    """Where most texts are near copies, those would be each other's only neighbours, so they count once."""
    copies = near_copies(space.vectors, space.neighbours)
    firsts = np.unique(copies, return_index=True)[1]
    if not _MIN_TEXTS_TO_POOL <= len(firsts) < len(copies) / 2:
        return _cluster(space, method, say)
    pooled = build_space(
        unit(membership_matrix(copies) @ space.vectors), [space.texts[i] for i in firsts.tolist()]
    )
    return _cluster(pooled, method, say)[copies]


def _cluster(space: Space, method: str, say: Callable[[str], None]) -> Labels:
    """Every text gets a group: first a small one, then the level of their merging that fits best."""
    size = len(space.vectors)
    if size < _MIN_TEXTS_FOR_GRAPH:
        small = np.arange(size)
    elif method == "umap" and size >= _MIN_TEXTS_FOR_UMAP:
        small = _dense_regions(space, say)
    else:
        # Modularity cannot see many small communities at a low resolution, and cuts through large
        # ones at a high one. So a first pass counts the broad themes, and that count sets it.
        themes = best_level(space, communities(space.graph, _FIRST_RESOLUTION)).max() + 1
        small = communities(space.graph, max(_MIN_RESOLUTION, themes / min(size**0.5 / 7, 7)))
    level = best_level(space, small, _DETAIL_BONUS)
    # Where most of many groups survive, they are the themes, and what merged were merely close neighbours.
    is_crowded = level.max() >= max(_MANY_GROUPS, 0.75 * small.max())
    labels = without_duplicates(space, small) if is_crowded else without_rewordings(space, level)
    return joined_by_heading(
        space, parted_by_heading(labels, space.headings, space.contextual, space.own_words)
    )


def nearest_group(space: Space, labels: Labels) -> Labels:
    """`labels`, with each text that has none put in the group whose centroid is closest."""
    members = membership_matrix(labels)
    scores = space.contextual @ unit(members @ space.contextual).T
    return np.where(labels == NOWHERE, np.where(members.sum(axis=1) > 0, scores, -2).argmax(axis=1), labels)


def _dense_regions(space: Space, say: Callable[[str], None]) -> Labels:
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "tracelake", "numba").expanduser()
    cache = Path(os.environ.setdefault("NUMBA_CACHE_DIR", str(default)))
    if "umap" not in sys.modules and not any(cache.glob("umap*")):
        say("Compiling UMAP, which takes about a minute. Later runs on this machine reuse the result.")
    from hdbscan import HDBSCAN
    from umap.umap_ import UMAP

    vectors, neighbours = space.contextual, space.neighbours
    distances = np.column_stack([1 - (vectors * vectors[column]).sum(axis=1) for column in neighbours.T])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "precomputed_knn")  # It rules out `transform`, which we never call.
        layout = UMAP(
            n_neighbors=neighbours.shape[1],
            n_components=10,
            min_dist=0,
            n_epochs=200,
            precomputed_knn=(neighbours.astype(np.int32), np.maximum(distances, 0)),
            compatibility_layout=True,
            random_state=0,
            n_jobs=1,
        ).fit_transform(vectors)
    size = max(5, int(len(vectors) ** 0.5 / 3))
    labels = HDBSCAN(size, 5, cluster_selection_method="leaf", core_dist_n_jobs=1).fit_predict(layout)
    return nearest_group(space, labels) if labels.max() > NOWHERE else np.zeros_like(labels)
