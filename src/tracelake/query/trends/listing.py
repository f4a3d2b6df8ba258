"""The patterns, with their counts and states, in the order in which they deserve attention."""

from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

import numpy as np
import polars as pl

from tracelake.errors import TracelakeError
from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.lake.tables.patterns import PATTERNS
from tracelake.query.scope import Scope
from tracelake.query.trends.census import Census, take_census
from tracelake.query.trends.gaps import LENSES, explain_gaps
from tracelake.query.trends.states import BASELINE_STEPS, RISING, STEPS, judge_states

_DAY_US = timedelta(days=1) // timedelta(microseconds=1)
_MIN_STEPS = 14
_PATTERN_COLUMNS = (
    *("pattern_id", "name", "description", "lens", "organization", "project", "runtime_group"),
    *("status", "muted"),
)


@dataclass(frozen=True)
class PatternList:
    patterns: pl.DataFrame
    """One row a pattern and environment, the most pressing first. docs/trends.md has the columns."""
    notes: list[str]
    """What is left out, and why a lens has no pattern."""


def list_patterns(
    snapshot: Snapshot,
    scope: Scope,
    window: Window = ALL_TIME,
    *,
    lens: str | None = None,
    runtime_group: str | None = None,
    environment: str | None = None,
    everything: bool = False,
) -> PatternList:
    """`everything` includes muted and retired patterns."""
    if lens is not None and lens not in LENSES:
        raise TracelakeError(f"There is no lens {lens!r}. The lenses are {', '.join(LENSES)}.")
    wanted = {"lens": lens, "runtime_group": runtime_group, "environment": environment}
    ranked = survey(snapshot, scope, window)[1].drop("trend")
    matching = ranked.filter(
        pl.col("conversations") > 0, *(pl.col(c) == value for c, value in wanted.items() if value is not None)
    )
    shown = matching if everything else matching.filter(~pl.col("muted"), pl.col("status") == "active")
    notes = explain_gaps(snapshot, scope, lens)
    if hidden := matching["pattern_id"].n_unique() - shown["pattern_id"].n_unique():
        notes.append(f"Muted or retired patterns left out: {hidden:,}.")
    if matching.is_empty() and not notes:
        notes.append("No pattern has a conversation that matches this window and these filters.")
    return PatternList(shown, notes)


# A snapshot never changes, and people go back and forth between a list and its rows.
@lru_cache(maxsize=4)
def survey(snapshot: Snapshot, scope: Scope, window: Window) -> tuple[Census, pl.DataFrame]:
    """The census, and one row for each of its trends, the most pressing first."""
    census = take_census(snapshot, scope, window.end)
    return census, _rank(snapshot, census, window)


def _rank(snapshot: Snapshot, census: Census, window: Window) -> pl.DataFrame:
    in_window = window.holds(pl.col("time"))
    totals = census.shares(pl.when(in_window & pl.col("time").is_not_null()).then(0)).drop("slot")
    trends = census.members.group_by("trend").agg(
        pl.first("pattern_id", "environment", "cohort"),
        weight=pl.mean("weight"),
        problem=pl.mean("problem") >= 0.5,
        first_seen_at=pl.min("time"),
        last_seen_at=pl.max("time"),
    )
    rising = pl.col("state").is_in(RISING)
    tier = (
        pl.when(pl.col("problem") & rising)
        .then(0)
        .when((pl.col("lens") == "user_intent") & rising)
        .then(1)
        .when(pl.col("problem") & (pl.col("state") == "steady"))
        .then(2)
        .when(pl.col("problem") | (pl.col("lens") == "user_intent"))
        .then(3)
        .otherwise(4)
    )
    added = pl.col("recent_conversations") * (1 - pl.col("baseline_share") / pl.col("recent_share"))
    size = pl.when(rising).then(added).otherwise("conversations") * pl.col("weight")
    return (
        snapshot.scan(PATTERNS)
        .select(_PATTERN_COLUMNS)
        .collect()
        .join(_with_states(census, trends.sort("trend")), "pattern_id")
        .join(totals, "trend", how="left")
        .with_columns(pl.col("conversations", "analysed").fill_null(0))
        .sort(tier, -size, "name", "pattern_id", "environment")
        .select(
            *("trend", *_PATTERN_COLUMNS, "environment", "conversations", "analysed", "share", "state"),
            *("problem", "recent_share", "baseline_share", "recent_since", "first_seen_at", "last_seen_at"),
            *("as_of", "step_seconds", "series", "series_analysed"),
        )
    )


def _with_states(census: Census, trends: pl.DataFrame) -> pl.DataFrame:
    """Steps are days counted back from the project's newest segment, or shorter in a history of under 14."""
    history = (pl.col("last_at") - pl.col("first_at")).dt.total_microseconds()
    step = (history // _MIN_STEPS + 1).clip(upper_bound=_DAY_US)
    clocks = census.cohorts.select("cohort", as_of="last_at", step=step, steps=history // step + 1)
    age = (pl.col("as_of") - pl.col("time")).dt.total_microseconds() // pl.col("step")
    counts = census.shares(age.clip(upper_bound=STEPS - 1), clocks)
    hits, analysed = np.zeros((2, trends.height, STEPS))
    at = counts["trend"].to_numpy(), counts["slot"].to_numpy()
    hits[at], analysed[at] = counts["conversations"].to_numpy(), counts["analysed"].to_numpy()
    series = [
        pl.Series(name, steps[:, :BASELINE_STEPS].astype(np.int64).tolist(), pl.List(pl.Int64))
        for name, steps in (("series", hits), ("series_analysed", analysed))
    ]
    return (
        trends.with_columns(*judge_states(hits, analysed), *series)
        .join(clocks, "cohort")
        .with_columns(
            pl.col("series", "series_analysed").list.head(pl.col("steps")).list.reverse(),
            recent_since=pl.col("as_of") - pl.duration(microseconds=pl.col("step") * pl.col("recent_steps")),
            step_seconds=pl.col("step") / 1e6,
        )
    )
