"""Which conversations were analysed, and which of them are in each pattern."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache

import duckdb
import polars as pl

from tracelake.lake import Snapshot, Window
from tracelake.lake.tables.derived import OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.query.scope import Scope
from tracelake.sql import read_sql

PROJECT = ("organization", "project")
COHORT = (*PROJECT, "runtime_group", "environment")
"""The conversations that a pattern's share is a share of."""

IS_PROBLEM = (
    pl.col("lens").is_in(["agent_struggle", "environment_issue"])
    | pl.col("resolution").is_in(["blocked", "abandoned"])
    | pl.col("sentiment").eq("negative")
).fill_null(False)
# Joining on a number takes half the time of joining on a UUID.
OBSERVATION_KEY = pl.col("observation_id").hash().alias("observation_key")

_database = cache(duckdb.connect)


@dataclass(frozen=True)
class Census:
    cohorts: pl.DataFrame
    """`cohort`, its columns, and the `first_at` and `last_at` of its project's analysed segments."""
    analysed: pl.DataFrame
    """One row an analysed segment and cohort: `cohort`, `conversation_key` and `time`."""
    members: pl.DataFrame
    """One row an assigned observation. Its `trend` numbers the pairs of pattern and environment from 0."""

    def shares(self, slot: pl.Expr, lookup: pl.DataFrame | None = None) -> pl.DataFrame:
        """Distinct conversations by trend and slot. `lookup` adds columns for `slot`, joined on its first."""
        with _database().cursor() as connection:
            for name, rows, ids in (("analysed", self.analysed, []), ("members", self.members, ["trend"])):
                known = rows.lazy() if lookup is None else rows.lazy().join(lookup.lazy(), lookup.columns[0])
                slotted = known.select(*ids, "cohort", "conversation_key", slot=slot).collect()
                connection.register(name, slotted.to_arrow())
            counts = pl.DataFrame(connection.sql(read_sql("trends/shares")).to_arrow_table())
        return counts.with_columns(share=pl.col("conversations") / pl.col("analysed"))


def take_census(snapshot: Snapshot, scope: Scope, end: datetime | None) -> Census:
    """Covers all time up to a window's `end`, since a state rests on what came before the window."""
    history = Window(end=end)
    segments = (
        snapshot.scan(SEGMENTS, history)
        .filter(scope.holds(), pl.col("status") == "analysed")
        .select(*COHORT, "conversation_key", time="started_at")
        .collect()
    )
    patterns = (
        snapshot.scan(PATTERNS)
        .filter(scope.holds())
        .select("pattern_id", *PROJECT, "runtime_group", pattern=pl.col("pattern_id").hash())
        .collect()
    )
    observations = snapshot.scan(OBSERVATIONS, history).select(
        OBSERVATION_KEY,
        weight=pl.col("severity").replace_strict({"medium": 2, "high": 4}, default=1, return_dtype=pl.Int8),
        problem=IS_PROBLEM,
    )
    members = (
        snapshot.scan(PATTERN_ASSIGNMENTS, history)
        .select(
            *("observation_id", OBSERVATION_KEY, "pattern_id", "conversation_key"),
            pattern=pl.col("pattern_id").hash(),
            time="observed_at",
        )
        .join(segments.lazy().select("conversation_key", "time", "environment"), ["conversation_key", "time"])
        .join(observations, "observation_key")
        .collect(engine="in-memory")
    )
    spans = segments.group_by(PROJECT).agg(first_at=pl.min("time"), last_at=pl.max("time"))
    trends = members.select("pattern", "environment").unique().join(patterns, "pattern")
    cohorts = (
        pl.concat([segments.select(COHORT).unique(), trends.select(COHORT)])
        .unique()
        .join(spans, PROJECT)
        .with_row_index("cohort")
    )
    ids = cohorts.select("cohort", *COHORT)
    trends = trends.join(ids, COHORT, nulls_equal=True).select("pattern", "environment", "cohort")
    members = members.join(trends.with_row_index("trend"), ["pattern", "environment"], nulls_equal=True)
    # A segment that passed between agents belongs to the last one, and to any whose patterns it is in.
    seen = [segments.join(ids, COHORT, nulls_equal=True), members]
    analysed = pl.concat(rows.select("cohort", "conversation_key", "time") for rows in seen).unique()
    return Census(cohorts, analysed, members)
