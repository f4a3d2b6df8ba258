"""Tests on rates, for whole arrays at once. Importing scipy.stats would take longer than most reads."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

Z_95 = NormalDist().inv_cdf(0.975)


def surprise(hits: ArrayLike, total: ArrayLike, other_hits: ArrayLike, other_total: ArrayLike) -> Floats:
    """How strongly the first rate exceeds the other: Fisher's one-sided test, as a normal z-score.

    This is the continuity-corrected saddlepoint form. It costs the same for any counts and, unlike a
    chi-squared test, holds far into the tail for a handful of hits, which is where alerts are decided.
    """
    k, n, other_k, m = np.broadcast_arrays(
        *(np.asarray(x, float) for x in (hits, total, other_hits, other_total))
    )
    a, b, c, d = k - 0.5, n - k + 0.5, other_k + 0.5, m - other_k - 0.5
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (a + c) / (n + m)
        cells = ((a, n * pooled), (b, n * (1 - pooled)), (c, m * pooled), (d, m * (1 - pooled)))
        deviance = 2 * np.sum([seen * np.log(seen / expected) for seen, expected in cells], axis=0)
        log_odds = np.log(a * d / (b * c))
        root = np.sign(log_odds) * np.sqrt(np.maximum(deviance, 0))
        wald = 2 * np.sinh(log_odds / 2) * np.sqrt(a * b * c * d / (n * m * (b + d) * pooled))
        score = np.where(np.abs(root) < 1e-2, 0, root + np.log(wald / root) / root)
    return np.asarray(np.where((a > 0) & (d > 0), score, -np.inf))


def p_value(score: ArrayLike) -> Floats:
    """The one-sided p-value of a z-score."""
    return np.asarray(np.vectorize(math.erfc, otypes=[float])(np.asarray(score) / math.sqrt(2)) / 2)


def z_score(p: float) -> float:
    return -NormalDist().inv_cdf(p)


def odds_exceed(
    hits: ArrayLike, total: ArrayLike, other_hits: ArrayLike, other_total: ArrayLike, ratio: float
) -> NDArray[np.bool_]:
    """Whether the first rate's odds are over `ratio` times the other's."""
    k, n, other_k, m = (np.asarray(x, float) for x in (hits, total, other_hits, other_total))
    return np.asarray(k * (m - other_k) > ratio * (other_k * (n - k)))


def rise(
    hits: ArrayLike, total: ArrayLike, other_hits: ArrayLike, other_total: ArrayLike, ratio: float
) -> Floats:
    """`surprise` where the odds rose by `ratio`, else zero: in heavy traffic, any drift is significant."""
    counts = hits, total, other_hits, other_total
    return np.where(odds_exceed(*counts, ratio), np.maximum(surprise(*counts), 0), 0)


def wilson_interval(hits: ArrayLike, total: ArrayLike) -> tuple[Floats, Floats]:
    """The 95% interval of a rate."""
    k, n = np.asarray(hits, float), np.asarray(total, float)
    centre = (k + Z_95**2 / 2) / (n + Z_95**2)
    reach = Z_95 * np.sqrt(k * (n - k) / np.maximum(n, 1) + Z_95**2 / 4) / (n + Z_95**2)
    return np.where(k == 0, 0, centre - reach), np.where(k == n, 1, centre + reach)


def false_discovery_rates(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's q-values."""
    order = np.argsort(p_values)[::-1]
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return q_values
