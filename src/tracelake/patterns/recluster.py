"""The nightly job: clusters each scope's trailing window, where it has changed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Literal

import polars as pl

from tracelake.errors import TracelakeError
from tracelake.ids import derive_key, derive_uuid
from tracelake.lake import Snapshot, Transaction, Window
from tracelake.lake.tables.derived import ASSIGN_QUEUE, OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.patterns import CLUSTERING_RUNS, EMBEDDINGS, PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.patterns.assign import assign, unassigned
from tracelake.patterns.embeddings import VectorStore, embed_missing, still_current
from tracelake.patterns.membership import assignments_of, place, read_topics, with_last_detected
from tracelake.patterns.naming import Namer
from tracelake.patterns.notes import explain_gaps, language_note
from tracelake.patterns.recentring import recentre
from tracelake.patterns.revision import Revision, revise
from tracelake.patterns.scopes import SCOPE_COLUMNS, Scope, by_scope
from tracelake.run import Run, Shard

METHOD_VERSION = 1
"""Raise it when a change to the clustering should reach scopes that have no new observations."""
_BATCH_OBSERVATIONS = 100_000
_ATTEMPTS = 3
_PROJECT = ["organization", "project"]

Trigger = Literal["manual", "schedule"]


@dataclass
class ReclusterReport:
    scopes: int = 0
    skipped: int = 0
    failed: int = 0
    patterns: int = 0
    """Active ones, in all of this shard's scopes."""
    created: int = 0
    retired: int = 0
    moved: int = 0
    """Observations whose pattern changed, or that got their first."""
    notes: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)


@dataclass
class _Task:
    scope: Scope
    window: Window
    newest: datetime
    is_new_method: bool
    record: dict[str, Any]
    """Its row of `clustering_runs`."""


def recluster(run: Run, trigger: Trigger = "manual") -> ReclusterReport:
    report = ReclusterReport()
    recentre(run)
    tasks = _plan(run, trigger, report)
    namer = Namer(run)
    with run.progress("Clustering", len(tasks)) as advance:
        for batch in _in_batches(tasks):
            waiting = batch
            for _ in range(_ATTEMPTS):
                waiting = waiting and _attempt(run, waiting, namer, report)
            report.notes += [
                f"{t.scope} kept changing during the run, so it waits for the next." for t in waiting
            ]
            advance(len(batch))
    if namer.unanswered:
        report.notes.append(
            f"{len(namer.unanswered)} patterns keep their local names. {namer.unanswered[0]}."
        )
    if tasks:
        report.moved += assign(replace(run, shard=Shard())).assigned
    lake = run.lake.current(CLUSTERING_RUNS)
    latest = [row for scope, row in _latest_runs(lake).items() if _owns(run, scope)]
    report.patterns = sum(row["pattern_count"] or 0 for row in latest)
    report.notes += explain_gaps(run, CLUSTERING_RUNS.frame(latest))
    return report


def _owns(run: Run, scope: Scope) -> bool:
    return bool(pl.select(run.shard.owns(pl.lit(derive_key(*scope), pl.Int64))).item())


def _latest_runs(lake: Snapshot) -> dict[Scope, dict[str, Any]]:
    runs = lake.scan(CLUSTERING_RUNS)
    latest = (
        runs.join(runs.select(run_id="replaces_run_id"), on="run_id", how="anti").sort("ran_at").collect()
    )
    return {scope: rows.row(-1, named=True) for scope, rows in by_scope(latest).items()}


def _plan(run: Run, trigger: Trigger, report: ReclusterReport) -> list[_Task]:
    """A task for each scope whose window or settings differ from those of its last run."""
    settings = run.settings.patterns
    span = timedelta(days=settings.window_days)
    parameters = settings.model_dump(include={"window_days", "min_observations", "method", "embedding_model"})
    parameters["method_version"] = METHOD_VERSION
    lake = run.lake.current(SEGMENTS, OBSERVATIONS, PATTERNS, CLUSTERING_RUNS)
    latest = _latest_runs(lake)
    tasks = []
    for *key, newest, count, digest in _census(lake, span).iter_rows():
        scope = Scope(*key)
        if not _owns(run, scope):
            continue
        last = latest.get(scope, {})
        input_hash = derive_uuid(count, digest, parameters)
        if last.get("input_hash") == input_hash and last["status"] == "completed":
            report.skipped += 1
            continue
        bounds = {"window_start": (newest - span).isoformat(), "window_end": newest.isoformat()}
        record = scope._asdict() | {
            "run_id": derive_uuid("clustering", scope, input_hash, last.get("run_id")),
            "ran_at": run.now,
            "trigger": trigger,
            "observation_count": count,
            "params": json.dumps(parameters | bounds),
            "input_hash": input_hash,
            "replaces_run_id": last.get("run_id"),
        }
        used = json.loads(last.get("params", "{}"))
        is_new_method = any(used.get(name) != parameters[name] for name in ("embedding_model", "method"))
        window = Window(newest - span, newest + timedelta(microseconds=1))
        tasks.append(_Task(scope, window, newest, bool(used) and is_new_method, record))
    return tasks


def _census(lake: Snapshot, span: timedelta) -> pl.DataFrame:
    """For each scope: its project's newest complete segment, and the count and a hash of its window."""
    observations, patterns = lake.scan(OBSERVATIONS), lake.scan(PATTERNS)
    times = [
        lake.scan(SEGMENTS).filter(pl.col("status") != "open").select(*_PROJECT, newest="started_at"),
        observations.select(*_PROJECT, newest="observed_at"),
    ]
    newest = pl.concat(times).group_by(_PROJECT).max().collect(engine="streaming").lazy()
    recent = pl.col("observed_at") >= pl.col("newest") - span
    counted = (
        observations.join(newest, on=_PROJECT)
        .with_columns(
            count=recent.cast(pl.Int64), digest=pl.when(recent).then(pl.col("observation_id").hash() % 2**31)
        )
        .select(*SCOPE_COLUMNS, "count", pl.col("digest").cast(pl.Int64))
    )
    emptied = patterns.select(*SCOPE_COLUMNS, count=pl.lit(0, pl.Int64), digest=pl.lit(0, pl.Int64))
    totals = pl.concat([counted, emptied]).group_by(SCOPE_COLUMNS).sum().join(newest, on=_PROJECT)
    return (
        totals.select(*SCOPE_COLUMNS, "newest", "count", "digest")
        .sort(SCOPE_COLUMNS)
        .collect(engine="streaming")
    )


def _in_batches(tasks: list[_Task]) -> Iterator[list[_Task]]:
    """Small scopes of one project share a read and a commit."""
    batch: list[_Task] = []
    for task in tasks:
        size = sum(other.record["observation_count"] for other in (*batch, task))
        if batch and (size > _BATCH_OBSERVATIONS or task.scope[:2] != batch[0].scope[:2]):
            yield batch
            batch = []
        batch.append(task)
    if batch:
        yield batch


def _among(rows: pl.LazyFrame, scopes: list[Scope]) -> pl.LazyFrame:
    return rows.filter(pl.any_horizontal(scope.holds() for scope in scopes))


def _attempt(run: Run, tasks: list[_Task], namer: Namer, report: ReclusterReport) -> list[_Task]:
    """Returns the tasks to redo, because someone corrected or erased from their patterns meanwhile."""
    scopes = [task.scope for task in tasks]
    lake = run.lake.current(OBSERVATIONS, PATTERN_ASSIGNMENTS, PATTERNS)
    observations = read_topics(_among(lake.scan(OBSERVATIONS, tasks[0].window), scopes))
    held = assignments_of(lake, observations).select(
        "observation_id", "matched_pattern_id", "method", "run_id", "assigned_at"
    )
    observations = observations.join(held, on="observation_id", how="left")
    patterns = _among(lake.scan(PATTERNS), scopes).collect()
    embed_missing(run, observations)
    model = run.settings.patterns.embedding_model
    store = VectorStore(run.lake.current(EMBEDDINGS), model, observations["text_key"])
    revisions = {}
    for task in tasks:
        own = observations.filter(task.scope.holds())
        revision = Revision(
            task.scope, task.record["run_id"], task.newest, patterns.filter(task.scope.holds())
        )
        task.record |= {"status": "completed", "error": None}
        try:
            revise(run, revision, own, store, namer, afresh=task.is_new_method)
        except Exception as error:
            # Any other error's message may quote an observation.
            cause = (
                str(error)
                if isinstance(error, TracelakeError)
                else f"Clustering raised {type(error).__name__}"
            )
            task.record |= {"status": "failed", "error": cause, "pattern_count": _active(revision.before)}
            continue
        noise = revision.assignments["pattern_id"].null_count()
        task.record |= {"pattern_count": _active(revision.after()), "noise_count": noise}
        revisions[task.scope] = revision
    if (note := language_note(run, observations)) and note not in report.notes:
        report.notes.append(note)

    done, outdated, moved = run.lake.transact(partial(_commit, run, tasks, revisions))
    report.moved += moved
    report.scopes += len(done)
    report.failed += sum(task.scope not in revisions for task in done)
    for revision in (revisions[task.scope] for task in done if task.scope in revisions):
        report.created += len(revision.changed("created"))
        report.retired += len(revision.changed("merged", "retired"))
        # By id, not name: names come from traces, and this goes to logs.
        report.changes += [
            f"{revision.scope}: {p['pattern_id'][:8]} {kind} ({p['reason'].lower()})"
            for kind, p in revision.changes
        ]
    return outdated


def _active(patterns: pl.DataFrame) -> int:
    return patterns.filter(status="active").height


def _commit(
    run: Run, tasks: list[_Task], revisions: dict[Scope, Revision], tx: Transaction
) -> tuple[list[_Task], list[_Task], int]:
    latest = {scope: row["run_id"] for scope, row in _latest_runs(tx).items()}
    # Where another run has got there first, its result stands.
    tasks = [task for task in tasks if latest.get(task.scope) == task.record["replaces_run_id"]]
    patterns = tx.scan(PATTERNS).collect()
    outdated = [t for t in tasks if t.scope in revisions and _is_outdated(revisions[t.scope], patterns)]
    done = [task for task in tasks if task not in outdated]
    ready = [revisions[task.scope] for task in done if task.scope in revisions]
    if not ready:
        tx.append(CLUSTERING_RUNS, CLUSTERING_RUNS.frame([task.record for task in done]))
        return done, outdated, 0
    wanted = pl.concat(revision.assignments for revision in ready).with_columns(assigned_at=run.now)
    current = PATTERN_ASSIGNMENTS.conform(still_current(tx, wanted))
    revised = pl.concat(revision.after() for revision in ready)
    gone = wanted.join(current, on="observation_id", how="anti")["observation_id"]
    if revised["named_from"].explode().is_in(gone.implode()).any():
        return [], tasks, 0

    tx.append(CLUSTERING_RUNS, CLUSTERING_RUNS.frame([task.record for task in done]))
    moved = place(tx, pl.concat([current, _inherited(tx, ready, current)]), run.now)
    ticked = patterns.select("pattern_id", observed_at="last_detected_at")
    tx.upsert(PATTERNS, with_last_detected(revised, pl.concat([ticked, current.select(ticked.columns)])))
    if grown := [revision.scope for revision in ready if revision.changed("created", "revived")]:
        older = _among(unassigned(tx, Window(end=tasks[0].window.start)), grown)
        tx.append(ASSIGN_QUEUE, older.select(list(ASSIGN_QUEUE.columns)).collect())
    return done, outdated, moved.height


def _is_outdated(revision: Revision, patterns: pl.DataFrame) -> bool:
    def state(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.drop("last_detected_at").sort("pattern_id")  # Ticks move that one.

    return not state(revision.before).equals(state(patterns.filter(revision.scope.holds())))


def _inherited(tx: Transaction, revisions: list[Revision], placed: pl.DataFrame) -> pl.DataFrame:
    """A merged pattern's observations outside the window follow it, so that the trend has no step."""
    merged = PATTERNS.frame([pattern for revision in revisions for pattern in revision.changed("merged")])
    if merged.is_empty():
        return placed.clear()
    heirs = merged.lazy().select("pattern_id", "run_id", heir="replacement_pattern_id")
    rows = (
        tx.scan(PATTERN_ASSIGNMENTS)
        .drop("run_id")
        .join(heirs, on="pattern_id")
        .join(placed.lazy(), on="observation_id", how="anti")
        .with_columns(pattern_id="heir", matched_pattern_id="heir", method=pl.lit("patterned"))
    )
    return PATTERN_ASSIGNMENTS.conform(rows.collect())
