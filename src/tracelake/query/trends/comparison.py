"""What changed between two recipe commits, or two values of another dimension."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tracelake.errors import TracelakeError
from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.query.scope import Scope
from tracelake.query.trends.census import PROJECT
from tracelake.query.trends.differences import FALSE_DISCOVERY_RATE, find_differences
from tracelake.query.trends.measures import Readings, read_conversations, take_readings
from tracelake.rates import surprise, z_score

COMMIT = "recipe_git_commit_sha"

_THIN = 50


@dataclass(frozen=True)
class Comparison:
    """Of one project in one environment."""

    organization: str
    project: str
    environment: str | None
    by: str
    a: str
    b: str
    a_conversations: int
    b_conversations: int
    left_out: dict[str, int]
    """Conversations that are `mixed` (several values), `unattributed` (none) or `not_analysed`."""
    too_thin: bool
    measures: pl.DataFrame
    """One row a measure that was tested, changes first. docs/trends.md has the columns."""
    notes: list[str]

    @property
    def changes(self) -> pl.DataFrame:
        return self.measures.filter(pl.col("verdict") != "unclear")


def compare(
    snapshot: Snapshot,
    scope: Scope,
    a: str,
    b: str,
    window: Window = ALL_TIME,
    *,
    by: str = COMMIT,
    runtime_group: str | None = None,
    environment: str | None = None,
) -> list[Comparison]:
    """One comparison for each project and environment that has both values, the busiest first."""
    wanted = {"runtime_group": runtime_group, "environment": environment}
    conversations = read_conversations(snapshot, scope, window, by).filter(
        pl.lit(True), *(pl.col(name) == value for name, value in wanted.items() if value is not None)
    )
    a, b = (_resolve(value, conversations["version"], by) for value in (a, b))
    if a == b:
        raise TracelakeError(f"Both sides are {a!r}. Give two different values.")
    if by == "environment":
        conversations = conversations.with_columns(environment=pl.lit(None, pl.String))
    comparisons = [
        _compare_place(snapshot, window, place, by, a, b)
        for place in conversations.partition_by(*PROJECT, "environment")
        if a in place["version"] and b in place["version"]
    ]
    if not comparisons:
        raise TracelakeError(
            f"{a!r} and {b!r} never ran in the same project and environment, and those are never pooled. "
            "To compare two environments, compare by `environment`."
        )
    comparisons.sort(key=lambda found: (found.organization, found.project, found.environment or ""))
    return sorted(comparisons, key=lambda found: -found.a_conversations - found.b_conversations)


def _resolve(given: str, versions: pl.Series, by: str) -> str:
    """A commit may be given shorter than the traces have it, or longer."""
    known: list[str] = versions.drop_nulls().sort().value_counts(sort=True)[versions.name].to_list()
    if given in known:
        return given
    typed = given.strip().lower()
    close = [
        value
        for value in known
        if by == COMMIT and typed and (value.lower().startswith(typed) or _abbreviates(value.lower(), typed))
    ]
    if len(close) == 1:
        return close[0]
    if close:
        raise TracelakeError(f"{given!r} could be any of {', '.join(close[:10])}.")
    choices = f"The commonest are {', '.join(known[:10])}." if known else "None of them has just one."
    raise TracelakeError(f"No conversation that matches has {by} {given!r}. {choices}")


def _abbreviates(short: str, full: str) -> bool:
    return len(short) >= 7 and len(full) >= 40 and full.startswith(short)


def _compare_place(
    snapshot: Snapshot, window: Window, place: pl.DataFrame, by: str, a: str, b: str
) -> Comparison:
    chosen = place.filter(pl.col("version").is_in([a, b])).with_columns(is_b=pl.col("version") == b)
    sides = chosen.filter(status="analysed")
    readings = take_readings(snapshot, sides, window)
    notes = []
    if by == "runtime_group":
        notes.append("Each runtime group has its own patterns, so patterns and intents are not compared.")
        sides = sides.with_columns(runtime_group=pl.lit(None, pl.String))
        readings = _without_patterns(readings)
    elif readings.intents.is_empty():
        notes.append(
            "There are no intent patterns yet, so a shift in what users ask for cannot be ruled out."
        )
    measures = find_differences(sides, readings)
    b_count = int(sides["is_b"].sum())
    a_count = sides.height - b_count
    too_thin = min(a_count, b_count) < _THIN
    if too_thin or (measures["verdict"] == "unclear").all():
        notes.append(_sensitivity(a_count, b_count, measures.height, too_thin))
    if explained := (measures["verdict"] == "mix").sum():
        notes.append(
            f"The mix of intents explains {explained} of the changes: between conversations with the same "
            "intent and runtime group, they shrink to no clear difference."
        )
    left_out = {
        "mixed": int(place["mixed"].sum()),
        "unattributed": place.filter(pl.col("version").is_null(), ~pl.col("mixed")).height,
        "not_analysed": chosen.height - sides.height,
    }
    organization, project, environment = place.select(*PROJECT, "environment").row(0)
    return Comparison(
        organization, project, environment, by, a, b, a_count, b_count, left_out, too_thin, measures, notes
    )


def _without_patterns(readings: Readings) -> Readings:
    measures = readings.measures.filter(pl.col("kind") != "pattern")
    return replace(readings, measures=measures, intents=readings.intents.clear())


def _sensitivity(a_count: int, b_count: int, tests: int, too_thin: bool) -> str:
    """Says how large a change could have gone unnoticed, so that silence is not read as "fine"."""
    shares = np.arange(101, 1001) / 1000
    scores = surprise(shares * b_count, b_count, 0.1 * a_count, a_count)
    clear = shares[scores > z_score(FALSE_DISCOVERY_RATE / 2 / max(tests, 1))]
    reach = (
        f"a share of 10% would have to reach {clear[0]:.1%} to show" if clear.size else "no change could show"
    )
    opening = "The data is too thin: with" if too_thin else "With"
    return f"{opening} {a_count:,} and {b_count:,} conversations, {reach}."
