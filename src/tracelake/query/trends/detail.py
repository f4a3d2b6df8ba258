"""One pattern: its trend, the version that it came with, its lineage and its observations."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import polars as pl

from tracelake.errors import TracelakeError
from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.patterns import PATTERNS
from tracelake.query.scope import Scope
from tracelake.query.trends.census import Census
from tracelake.query.trends.listing import survey
from tracelake.rates import rise, wilson_interval, z_score

MIXED, UNATTRIBUTED = "(mixed)", "(unattributed)"

_SHARE_COLUMNS = ("conversations", "analysed", "share")
_OBSERVATION_COLUMNS = (
    *("observation_id", "observed_at", "conversation_id", "summary", "label", "severity", "confidence"),
    *("recipe_git_commit_sha", "evidence"),
)


class UnknownPattern(TracelakeError):
    """No pattern in the scope has that id."""


@dataclass(frozen=True)
class PatternDetail:
    pattern: dict[str, Any]
    """Its row of `patterns`, without the centroid."""
    summary: dict[str, Any] | None
    """Its row of the pattern list for the environment shown. None if it holds no observation there."""
    environments: pl.DataFrame
    """Its counts and state in each environment, the busiest first."""
    period: str
    """`hour`, `day` or `week`, in UTC."""
    trend: pl.DataFrame
    """One row a period that had analysed conversations, by its `start`."""
    versions: pl.DataFrame
    """One row a commit, oldest first; then `(mixed)` and `(unattributed)` conversations."""
    since_version: str | None
    """The commit from which its rate has been higher, if there is one."""
    lineage: pl.DataFrame
    """Related patterns, by `relation`: `merged into`, `absorbed`, `split from` or `split off`."""
    examples: pl.DataFrame
    observations: pl.DataFrame
    """The newest first, each with its conversation's `title` and final `resolution`."""
    observation_count: int


def find_pattern(snapshot: Snapshot, scope: Scope, pattern_id: str) -> dict[str, Any]:
    """The row of the one pattern whose id starts with `pattern_id`."""
    prefix = pattern_id.strip().lower()
    patterns = snapshot.scan(PATTERNS).filter(scope.holds(), pl.col("pattern_id").str.starts_with(prefix))
    found = patterns.drop("centroid").sort("pattern_id").collect()
    if found.is_empty() or not prefix:
        raise UnknownPattern(
            f"No pattern's id starts with {pattern_id!r}. `tracelake patterns list` has the ids."
        )
    if found.height > 1:
        candidates = "".join(f"\n  {id}  {name}" for id, name in found["pattern_id", "name"].head(10).rows())
        raise TracelakeError(f"The ids of {found.height} patterns start with {pattern_id!r}:{candidates}")
    return found.row(0, named=True)


def show_pattern(
    snapshot: Snapshot,
    scope: Scope,
    pattern_id: str,
    window: Window = ALL_TIME,
    *,
    environment: str | None = None,
    limit: int = 20,
    offset: int = 0,
) -> PatternDetail:
    """Shows the environment in which it has most conversations, unless one is named."""
    pattern = find_pattern(snapshot, scope, pattern_id)
    census, ranked = survey(snapshot, scope, window)
    scope = Scope(pattern["organization"], pattern["project"])
    own = census.members.filter(pattern_id=pattern["pattern_id"])
    summaries = ranked.filter(pattern_id=pattern["pattern_id"]).sort(-pl.col("conversations"), "environment")
    shown = (summaries if environment is None else summaries.filter(environment=environment)).head(1)
    members = own.join(shown.select("trend"), "trend", how="semi")
    analysed = census.analysed.join(members.select("cohort"), "cohort", how="semi")
    in_window = window.holds(pl.col("time"))
    census = replace(census, members=members.filter(in_window), analysed=analysed.filter(in_window))

    period, trend = _trend(census)
    versions = _versions(snapshot, scope, census)
    page = census.members.sort("time", "observation_id", descending=True).slice(offset, limit)
    typical = pl.Series("observation_id", pattern["example_ids"] or [], pl.String).to_frame()
    return PatternDetail(
        pattern=pattern,
        summary=shown.drop("trend").row(0, named=True) if shown.height else None,
        environments=summaries.select("environment", *_SHARE_COLUMNS, "state"),
        period=period,
        trend=trend,
        versions=versions,
        since_version=_since_version(versions),
        lineage=_lineage(snapshot, scope, pattern),
        examples=_observations(snapshot, typical.join(own, "observation_id", maintain_order="left")),
        observations=_observations(snapshot, page),
        observation_count=census.members.height,
    )


def _trend(census: Census) -> tuple[str, pl.DataFrame]:
    length = census.analysed.select(pl.max("time") - pl.min("time")).item() or timedelta()
    period = "hour" if length < timedelta(days=2) else "day" if length < timedelta(days=120) else "week"
    counts = census.shares(pl.col("time").dt.truncate(f"1{period[0]}").dt.epoch("us"))
    start = pl.col("slot").cast(pl.Datetime("us", "UTC")).alias("start")
    return period, _with_interval(counts.select(start, *_SHARE_COLUMNS))


def _versions(snapshot: Snapshot, scope: Scope, census: Census) -> pl.DataFrame:
    commit = pl.col("recipe_git_commit_sha")
    mixed = (pl.max("commit_count") > 1) | (commit.min() != commit.max())
    conversations = (
        snapshot.scan(SEGMENTS, Window.covering(census.analysed["time"]))
        .filter(scope.holds(), pl.col("status") == "analysed")
        .join(census.analysed.lazy(), "conversation_key", how="semi")
        .group_by("conversation_key")
        .agg(
            version=pl.when(mixed).then(pl.lit(MIXED)).otherwise(commit.max().fill_null(UNATTRIBUTED)),
            started_at=pl.min("started_at"),
        )
        .collect()
    )
    first_seen = conversations.group_by("version").agg(first_seen_at=pl.min("started_at"))
    return _with_interval(
        first_seen.join(census.shares(pl.col("version"), conversations), left_on="version", right_on="slot")
        .sort(pl.col("version").is_in([MIXED, UNATTRIBUTED]), "first_seen_at", "version")
        .select("version", "first_seen_at", *_SHARE_COLUMNS)
    )


def _since_version(versions: pl.DataFrame) -> str | None:
    """The split of the commits, in order, into a lower rate and a higher one that the counts support best."""
    commits = versions.filter(~pl.col("version").is_in([MIXED, UNATTRIBUTED]))
    if commits.height < 2:
        return None
    hits, analysed = (commits[name].cum_sum().to_numpy() for name in ("conversations", "analysed"))
    scores = rise(hits[-1] - hits[:-1], analysed[-1] - analysed[:-1], hits[:-1], analysed[:-1], ratio=1.5)
    significant = scores.max() > z_score(0.005 / len(scores))
    return str(commits["version"][int(scores.argmax()) + 1]) if significant else None


def _with_interval(counts: pl.DataFrame) -> pl.DataFrame:
    low, high = wilson_interval(counts["conversations"].to_numpy(), counts["analysed"].to_numpy())
    return counts.with_columns(low=pl.Series(low), high=pl.Series(high))


def _lineage(snapshot: Snapshot, scope: Scope, pattern: dict[str, Any]) -> pl.DataFrame:
    links = {
        "merged into": ("pattern_id", pattern["replacement_pattern_id"]),
        "absorbed": ("replacement_pattern_id", pattern["pattern_id"]),
        "split from": ("pattern_id", pattern["derived_from_pattern_id"]),
        "split off": ("derived_from_pattern_id", pattern["pattern_id"]),
    }
    patterns = snapshot.scan(PATTERNS).filter(scope.holds()).drop("centroid").sort("name").collect()
    return pl.concat(
        patterns.filter(pl.col(column) == pl.lit(value, pl.String)).select(
            pl.repeat(relation, pl.len(), dtype=pl.String).alias("relation"), "pattern_id", "name", "status"
        )
        for relation, (column, value) in links.items()
    )


def _observations(snapshot: Snapshot, members: pl.DataFrame) -> pl.DataFrame:
    keys, times = members["conversation_key"], Window.covering(members["time"])
    rows = snapshot.scan_conversations(OBSERVATIONS, keys, times).select(_OBSERVATION_COLUMNS)
    conversations = snapshot.scan_conversations(CONVERSATIONS, keys, Window(end=times.end)).select(
        "conversation_key", "title", "resolution"
    )
    return (
        members.lazy()
        .select("observation_id", "conversation_key")
        .join(rows, "observation_id", maintain_order="left")
        .join(conversations, "conversation_key", how="left", maintain_order="left")
        .drop("conversation_key")
        .collect()
    )
