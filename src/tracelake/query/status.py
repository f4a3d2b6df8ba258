"""How fresh and complete a lake's analysis is, and what needs attention."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from tracelake.conversations.status import AWAITS_ANALYSIS, COMPLETES_AT, waiting_status
from tracelake.lake import Lake, Snapshot
from tracelake.lake.jobs import JobRecord, read_job
from tracelake.lake.tables.alerts import ALERTS
from tracelake.lake.tables.derived import (
    CONVERSATIONS,
    JUDGE_QUEUE,
    OBSERVATIONS,
    SEGMENTS,
    SESSIONIZE_QUEUE,
)
from tracelake.lake.tables.inbox import FILES, REJECTS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.lake.tables.llm import LLM_SPENDING
from tracelake.lake.tables.patterns import CLUSTERING_RUNS, PATTERNS
from tracelake.query.feed import reject_problems, silence_problems
from tracelake.query.scope import EVERYTHING, Scope
from tracelake.settings import FeedSettings

_JOBS = ("land", "tick", "recluster")


@dataclass(frozen=True)
class Backlog:
    """Things that are not done, for one reason."""

    what: str
    state: str
    """`open`, `pending`, `rejected` or `failed`."""
    count: int
    reason: str


@dataclass(frozen=True)
class LakeStatus:
    lake: str
    snapshot: int
    jobs: dict[str, JobRecord]
    newest_activity_at: datetime | None
    counts: dict[str, int]
    backlog: list[Backlog]
    problems: list[str]
    """Faults of the feed or the pipeline, which make `status --check` fail."""
    spikes: list[str]
    """Open alerts about the agent."""
    llm_today: dict[str, float] | None


def lake_status(lake: Lake, feed: FeedSettings, now: datetime, scope: Scope = EVERYTHING) -> LakeStatus:
    """Files, rejects, queues and jobs belong to no project, so they cover the lake whatever the scope."""
    snapshot = lake.published()
    jobs = {job: read_job(lake, job) for job in _JOBS}
    newest = snapshot.scan(CONVERSATIONS).filter(scope.holds()).select(pl.max("last_activity_at"))
    spent = snapshot.scan(LLM_SPENDING).filter(pl.col("day_start").dt.date() == datetime.now(UTC).date())
    return LakeStatus(
        lake=lake.uri,
        snapshot=snapshot.number,
        jobs=jobs,
        newest_activity_at=newest.collect().item(),
        counts=_counts(snapshot, scope),
        backlog=[*waiting_segments(snapshot, now, scope), *_other_backlog(snapshot, scope)],
        problems=[
            *(f"The last {name} failed: {job.failure}" for name, job in jobs.items() if job.failure),
            *reject_problems(snapshot, feed, now),
            *silence_problems(snapshot, feed, now),
            *failed_segment_problems(snapshot, scope),
            *failed_scope_problems(snapshot, scope),
        ],
        spikes=open_alerts(snapshot, scope),
        llm_today=next(iter(spent.select("call_count", "cost_usd").collect().to_dicts()), None),
    )


def waiting_segments(lake: Snapshot, now: datetime, scope: Scope = EVERYTHING) -> list[Backlog]:
    state = pl.when(pl.col("status") == "open").then(waiting_status(now)).otherwise("status")
    groups = (
        lake.scan(SEGMENTS)
        .filter(scope.holds(), AWAITS_ANALYSIS)
        .group_by(state.alias("state"), "reason")
        .agg(pl.len(), first=COMPLETES_AT.min(), last=COMPLETES_AT.max())
        .sort("state", "reason")
        .collect()
    )
    return [
        Backlog(
            "segments", state, count, _quiet_until(first, last) if state == "open" else reason or _NEXT_TICK
        )
        for state, reason, count, first, last in groups.iter_rows()
    ]


_NEXT_TICK = "Waiting for the next tick"


def _quiet_until(first: datetime, last: datetime) -> str:
    since, until = (f"{time:%Y-%m-%d %H:%M:%S} UTC" for time in (first, last))
    rest = f", and all by {until}" if until != since else ""
    return f"Not yet quiet for 30 minutes; observed by the first tick from {since}{rest}"


def open_alerts(lake: Snapshot, scope: Scope = EVERYTHING) -> list[str]:
    alerts = lake.scan(ALERTS).filter(scope.holds(), status="open").sort("raised_at", "description")
    return alerts.collect()["description"].to_list()


def failed_segment_problems(lake: Snapshot, scope: Scope = EVERYTHING) -> list[str]:
    failed = (
        lake.scan(SEGMENTS)
        .filter(scope.holds(), status="failed")
        .select("conversation_id")
        .unique()
        .collect()
    )
    if failed.is_empty():
        return []
    some = ", ".join(failed["conversation_id"].sort().head(5))
    return [
        f"The observer failed on {failed.height:,} conversations, such as {some}. A backfill tries again."
    ]


def failed_scope_problems(lake: Snapshot, scope: Scope = EVERYTHING) -> list[str]:
    runs = lake.scan(CLUSTERING_RUNS).filter(scope.holds())
    replaced = runs.select(run_id="replaces_run_id")
    failed = runs.filter(status="failed").join(replaced, on="run_id", how="anti").sort("run_id").collect()
    return [
        f"Clustering failed for {run['lens']} in {run['project']}/{run['runtime_group'] or '(no group)'}: "
        f"{run['error']}"
        for run in failed.iter_rows(named=True)
    ]


def _counts(lake: Snapshot, scope: Scope) -> dict[str, int]:
    scoped = {
        **{table.name: lake.scan(table) for table in (SPANS, FEEDBACK, JUDGEMENTS, CONVERSATIONS)},
        "analysed_segments": lake.scan(SEGMENTS).filter(~AWAITS_ANALYSIS),
        "observations": lake.scan(OBSERVATIONS),
        "patterns": lake.scan(PATTERNS).filter(status="active"),
    }
    counts = {
        name: rows.filter(scope.holds()).select(pl.len()).collect().item() for name, rows in scoped.items()
    }
    files = lake.scan(FILES).select(
        files=pl.col("file").n_unique(), duplicates=pl.sum("duplicates"), untimed=pl.sum("untimed")
    )
    return counts | files.collect().row(0, named=True)


def _other_backlog(lake: Snapshot, scope: Scope) -> list[Backlog]:
    touched = (
        lake.scan(SESSIONIZE_QUEUE)
        .select("conversation_key")
        .unique()
        .with_columns(reason=pl.lit(_NEXT_TICK))
    )
    waiting = {
        ("conversations", "pending"): touched,
        ("verdicts", "pending"): lake.scan(JUDGE_QUEUE).with_columns(pl.col("reason").fill_null(_NEXT_TICK)),
        ("records", "rejected"): lake.scan(REJECTS).filter(pl.col("line").is_not_null()),
        ("files", "rejected"): lake.scan(REJECTS).filter(pl.col("line").is_null()),
    }
    return [
        Backlog(what, state, count, reason)
        for (what, state), rows in waiting.items()
        for reason, count in _commonest_reasons(rows)
    ]


def _commonest_reasons(rows: pl.LazyFrame, most: int = 5) -> list[tuple[str, int]]:
    counts = rows.group_by("reason").len().sort("len", "reason", descending=[True, False]).collect()
    rest = int(counts["len"][most:].sum())
    return [*counts.head(most).iter_rows(), *([("Other reasons", rest)] if rest else [])]
