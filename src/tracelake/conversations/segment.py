"""Segments with their turns, as observers and replays read them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from tracelake.conversations.transcript import SPAN_ORDER, SpanRow, Turn, build_transcript
from tracelake.lake import Snapshot, Window
from tracelake.lake.tables.landed import SPANS


@dataclass(frozen=True)
class Segment:
    row: dict[str, Any]
    """Its row of `segments`."""
    spans: Sequence[SpanRow]
    turns: Sequence[Turn]
    earlier: Sequence[Segment]

    @cached_property
    def context(self) -> list[Turn]:
        """The turns of earlier segments: background, never to be observed again."""
        return [turn for segment in self.earlier for turn in segment.turns]


def read_spans(lake: Snapshot, segments: pl.DataFrame) -> dict[str, list[SpanRow]]:
    """The chat spans of rows of `segments`, in order, by segment id."""
    window = Window.covering(segments["started_at"], segments["last_activity_at"])
    bounds = segments.select("conversation_key", "segment_id", "started_at", "last_activity_at")
    spans = (
        lake.scan_conversations(SPANS, segments["conversation_key"].unique(), window)
        .filter(pl.col("type") != "other")
        .drop("attributes", "as_sent")
        .sort(SPAN_ORDER)
        .collect()
        .join_asof(
            bounds.sort("started_at"),
            left_on="start_time",
            right_on="started_at",
            by="conversation_key",
            check_sortedness=False,
        )
        .filter(pl.col("start_time") <= pl.col("last_activity_at"))
        .drop("started_at", "last_activity_at")
    )
    by_segment: dict[str, list[SpanRow]] = defaultdict(list)
    for span in spans.iter_rows(named=True):
        by_segment[span["segment_id"]].append(span)
    return by_segment


def build_segments(rows: Sequence[dict[str, Any]], spans: dict[str, list[SpanRow]]) -> list[Segment]:
    """One conversation's segments, from its rows of `segments` in order and `read_spans`."""
    own_spans = [spans[row["segment_id"]] for row in rows]
    segments: list[Segment] = []
    for row, own, turns in zip(rows, own_spans, build_transcript(own_spans), strict=True):
        segments.append(Segment(row, own, turns, tuple(segments)))
    return segments
