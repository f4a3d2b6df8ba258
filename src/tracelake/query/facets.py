"""What there is to choose from: projects, runtime groups, environments, versions, and when they ran."""

from datetime import datetime, timedelta
from functools import lru_cache

import polars as pl

from tracelake.lake import Snapshot, Window
from tracelake.lake.tables.derived import CONVERSATIONS
from tracelake.query.scope import Scope
from tracelake.query.trends.census import COHORT, PROJECT


@lru_cache(maxsize=32)
def list_cohorts(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """One row a project, runtime group, environment and day, with its `first_at` and `last_at`."""
    return (
        snapshot.scan(CONVERSATIONS)
        .filter(scope.holds())
        .group_by(*COHORT, day=pl.col("started_at").dt.date())
        .agg(first_at=pl.min("started_at"), last_at=pl.max("last_activity_at"))
        .collect()
    )


def extent_of(cohorts: pl.DataFrame, now: datetime) -> tuple[datetime, datetime] | None:
    """The oldest and newest activity. One trace from a wrong clock must not pass for the newest data."""
    times = pl.concat([cohorts["first_at"], cohorts["last_at"]]).sort()
    past = times.filter(times < now + timedelta(days=1))
    return None if times.is_empty() else (times[0], (times if past.is_empty() else past)[-1])


def list_versions(
    snapshot: Snapshot, scope: Scope, window: Window, by: str, filters: dict[str, str]
) -> pl.DataFrame:
    """One row a project, environment and `version` (a value of `by`), the latest to appear first."""
    models = pl.col("models")
    version = pl.when(models.list.len() == 1).then(models.list.first()) if by == "model" else pl.col(by)
    return (
        snapshot.scan(CONVERSATIONS, window)
        .filter(scope.holds(), **filters)
        .group_by(*PROJECT, "environment", version=version)
        .agg(conversations=pl.len(), first_at=pl.min("started_at"))
        .drop_nulls("version")
        .sort("first_at", "version", descending=True)
        .collect()
    )
