"""Drains the queue of segments that the judges in the settings have yet to see."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from tracelake.conversations.segment import Segment, build_segments, read_spans
from tracelake.lake import Snapshot, Transaction, Window
from tracelake.lake.tables.derived import JUDGE_QUEUE, SEGMENTS, SESSIONIZE_QUEUE
from tracelake.lake.tables.landed import JUDGEMENTS, SPANS
from tracelake.models.chat import Chat, Unanswered
from tracelake.observe.llm.excerpt import estimate_tokens, excerpt, has_content
from tracelake.observe.llm.verdicts import ask_judge, definition_hash, sees
from tracelake.run import Run

_BATCH_SEGMENTS = 500
_TOKENS_BESIDE_THE_EXCERPT = 500
_TOKENS_PER_ANSWER = 100
_STATE = ["segment_id", "source_hash", "status"]


@dataclass
class JudgeReport:
    verdicts: int = 0
    pending: int = 0
    """Segments that stay in the queue, each with a reason."""


@dataclass
class _Results:
    rows: list[dict[str, Any]] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)


def judge(run: Run) -> JudgeReport:
    report = JudgeReport()
    lake = run.lake.current(JUDGE_QUEUE, SESSIONIZE_QUEUE, SEGMENTS, SPANS)
    queue = (
        lake.scan(JUDGE_QUEUE)
        .filter(run.shard.owns(pl.col("conversation_key")))
        # Their segments are behind their spans, so they wait for the next sessionizing.
        .join(lake.scan(SESSIONIZE_QUEUE), on="conversation_key", how="anti")
        .sort(pl.col("started_at").dt.date(), "conversation_key")
        .collect()
    )
    # Without judges the queue is left alone: this run may only lack the settings file.
    if queue.is_empty() or not run.settings.judges:
        return report
    chat = Chat(run)
    _say_estimate(run, chat, _segments_of(lake, queue))
    with run.progress("Judging", queue.height) as advance:
        for entries in queue.iter_slices(_BATCH_SEGMENTS):
            segments = _segments_of(lake, entries)
            results = _ask_judges(run, chat, lake, segments.filter(status="analysed"))
            report.verdicts += run.lake.transact(partial(_record, entries, segments, results))
            report.pending += len(results.reasons)
            advance(entries.height)
    return report


def queue_unjudged(run: Run, window: Window) -> int:
    """Queues the window's analysed segments that lack a verdict of a judge as it is now defined."""
    definitions = {definition_hash(judge): judge for judge in run.settings.judges}

    def queue(tx: Transaction) -> int:
        verdicts = tx.scan(JUDGEMENTS, window).select("segment_id", "definition_hash").drop_nulls()
        judged = set(verdicts.collect().iter_rows())
        segments = (
            tx.scan(SEGMENTS, window)
            .filter(run.shard.owns(pl.col("conversation_key")), status="analysed")
            .join(tx.scan(JUDGE_QUEUE), on="segment_id", how="anti")
            .collect()
        )
        unjudged = [
            row | {"reason": None}
            for row in segments.iter_rows(named=True)
            if any(sees(j, row) and (row["segment_id"], key) not in judged for key, j in definitions.items())
        ]
        tx.append(JUDGE_QUEUE, JUDGE_QUEUE.frame(unjudged))
        return len(unjudged)

    return run.lake.transact(queue) if definitions else 0


def _segments_of(lake: Snapshot, entries: pl.DataFrame) -> pl.DataFrame:
    near = lake.scan_conversations(
        SEGMENTS, entries["conversation_key"], Window.covering(entries["started_at"])
    )
    return near.join(entries.lazy(), on="segment_id", how="semi").collect()


def _say_estimate(run: Run, chat: Chat, segments: pl.DataFrame) -> None:
    spans = [
        row["span_count"]
        for row in segments.iter_rows(named=True)
        for judge in run.settings.judges
        if sees(judge, row)
    ]
    if spans:
        tokens = _TOKENS_BESIDE_THE_EXCERPT + estimate_tokens(run.settings, sum(spans), len(spans))
        chat.say_estimate("Judging", len(spans), tokens, _TOKENS_PER_ANSWER)


def _ask_judges(run: Run, chat: Chat, lake: Snapshot, rows: pl.DataFrame) -> _Results:
    judges = run.settings.judges
    wanted = [row["segment_id"] for row in rows.iter_rows(named=True) if any(sees(j, row) for j in judges)]
    if chat.stopped or not wanted:
        return _Results(reasons=dict.fromkeys(wanted, str(chat.stopped)))
    results = _Results()
    segments = _load(lake, rows.filter(pl.col("segment_id").is_in(wanted)))
    cases = [(segment, excerpt(segment, run.settings)) for segment in segments if has_content(segment)]
    for judge in judges:
        own = [case for case in cases if sees(judge, case[0].row)]
        for (segment, _), verdict in zip(own, ask_judge(chat, judge, own), strict=True):
            if isinstance(verdict, Unanswered):
                results.reasons.setdefault(segment.row["segment_id"], verdict.reason)
            else:
                results.rows.append(verdict)
    return results


def _load(lake: Snapshot, rows: pl.DataFrame) -> list[Segment]:
    """The segments, each with the earlier ones of its conversation."""
    resumed = rows.filter(pl.col("segment") > 0)["conversation_key"]
    earlier = lake.scan_conversations(SEGMENTS, resumed, Window(end=Window.covering(rows["started_at"]).end))
    all_rows = pl.concat([rows, earlier.collect()]).unique("segment_id").sort("conversation_key", "segment")
    spans, wanted = read_spans(lake, all_rows), set(rows["segment_id"])
    return [
        segment
        for conversation in all_rows.partition_by("conversation_key")
        for segment in build_segments(conversation.to_dicts(), spans)
        if segment.row["segment_id"] in wanted
    ]


def _record(entries: pl.DataFrame, as_read: pl.DataFrame, results: _Results, tx: Transaction) -> int:
    # A segment that changed since it was read keeps its place in the queue, and this verdict is dropped.
    changed = _segments_of(tx, entries).join(as_read, on=_STATE, how="anti")
    old_entries = (
        tx.scan(JUDGE_QUEUE)
        .join(entries.lazy(), on="segment_id", how="semi")
        .collect()
        .join(changed, on="segment_id", how="anti")
    )
    reason = pl.col("segment_id").replace_strict(results.reasons, default=None, return_dtype=pl.String)
    tx.replace(JUDGE_QUEUE, old_entries, old_entries.with_columns(reason=reason).drop_nulls("reason"))

    keys, window = (
        as_read["conversation_key"],
        Window.covering(as_read["started_at"], as_read["last_activity_at"]),
    )
    existing = tx.scan_conversations(SEGMENTS, keys, window).select("segment_id").collect()
    fresh = (
        JUDGEMENTS.frame(results.rows)
        .join(old_entries, on="segment_id", how="semi")
        .join(existing, on="segment_id", how="semi")
    )
    old = tx.scan_conversations(JUDGEMENTS, keys, window).drop_nulls("segment_id").collect()
    # A late trace can move a segment's start or join two segments. The old one's verdicts go with it.
    standing = old.join(existing, on="segment_id", how="semi").join(fresh, on="event_id", how="anti")
    tx.replace(JUDGEMENTS, old, pl.concat([standing, fresh]))
    return fresh.join(old, on=old.columns, how="anti", nulls_equal=True).height
