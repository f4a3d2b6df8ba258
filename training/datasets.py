"""Labelled sets, read through the real pipeline so that training sees what the observer will see."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from tracelake.conversations.segment import Segment, build_segments, read_spans
from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.lake import Lake
from tracelake.lake.tables.derived import SEGMENTS
from tracelake.lake.tables.landed import SPANS
from tracelake.run import Run
from tracelake.settings import Settings


@dataclass(frozen=True)
class Conversation:
    labels: dict[str, str | None]
    segments: list[Segment]


def read_set(folder: Path) -> list[Conversation]:
    """A folder with `traces.jsonl.gz` and `labels.csv`, in the order of the labels."""
    with TemporaryDirectory() as scratch:
        inbox, uri = Path(scratch, "inbox"), f"{scratch}/lake"
        inbox.mkdir()
        (inbox / "traces.jsonl.gz").write_bytes((folder / "traces.jsonl.gz").read_bytes())
        run = Run(Lake(uri, create=True), Settings(lake=uri, inbox=str(inbox)), datetime.now(UTC))
        land(run)
        sessionize(run)
        lake = run.lake.current(SEGMENTS, SPANS)
        rows = lake.scan(SEGMENTS).sort("segment").collect()
        spans = read_spans(lake, rows)
    segments = {
        name: build_segments(own.to_dicts(), spans) for (name,), own in rows.group_by("conversation_id")
    }
    labels = pl.read_csv(folder / "labels.csv", infer_schema=False)
    return [Conversation(row, segments[row["session_id"]]) for row in labels.iter_rows(named=True)]
