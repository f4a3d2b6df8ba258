"""Evidence beside the embedding: the tool that heads a request's topic, and the cause of a failure."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tracelake.models.encoder import Vectors, unit
from tracelake.observe.local.causes import Cause, cause_of
from tracelake.patterns.centres import NOWHERE, Labels, membership_matrix, renumbered
from tracelake.patterns.phrases import HEADING
from tracelake.patterns.words import Bags

_VAGUE_CAUSES = (Cause.OTHER, Cause.REFUSED, Cause.NOT_ALLOWED)
_MAX_HEADINGS = 200
_MIN_TEXTS = 3
_MIN_ODDS = 3
_MIN_SIMILARITY = 0.4
_TWIN = 0.7
_ROWS_PER_BLOCK = 1_000
_MIN_TEXTS_TO_PART = 10
_MIN_SHARE_TO_PART = 0.1
_MIN_AGREEMENT_TO_PART = 0.7


def number_headings(texts: Sequence[str]) -> Labels:
    """Each text's heading, if it has a common one."""
    found = [match[0] if (match := HEADING.match(text)) else "" for text in texts]
    counts = Counter(filter(None, found)).most_common(_MAX_HEADINGS)
    numbers = {heading: number for number, (heading, count) in enumerate(counts) if count >= _MIN_TEXTS}
    return np.array([numbers.get(heading, NOWHERE) for heading in found], np.int64)


def with_inferred(headings: Labels, vectors: Vectors, bags: Bags) -> Labels:
    """The same request has no heading when the tool was never reached.

    A text takes that of a close twin, or else one on which its words and its meaning agree.
    """
    bare = np.flatnonzero(headings == NOWHERE)
    if len(bare) in (0, len(headings)):
        return headings
    members = membership_matrix(headings)
    counts = (members @ bags).toarray()
    # Each word votes for the headings that it occurs under, so one that occurs under many decides nothing.
    shares = counts / (members.sum(axis=1)[:, None] + _MIN_TEXTS)
    votes = bags[bare] @ (shares * (shares / np.maximum(shares.sum(axis=0), 1e-9)) ** 2).T
    best = votes.argmax(axis=1)
    ranked = np.sort(np.column_stack([votes, np.zeros(len(bare))]), axis=1)
    similarity = (vectors[bare] * unit(members @ vectors)[best]).sum(axis=1)
    inferred = headings.copy()
    is_clear = (ranked[:, -1] > _MIN_ODDS * ranked[:, -2]) & (similarity >= _MIN_SIMILARITY)
    inferred[bare[is_clear]] = best[is_clear]
    headed = np.flatnonzero(headings != NOWHERE)
    for rows in np.array_split(bare, len(bare) // _ROWS_PER_BLOCK + 1):
        scores = vectors[rows] @ vectors[headed].T
        has_twin = scores.max(axis=1) >= _TWIN
        inferred[rows[has_twin]] = headings[headed[scores.argmax(axis=1)[has_twin]]]
    return inferred


def parted_by_heading(labels: Labels, headings: Labels, vectors: Vectors, bags: Bags) -> Labels:
    """Splits a group that several tools served, where the users' own words tell which one it would be."""
    labels = labels.copy()
    for group in np.unique(labels):
        rows = np.flatnonzero(labels == group)
        own = headings[rows]
        sizes = np.bincount(own[own != NOWHERE])
        common = np.flatnonzero(sizes >= max(_MIN_TEXTS_TO_PART, _MIN_SHARE_TO_PART * len(rows)))
        if len(common) < 2:
            continue
        known = np.isin(own, common)
        truth = np.searchsorted(common, own[known])
        is_apart = _agreement(bags[rows[known]], truth) >= _MIN_AGREEMENT_TO_PART
        parts = renumbered(np.where(is_apart, np.arange(len(common)) + 1, 0)[truth])
        _part(labels, rows, known, parts, vectors)
    return labels


def parted_by_cause(labels: Labels, texts: Sequence[str], vectors: Vectors) -> Labels:
    """Splits a group of failures by the causes that they name. To an embedding, those are a detail."""
    numbers = {cause: number for number, cause in enumerate(Cause) if cause not in _VAGUE_CAUSES}
    causes = np.array([numbers.get(cause_of(text), NOWHERE) for text in texts])
    labels = labels.copy()
    for group in np.unique(labels):
        rows = np.flatnonzero(labels == group)
        own = causes[rows]
        common = np.flatnonzero(np.bincount(own[own != NOWHERE]) >= _MIN_TEXTS)
        if len(common) > 1:
            known = np.isin(own, common)
            _part(labels, rows, known, renumbered(own[known]), vectors)
    return labels


def _part(labels: Labels, rows: Labels, known: NDArray[np.bool_], parts: Labels, vectors: Vectors) -> None:
    """Splits the group at `rows`, in place. Its texts whose part is not known go to the nearest."""
    nearest = (vectors[rows] @ unit(membership_matrix(parts) @ vectors[rows[known]]).T).argmax(axis=1)
    nearest[known] = parts
    labels[rows] = np.where(nearest == 0, labels[rows], labels.max() + nearest)


def _agreement(bags: Bags, truth: Labels) -> NDArray[np.float64]:
    """For each class, the F1 score of naive Bayes, with each text left out of its own training."""
    words = bags[:, np.flatnonzero(bags.sum(axis=0) > 1)].toarray()
    counts = membership_matrix(truth) @ words
    totals, rows = counts.sum(axis=1) + 0.5 * words.shape[1] + 1, np.arange(len(truth))
    likelihoods = words @ np.log((counts + 0.5) / totals[:, None]).T
    without_itself = (counts[truth] - words + 0.5) / (totals[truth] - words.sum(axis=1))[:, None]
    likelihoods[rows, truth] = (words * np.log(without_itself)).sum(axis=1)
    guesses = (likelihoods + np.log(np.bincount(truth))).argmax(axis=1)
    guessed = np.bincount(guesses, minlength=len(counts))
    return np.asarray(2 * np.bincount(truth, guesses == truth) / (np.bincount(truth) + guessed))
