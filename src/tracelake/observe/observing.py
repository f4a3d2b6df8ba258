"""Drains the queue of conversations with a segment to analyse."""

from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl

from tracelake.conversations.queue import in_batches
from tracelake.conversations.segment import Segment, build_segments, read_spans
from tracelake.conversations.status import AWAITS_ANALYSIS, COMPLETES_AT, waiting_status, with_status
from tracelake.errors import TracelakeError
from tracelake.lake import Snapshot, Transaction, Window
from tracelake.lake.tables.derived import (
    CONVERSATIONS,
    JUDGE_QUEUE,
    OBSERVATIONS,
    OBSERVE_QUEUE,
    SEGMENTS,
    SESSIONIZE_QUEUE,
)
from tracelake.lake.tables.landed import SPANS
from tracelake.observe.findings import Analysis, Observer, Postponed
from tracelake.observe.observers import choose_observer
from tracelake.observe.rows import observation_rows
from tracelake.observe.supersede import supersede
from tracelake.run import Advance, Run

_BATCH_SPANS = 50_000
_SEGMENTS_PER_CALL = 250
_OUTCOME = ("segment_id", "status", "reason", "observer", "observation_count")


@dataclass
class ObserveReport:
    analysed: int = 0
    pending: int = 0
    failed: int = 0
    observations: int = 0
    superseded: int = 0


@dataclass
class _Results:
    outcomes: list[dict[str, Any]] = field(default_factory=list)
    observations: list[dict[str, Any]] = field(default_factory=list)

    def fail(self, row: dict[str, Any], error: Exception) -> None:
        # The type alone: an exception's message may quote the trace.
        reason = f"The observer raised {type(error).__name__}"
        self.outcomes.append({"segment_id": row["segment_id"], "status": "failed", "reason": reason})


def observe(run: Run) -> ObserveReport:
    report = ObserveReport()
    lake = run.lake.current(OBSERVE_QUEUE, SESSIONIZE_QUEUE, SEGMENTS, SPANS)
    due = (
        lake.scan(OBSERVE_QUEUE)
        .filter(pl.col("due_at") <= run.now, run.shard.owns(pl.col("conversation_key")))
        # Their segments are behind their spans, so they wait for the next sessionizing.
        .join(lake.scan(SESSIONIZE_QUEUE), on="conversation_key", how="anti")
        .collect()
    )
    if due.is_empty():
        return report
    is_ready = AWAITS_ANALYSIS & COMPLETES_AT.le(run.now)
    waiting = _segments_of(lake, due).select("conversation_key", "span_count", ready=is_ready).collect()
    ready = waiting.filter("ready")
    observer = choose_observer(run, int(ready["span_count"].sum()), ready.height)
    sizes = waiting.group_by("conversation_key").agg(pl.sum("span_count"))
    with run.progress("Observing", ready.height) as advance:
        for entries in in_batches(due.join(sizes, on="conversation_key", how="left"), _BATCH_SPANS):
            segments = _segments_of(lake, entries).with_columns(ready=is_ready).collect()
            results = _analyse(run, lake, observer, segments, advance)
            outcomes, added, superseded = run.lake.transact(partial(_record, run, entries, results))
            for status, count in outcomes["status"].value_counts().iter_rows():
                setattr(report, status, getattr(report, status) + count)
            report.observations += added
            report.superseded += superseded
    return report


def _segments_of(lake: Snapshot, entries: pl.DataFrame) -> pl.LazyFrame:
    return lake.scan_conversations(SEGMENTS, entries["conversation_key"], _extent(entries))


def _extent(entries: pl.DataFrame) -> Window:
    return Window.covering(entries["first_time"], entries["last_time"])


def _analyse(run: Run, lake: Snapshot, observer: Observer, rows: pl.DataFrame, advance: Advance) -> _Results:
    results = _Results()
    if observer.halted:  # A long backlog then costs each tick no reading of spans.
        waiting = rows.filter("ready").select("segment_id", status=pl.lit("pending"))
        return _Results(waiting.with_columns(reason=pl.lit(observer.halted)).to_dicts())
    rows = rows.filter(pl.col("ready").any().over("conversation_key")).sort("conversation_key", "segment")
    spans = read_spans(lake, rows)
    ready: list[Segment] = []
    for _, group in groupby(rows.iter_rows(named=True), itemgetter("conversation_key")):
        conversation = list(group)
        try:
            ready += [segment for segment in build_segments(conversation, spans) if segment.row["ready"]]
        except Exception as error:
            for row in filter(itemgetter("ready"), conversation):
                results.fail(row, error)
    for start in range(0, len(ready), _SEGMENTS_PER_CALL):
        some = ready[start : start + _SEGMENTS_PER_CALL]
        _observe_isolating(run, observer, some, results)
        advance(len(some))
    return results


def _observe_isolating(run: Run, observer: Observer, segments: list[Segment], results: _Results) -> None:
    """Halves a batch that raises until the poisonous segment stands alone."""
    try:
        answers = observer.observe(segments)
        rows = [
            observation_rows(segment, answer, masked=run.settings.observer.mask)
            if isinstance(answer, Analysis)
            else []
            for segment, answer in zip(segments, answers, strict=True)
        ]
    except TracelakeError, OSError:
        raise  # The machine or the settings are at fault, not a conversation.
    except Exception as error:
        if len(segments) == 1:
            results.fail(segments[0].row, error)
        else:
            _observe_isolating(run, observer, segments[: len(segments) // 2], results)
            _observe_isolating(run, observer, segments[len(segments) // 2 :], results)
        return
    for segment, answer, own in zip(segments, answers, rows, strict=True):
        outcome = (
            {"status": "pending", "reason": answer.reason}
            if isinstance(answer, Postponed)
            else {"status": "analysed", "observer": answer.observer, "observation_count": len(own)}
        )
        results.outcomes.append({"segment_id": segment.row["segment_id"], **outcome})
        results.observations += own


def _record(
    run: Run, entries: pl.DataFrame, results: _Results, tx: Transaction
) -> tuple[pl.DataFrame, int, int]:
    # A conversation whose ticket is gone has changed since it was read, or another run has finished it.
    entries = tx.scan(OBSERVE_QUEUE).collect().join(entries, on=["conversation_key", "ticket"], how="semi")
    keys, window = entries["conversation_key"], _extent(entries)
    old_segments = _segments_of(tx, entries).collect()
    outcomes = (
        SEGMENTS.frame(results.outcomes)
        .select(_OUTCOME)
        .join(old_segments.filter(AWAITS_ANALYSIS), on="segment_id", how="semi")
    )
    segments = old_segments.with_columns(
        status=pl.when(pl.col("status") == "open").then(waiting_status(run.now)).otherwise("status")
    ).update(outcomes, on="segment_id", include_nulls=True)
    tx.replace(SEGMENTS, old_segments, segments)

    # Old observations stand until their segment is analysed again, reopens or is gone.
    analysed = segments.join(outcomes.filter(~AWAITS_ANALYSIS), on="segment_id", how="semi")
    standing = segments.filter(pl.col("status") != "open").join(analysed, on="segment_id", how="anti")
    old = tx.scan_conversations(OBSERVATIONS, keys, window).collect()
    new = pl.concat(
        [
            old.join(standing, on="segment_id", how="semi"),
            OBSERVATIONS.frame(results.observations).join(analysed, on="segment_id", how="semi"),
        ]
    )
    added, superseded = supersede(tx, old, new, run.now)

    conversations = tx.scan_conversations(CONVERSATIONS, keys, window).collect()
    tx.replace(CONVERSATIONS, conversations, _with_outcome(with_status(conversations, segments), new))
    waiting = segments.filter(pl.col("status").is_in(["open", "pending"]))
    next_due = waiting.group_by("conversation_key").agg(due_at=COMPLETES_AT.min())
    tx.replace(OBSERVE_QUEUE, entries, entries.drop("due_at").join(next_due, on="conversation_key"))
    if run.settings.judges:
        tx.upsert(JUDGE_QUEUE, analysed.with_columns(reason=None))
    return outcomes, added, superseded


def _with_outcome(conversations: pl.DataFrame, observations: pl.DataFrame) -> pl.DataFrame:
    latest = ("segment", "confidence", "observation_id")
    intent = pl.col("lens") == "user_intent"
    outcome = observations.group_by("conversation_key").agg(
        pl.col("resolution", "sentiment").sort_by(latest).drop_nulls().last(),
        title=pl.when(intent)
        .then("summary")
        .sort_by(latest, descending=[False, True, True])
        .drop_nulls()
        .first(),
    )
    return conversations.drop("title", "resolution", "sentiment").join(
        outcome, on="conversation_key", how="left"
    )
