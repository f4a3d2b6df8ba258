"""Tests each measure for a difference between two sets of conversations."""

import numpy as np
import polars as pl

from tracelake.query.trends.measures import Readings
from tracelake.rates import Z_95, Floats, false_discovery_rates, p_value, surprise, wilson_interval

FALSE_DISCOVERY_RATE = 0.025

_MIN_HITS = 4
_MIN_AMOUNTS = 20
_IS_SHARE = pl.col("unit") == "share"
# The least standard error, which keeps rounding in the sums from passing for a change in a constant.
_ROUNDING = 1e-6 * (pl.col("a") + pl.col("b")) + 1e-12
_COLUMNS = (
    *("kind", "name", "pattern_id", "lens", "runtime_group", "unit", "a", "b", "a_count", "b_count"),
    *("difference", "low", "high", "q_value", "adjusted_difference", "verdict"),
)


def find_differences(sides: pl.DataFrame, readings: Readings) -> pl.DataFrame:
    """One row a measure, changes first. `sides` has `conversation_key`, `runtime_group` and `is_b`."""
    by_stratum = _sum_by_stratum(sides, readings)
    sums = by_stratum.group_by("measure").agg(
        pl.sum("n_a", "n_b", "sum_a", "sum_b", "squares_a", "squares_b")
    )
    smaller, hits = pl.min_horizontal("n_a", "n_b"), pl.col("sum_a") + pl.col("sum_b")
    testable = (
        readings.measures.join(sums, "measure")
        .filter(
            pl.when(_IS_SHARE).then((smaller > 0) & (hits >= _MIN_HITS)).otherwise(smaller >= _MIN_AMOUNTS)
        )
        .join(_within_strata(by_stratum), "measure", how="left")
        .with_columns(a=pl.col("sum_a") / pl.col("n_a"), b=pl.col("sum_b") / pl.col("n_b"))
        .with_columns(difference=pl.col("b") - pl.col("a"), a_count="n_a", b_count="n_b")
    )
    tested = pl.concat([_test_shares(testable.filter(_IS_SHARE)), _test_amounts(testable.filter(~_IS_SHARE))])
    return (
        _with_verdicts(tested)
        .sort(
            pl.col("verdict").cast(pl.Enum(["worse", "better", "changed", "mix", "unclear"])),
            -pl.col("score"),
            "measure",
        )
        .select(_COLUMNS)
    )


def _sum_by_stratum(sides: pl.DataFrame, readings: Readings) -> pl.DataFrame:
    """Counts, sums and sums of squares for each measure, on each side, in each runtime group and intent."""
    sides = sides.join(readings.intents, "conversation_key", how="left").select(
        "conversation_key",
        "is_b",
        group="runtime_group",
        stratum=pl.struct("runtime_group", "intent").rank("dense"),
    )
    on_side = {"a": ~pl.col("is_b"), "b": pl.col("is_b")}
    sizes = sides.group_by("stratum").agg(
        pl.first("group"), **{f"size_{s}": on.sum() for s, on in on_side.items()}
    )
    terms = {"n": pl.lit(1), "sum": pl.col("value"), "squares": pl.col("value") ** 2}
    columns = {f"{name}_{side}": term * on for name, term in terms.items() for side, on in on_side.items()}
    sums = (
        readings.values.join(sides.drop("group"), "conversation_key")
        .select("measure", "stratum", **columns)
        .group_by("measure", "stratum")
        .sum()
    )
    # A pattern belongs to one agent, so conversations of groups that never involve it say nothing about it.
    applies = pl.col("pattern_id").is_null() | pl.col("n_a").is_not_null().any().over("measure", "group")
    return (
        readings.measures.join(sums, "measure", how="semi")
        .select("measure", "sparse", "pattern_id")
        .join(sizes, how="cross")
        .join(sums, ["measure", "stratum"], how="left")
        .filter(applies)
        .with_columns(pl.col(*columns).fill_null(0))
        .with_columns(
            pl.when("sparse").then(f"size_{s}").otherwise(f"n_{s}").cast(pl.Int64).alias(f"n_{s}")
            for s in on_side
        )
    )


def _within_strata(by_stratum: pl.DataFrame) -> pl.DataFrame:
    """The difference between like conversations, and its standard error (Cochran, Mantel and Haenszel)."""
    n_a, n_b, sum_a, sum_b = (pl.col(name) for name in ("n_a", "n_b", "sum_a", "sum_b"))
    n = n_a + n_b
    weight = n_a * n_b / n
    variance = ((pl.col("squares_a") + pl.col("squares_b") - (sum_a + sum_b) ** 2 / n) / (n - 1)).clip(0)
    return (
        by_stratum.filter(n_a > 0, n_b > 0)
        .group_by("measure")
        .agg(
            adjusted_difference=(weight * (sum_b / n_b - sum_a / n_a)).sum() / weight.sum(),
            adjusted_error=(weight * variance).sum().sqrt() / weight.sum(),
        )
    )


def _test_shares(shares: pl.DataFrame) -> pl.DataFrame:
    """Fisher's test, and Newcombe's interval."""
    a, b, hits_a, n_a, hits_b, n_b = _arrays(shares, "a", "b", "sum_a", "n_a", "sum_b", "n_b")
    (a_low, a_high), (b_low, b_high) = wilson_interval(hits_a, n_a), wilson_interval(hits_b, n_b)
    return shares.with_columns(
        score=np.maximum(surprise(hits_b, n_b, hits_a, n_a), surprise(hits_a, n_a, hits_b, n_b)).clip(0),
        low=b - a - np.hypot(b - b_low, a_high - a),
        high=b - a + np.hypot(b_high - b, a - a_low),
    )


def _test_amounts(amounts: pl.DataFrame) -> pl.DataFrame:
    """A test of means, with the larger of the pooled and Welch's standard errors.

    Costs and latencies have long tails. Welch's is too small when the smaller side happens to lack an
    outlier, and the pooled one when it happens to have one.
    """
    a, b, squares_a, n_a, squares_b, n_b = _arrays(amounts, "a", "b", "squares_a", "n_a", "squares_b", "n_b")
    spread_a, spread_b = (squares_a - n_a * a**2).clip(0), (squares_b - n_b * b**2).clip(0)
    welch = spread_a / (n_a - 1) / n_a + spread_b / (n_b - 1) / n_b
    pooled = (spread_a + spread_b) / (n_a + n_b - 2) * (1 / n_a + 1 / n_b)
    error = np.maximum(np.sqrt(np.maximum(welch, pooled)), amounts.select(_ROUNDING).to_series().to_numpy())
    return amounts.with_columns(
        score=np.abs(b - a) / error, low=b - a - Z_95 * error, high=b - a + Z_95 * error
    )


def _with_verdicts(tested: pl.DataFrame) -> pl.DataFrame:
    crude, adjusted = pl.col("difference"), pl.col("adjusted_difference")
    error = pl.max_horizontal("adjusted_error", _ROUNDING)
    tested = tested.with_columns(adjusted_score=(adjusted.abs() / error).fill_null(0))
    for name, score in (("q_value", "score"), ("adjusted_q_value", "adjusted_score")):
        tested = tested.with_columns(
            pl.Series(name, false_discovery_rates(2 * p_value(tested[score].to_numpy())))
        )
    differs = pl.col("q_value") <= FALSE_DISCOVERY_RATE
    is_intent = pl.col("lens").eq_missing("user_intent")
    explained = ~is_intent & (pl.col("adjusted_score") < Z_95) & (adjusted.fill_null(0) / crude < 0.5)
    # A shift in the mix can also hide a change, or turn it round.
    hidden = (
        ~is_intent
        & (pl.col("adjusted_q_value") <= FALSE_DISCOVERY_RATE)
        & ((adjusted - crude).abs() > Z_95 * error)
    ).fill_null(False)
    rose = pl.when(hidden).then(adjusted).otherwise(crude) > 0
    verdict = (
        pl.when(~differs & ~hidden)
        .then(pl.lit("unclear"))
        .when(explained)
        .then(pl.lit("mix"))
        .when(pl.col("rise_is_bad").is_null())
        .then(pl.lit("changed"))
        .when(rose == pl.col("rise_is_bad"))
        .then(pl.lit("worse"))
        .otherwise(pl.lit("better"))
    )
    return tested.with_columns(verdict=verdict, adjusted_difference=pl.when(~is_intent).then(adjusted))


def _arrays(frame: pl.DataFrame, *names: str) -> list[Floats]:
    return [frame[name].cast(pl.Float64).to_numpy() for name in names]
