"""Changes which pattern observations are in, and records each change."""

from datetime import datetime

import polars as pl

from tracelake.ids import derive_uuid
from tracelake.lake import Snapshot, Transaction, Window
from tracelake.lake.table import CONVERSATION, TEXT
from tracelake.lake.tables.derived import OBSERVATIONS
from tracelake.lake.tables.patterns import ASSIGNMENT_HISTORY, PATTERN_ASSIGNMENTS
from tracelake.patterns.embeddings import with_text_keys
from tracelake.patterns.templates import with_templates

_READ = (*CONVERSATION, "observation_id", "observed_at", "lens", "runtime_group", "topic")
_PLACE = ["observation_id", "pattern_id", "matched_pattern_id"]
_NOWHERE = {"pattern_id": pl.lit(None, TEXT), "matched_pattern_id": pl.lit(None, TEXT), "score": None}

COUNTS_FOR = pl.when("merged_by_user").then("replacement_pattern_id").otherwise("pattern_id")
"""The pattern that is credited with the observations that match a row of `patterns`."""


def read_topics(observations: pl.LazyFrame) -> pl.DataFrame:
    """What the grouping of observations needs to know of them."""
    rows = observations.select(*_READ, outcome=pl.coalesce("resolution", "sentiment")).collect()
    return with_templates(with_text_keys(rows))


def assignments_of(lake: Snapshot, observations: pl.DataFrame) -> pl.DataFrame:
    rows = lake.scan(PATTERN_ASSIGNMENTS, Window.covering(observations["observed_at"]))
    return rows.join(observations.lazy().select("observation_id"), on="observation_id", how="semi").collect()


def observations_of(lake: Snapshot, rows: pl.DataFrame) -> pl.LazyFrame:
    observations = lake.scan(OBSERVATIONS, Window.covering(rows["observed_at"]))
    return observations.join(rows.lazy().select("observation_id"), on="observation_id", how="semi")


def place(tx: Transaction, wanted: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Puts observations in the patterns given, or with a null in none. Returns those that moved."""
    wanted = PATTERN_ASSIGNMENTS.conform(wanted.with_columns(assigned_at=now))
    held = assignments_of(tx, wanted).select(_PLACE)
    before = wanted.select("observation_id").join(held, on="observation_id", how="left")
    changed = wanted.join(before, on=_PLACE, how="anti", nulls_equal=True)
    replaced = changed.join(held, on="observation_id", how="semi")
    tx.delete(
        PATTERN_ASSIGNMENTS, replaced.select("observation_id"), Window.covering(replaced["observed_at"])
    )
    tx.append(PATTERN_ASSIGNMENTS, changed.drop_nulls("pattern_id"))
    moved = changed.join(before, on=["observation_id", "pattern_id"], how="anti", nulls_equal=True)
    event_ids = [derive_uuid("assignment", tx.number, id) for id in moved["observation_id"]]
    tx.append(ASSIGNMENT_HISTORY, moved.with_columns(event_id=pl.Series(event_ids, dtype=TEXT)))
    return moved


def unassign(tx: Transaction, observations: pl.DataFrame, now: datetime) -> None:
    """For observations that have been superseded."""
    place(tx, observations.with_columns(**_NOWHERE, run_id=None, method=pl.lit("superseded")), now)


def with_last_detected(patterns: pl.DataFrame, assignments: pl.DataFrame) -> pl.DataFrame:
    latest = assignments.group_by("pattern_id").agg(latest=pl.max("observed_at"))
    return (
        patterns.join(latest, on="pattern_id", how="left")
        .with_columns(last_detected_at=pl.max_horizontal("last_detected_at", "latest"))
        .drop("latest")
    )
