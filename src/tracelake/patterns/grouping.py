"""Sorts a scope's distinct texts into groups. What fits nowhere is left out."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracelake.models.encoder import Vectors
from tracelake.patterns.centres import LOYALTY, NOWHERE, Centres, Labels, membership_matrix, renumbered
from tracelake.patterns.embeddings import VectorStore
from tracelake.run import Run

SAMPLE_TEXTS = 12_000
_SAMPLE_PER_PATTERN = 10
_MIN_MEAN_FIT = 0.45
_RARE_SIMILARITY = 0.65
_RARE_GAIN = 0.25
_POOR_SCORE = 0.55
_WORDING_SCORE = 0.48
"""Above it, a tight few are one wording of their pattern and no theme of their own."""
_RARE_CANDIDATES = 3_000
_REWORDED_SIMILARITY = 0.94


@dataclass(frozen=True)
class Rules:
    min_weight: int
    """The conversations that a new group needs."""
    may_add: bool
    afresh: bool
    """The embedding model or method has changed, so the earlier groups bind nothing but ids."""
    active: int = 0
    """How many of the earlier patterns are active."""
    by_cause: bool = False
    """The texts report failures, whose causes must stay apart."""


@dataclass
class Grouping:
    centres: Centres
    labels: Labels
    scores: NDArray[np.float32]

    @classmethod
    def empty(cls, size: int) -> Grouping:
        return cls(Centres.none(), np.full(size, NOWHERE), np.zeros(size, np.float32))

    def add(
        self, positions: Labels, vectors: Vectors, labels: Labels, templates: list[list[int]] | None = None
    ) -> None:
        """Adds groups 0, 1, 2... of the texts at `positions`."""
        members = labels != NOWHERE
        if members.any():
            centres = Centres.around(vectors, labels, templates or [[] for _ in range(labels.max() + 1)])
            self.labels[positions[members]] = len(self.centres) + labels[members]
            self.scores[positions[members]] = (vectors[members] * centres.centroids[labels[members]]).sum(
                axis=1
            )
            self.centres += centres

    def join_nearest(self, positions: Labels, vectors: Vectors) -> None:
        if len(positions):
            scores = vectors @ self.centres.centroids.T
            self.labels[positions], self.scores[positions] = scores.argmax(axis=1), scores.max(axis=1)


def group_topics(
    run: Run, topics: pl.DataFrame, store: VectorStore, corrected: NDArray[np.bool_], rules: Rules
) -> Grouping:
    """`topics` has each text's `template`, `weight` and `arrival`, and the numbers of its earlier patterns.

    `current` is the one it is in. `settled` is the same, unless a tick put it there since the last run.
    """
    grouping = Grouping.empty(topics.height)
    topics = topics.with_columns(position=pl.int_range(pl.len()))
    if not rules.may_add or _is_templated(topics):
        _group_templates(grouping, topics, store, rules)
        similarity = _REWORDED_SIMILARITY
    else:
        _group_by_meaning(run, grouping, topics, store, corrected, rules)
        similarity = _RARE_SIMILARITY
    if rules.may_add:
        _add_rare_groups(grouping, topics, store, rules, similarity)
    used = np.unique(grouping.labels[grouping.labels != NOWHERE])
    return Grouping(grouping.centres.take(used), renumbered(grouping.labels), grouping.scores)


def _is_templated(topics: pl.DataFrame) -> bool:
    """Whether wordings repeat so much that each names a cause. Embeddings would blur those."""
    repeats = pl.col("template").is_not_null() & (pl.col("weight").sum().over("template") > 1)
    return bool(topics.select(pl.col("weight").filter(repeats).sum() > 0.6 * pl.col("weight").sum()).item())


def _sample(topics: pl.DataFrame) -> pl.DataFrame:
    """Chosen by hash, so it changes little from night to night. Common texts and every pattern are in."""
    draw = (pl.col("text_key") % 2**32) / pl.col("weight")
    is_envoy = (pl.col("current") != NOWHERE) & (draw.rank("ordinal").over("current") <= _SAMPLE_PER_PATTERN)
    return topics.filter((draw.rank("ordinal") <= SAMPLE_TEXTS) | is_envoy)


def _group_templates(grouping: Grouping, topics: pl.DataFrame, store: VectorStore, rules: Rules) -> None:
    """A pattern keeps its wordings, and each other common wording is a group."""
    by_wording = pl.coalesce("template", "text_key")
    pattern = pl.col("current").max().over(by_wording)
    is_common = pl.col("weight").sum().over(by_wording) >= rules.min_weight
    first = pl.col("position").min()
    members = (
        topics.with_columns(
            pattern=pattern,
            own=rules.may_add & is_common & ((pattern < 0) | (pl.col("settled").max().over(by_wording) < 0)),
        )
        .filter((pl.col("pattern") != NOWHERE) | pl.col("own"))
        .with_columns(
            first=pl.when("own").then(first.over(by_wording)).otherwise(first.over("pattern", "own"))
        )
        .with_columns(label=pl.col("first").rank("dense").cast(pl.Int64) - 1)
    )
    templates = members.group_by("label").agg(pl.col("template").drop_nulls().unique().sort()).sort("label")
    sample = members.filter(pl.int_range(pl.len()).over("label") < 10 * _SAMPLE_PER_PATTERN)
    vectors = store.read(sample["text_key"])
    grouping.add(
        sample["position"].to_numpy(), vectors, sample["label"].to_numpy(), templates["template"].to_list()
    )
    _classify_the_rest(grouping, topics.join(sample, on="position", how="anti"), store, None)


def _group_by_meaning(
    run: Run,
    grouping: Grouping,
    topics: pl.DataFrame,
    store: VectorStore,
    corrected: NDArray[np.bool_],
    rules: Rules,
) -> None:
    from tracelake.patterns.clustering import build_space, cluster
    from tracelake.patterns.continuity import reconcile
    from tracelake.patterns.evidence import parted_by_cause

    sample = _sample(topics)
    vectors, settled = store.read(sample["text_key"]), sample["settled"].to_numpy()
    space = build_space(vectors, sample["topic"].to_list())
    fresh = cluster(space, run.settings.patterns.method, run.say)
    if rules.by_cause:
        fresh = parted_by_cause(fresh, space.texts, space.contextual)
    labels = reconcile(
        space,
        fresh,
        settled,
        sample["arrival"].to_numpy(),
        corrected,
        afresh=rules.afresh,
        active=rules.active,
    )
    labels = _without_misfits(vectors, labels, settled, sample["weight"].to_numpy(), rules)
    grouping.add(sample["position"].to_numpy(), vectors, renumbered(labels))
    left_out = sample.filter(labels == NOWHERE).with_columns(current=pl.lit(NOWHERE, pl.Int64))
    used = np.unique(labels[labels != NOWHERE])
    successors = np.full(len(corrected) + 1, NOWHERE)
    successors[used[used < len(corrected)]] = np.flatnonzero(used < len(corrected))
    rest = pl.concat([left_out, topics.join(sample, on="position", how="anti")])
    _classify_the_rest(grouping, rest, store, successors)


def _without_misfits(
    vectors: Vectors, labels: Labels, settled: Labels, weights: Labels, rules: Rules
) -> Labels:
    """Drops texts that are far from the rest of their group, and new groups that are small or loose."""
    fit = _fit(vectors, labels)
    stays = labels == settled
    floors = np.zeros(labels.max() + 1)
    floors[np.unique(labels)] = Centres.around(
        vectors, renumbered(labels), [[]] * len(np.unique(labels))
    ).floors
    fits = fit >= floors[labels] - np.where(stays, 3, 2) * LOYALTY
    sizes = np.bincount(labels, fits)
    is_old = np.bincount(labels, stays) > 0
    is_tight = np.bincount(labels, fit * fits) >= _MIN_MEAN_FIT * sizes
    is_large = np.bincount(labels, weights * fits) >= rules.min_weight
    return np.where(fits & (is_old | (is_tight & is_large))[labels], labels, NOWHERE)


def _fit(vectors: Vectors, labels: Labels) -> NDArray[np.float32]:
    """Each text's similarity to the centroid of the others in its group; 1 where there are none."""
    others = (membership_matrix(labels) @ vectors)[labels] - vectors
    lengths = np.linalg.norm(others, axis=1)
    similarity = (vectors * others).sum(axis=1) / np.maximum(lengths, 1e-4)
    return np.asarray(np.where(lengths > 1e-4, similarity, 1))


def _classify_the_rest(
    grouping: Grouping, rest: pl.DataFrame, store: VectorStore, successors: Labels | None
) -> None:
    if rest.is_empty():
        return
    positions, current = rest["position"].to_numpy(), rest["current"].to_numpy()
    for rows, vectors in store.stream(rest["text_key"]):
        loyalties = None if successors is None else successors[current[rows]]
        found = grouping.centres.classify(vectors, rest["template"].gather(rows), loyalties)
        grouping.labels[positions[rows]], grouping.scores[positions[rows]] = found


def _add_rare_groups(
    grouping: Grouping, topics: pl.DataFrame, store: VectorStore, rules: Rules, similarity: float
) -> None:
    """Looks among the worst fitting texts for tight groups, too rare for the sample or the graph."""
    from scipy.cluster.hierarchy import fcluster, linkage

    from tracelake.patterns.neighbours import nearest_neighbours

    is_out = pl.Series(grouping.labels == NOWHERE)
    scored = topics.with_columns(score=pl.Series(grouping.scores), is_out=is_out)
    is_poor = (pl.col("score") < _POOR_SCORE) & (pl.col("score").rank("ordinal") <= pl.len() // 5)
    is_poor &= similarity == _RARE_SIMILARITY
    poor = (
        scored.filter(pl.col("is_out") | is_poor)
        .sort("score", "position")
        .head(SAMPLE_TEXTS)
        .sort("position")
    )
    if poor.is_empty():
        return
    vectors = store.read(poor["text_key"])
    if poor.height > _RARE_CANDIDATES:
        company = (vectors * vectors[nearest_neighbours(vectors, rules.min_weight - 1)[:, -1]]).sum(axis=1)
        company[poor["weight"].to_numpy() >= rules.min_weight] = 1
        densest = np.sort(np.argsort(poor["score"].to_numpy() - company, kind="stable")[:_RARE_CANDIDATES])
        poor, vectors = poor[densest], vectors[densest]
    labels = np.zeros(1, np.int64)
    if poor.height > 1:
        distances = np.maximum(1 - vectors @ vectors.T, 0)[np.triu_indices(poor.height, 1)]
        labels = renumbered(fcluster(linkage(distances, "average"), 1 - similarity, "distance"))
    sizes = np.bincount(labels)
    gain = np.bincount(labels, _fit(vectors, labels) - poor["score"].to_numpy()) / sizes
    homeless = np.bincount(labels, (poor["weight"] * poor["is_out"]).to_numpy())
    is_group = (homeless >= rules.min_weight) | ((sizes >= rules.min_weight) & (gain >= _RARE_GAIN))
    positions = poor["position"].to_numpy()
    if similarity == _RARE_SIMILARITY:
        is_wording = is_group & (np.bincount(labels, poor["score"].to_numpy()) / sizes >= _WORDING_SCORE)
        grouping.join_nearest(positions[is_wording[labels]], vectors[is_wording[labels]])
        is_group &= ~is_wording
    grouping.add(positions, vectors, renumbered(np.where(is_group[labels], labels, NOWHERE)))
