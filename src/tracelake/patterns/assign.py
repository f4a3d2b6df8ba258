"""Sorts new observations into the patterns that exist."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from tracelake.lake import Snapshot, Transaction, Window
from tracelake.lake.tables.derived import ASSIGN_QUEUE, OBSERVATIONS
from tracelake.lake.tables.patterns import EMBEDDINGS, PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.patterns.centres import ATTRACTS, NOWHERE, Centres
from tracelake.patterns.embeddings import VectorStore, embed_missing
from tracelake.patterns.membership import (
    COUNTS_FOR,
    assignments_of,
    observations_of,
    place,
    read_topics,
    with_last_detected,
)
from tracelake.patterns.recentring import recentre
from tracelake.patterns.scopes import by_outcome
from tracelake.run import Run

_BATCH_OBSERVATIONS = 20_000


@dataclass
class AssignReport:
    embedded: int = 0
    assigned: int = 0
    unassigned: int = 0


def assign(run: Run) -> AssignReport:
    report = AssignReport()
    lake = run.lake.current(ASSIGN_QUEUE, OBSERVATIONS)
    queued = lake.scan(ASSIGN_QUEUE).filter(run.shard.owns(pl.col("conversation_key"))).collect()
    if queued.height:
        recentre(run)
    for entries in queued.sort("observed_at", "observation_id").iter_slices(_BATCH_OBSERVATIONS):
        observations = read_topics(observations_of(lake, entries))
        report.embedded += embed_missing(run, observations)
        compared, assigned = run.lake.transact(partial(_record, run, entries, observations))
        report.assigned += assigned
        report.unassigned += compared - assigned
    return report


def queue_unassigned(run: Run, window: Window) -> int:
    """Queues a window's observations that lack a vector or would join a pattern. Returns how many."""
    lake = run.lake.current(OBSERVATIONS, PATTERN_ASSIGNMENTS, ASSIGN_QUEUE)
    observations = read_topics(unassigned(lake, window).filter(run.shard.owns(pl.col("conversation_key"))))
    if observations.is_empty():
        return 0
    recentre(run)
    embed_missing(run, observations)
    fitting = _classify(run, run.lake.current(PATTERNS, EMBEDDINGS), observations)

    def work(tx: Transaction) -> int:
        rows = unassigned(tx, window).join(fitting.lazy(), on="observation_id", how="semi").collect()
        tx.append(ASSIGN_QUEUE, rows)
        return rows.height

    return run.lake.transact(work)


def unassigned(lake: Snapshot, window: Window) -> pl.LazyFrame:
    """The window's observations that are in no pattern and not queued for one."""
    return (
        lake.scan(OBSERVATIONS, window)
        .join(lake.scan(PATTERN_ASSIGNMENTS, window), on="observation_id", how="anti")
        .join(lake.scan(ASSIGN_QUEUE), on="observation_id", how="anti")
    )


def _record(run: Run, entries: pl.DataFrame, observations: pl.DataFrame, tx: Transaction) -> tuple[int, int]:
    # One that has left the queue was superseded, erased or handled by another run.
    waiting = observations.join(tx.scan(ASSIGN_QUEUE).collect(), on="observation_id", how="semi")
    waiting = waiting.join(assignments_of(tx, waiting), on="observation_id", how="anti")
    tx.delete(ASSIGN_QUEUE, entries.select("observation_id"))
    placed = place(tx, _classify(run, tx, waiting), run.now)
    joined = tx.scan(PATTERNS).join(placed.lazy(), on="pattern_id", how="semi").collect()
    tx.upsert(PATTERNS, with_last_detected(joined, placed))
    return waiting.height, placed.height


def _classify(run: Run, lake: Snapshot, observations: pl.DataFrame) -> pl.DataFrame:
    """Assignments for those that fit a pattern."""
    model = run.settings.patterns.embedding_model
    usable = ATTRACTS & (pl.col("model") == model) & pl.col("centroid").is_not_null()
    patterns = by_outcome(lake.scan(PATTERNS).filter(usable).sort("pattern_id").collect())
    comparable = {part: rows for part, rows in by_outcome(observations).items() if part in patterns}
    found = [PATTERN_ASSIGNMENTS.frame()]
    if not comparable:
        return found[0]
    store = VectorStore(lake, model, pl.concat(comparable.values())["text_key"])
    for part, rows in comparable.items():
        centres = Centres.of(patterns[part])
        targets = patterns[part].select(
            COUNTS_FOR.alias("pattern_id"), matched_pattern_id="pattern_id", run_id="fitted_run_id"
        )
        topics = rows.select("text_key", "template").unique()
        for positions, vectors in store.stream(topics["text_key"]):
            labels, scores = centres.classify(vectors, topics["template"].gather(positions))
            fits = labels != NOWHERE
            matches = targets[labels[fits]].with_columns(
                topics["text_key"].gather(positions[fits]),
                score=pl.Series(scores[fits]).cast(pl.Float64).round(4),
                method=pl.lit("classified"),
                assigned_at=run.now,
            )
            found.append(PATTERN_ASSIGNMENTS.conform(rows.join(matches, on="text_key")))
    return pl.concat(found)
