"""Traffic for the trends benchmarks, and a way to put it through the real stages."""

import gzip
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from tracelake.conversations.sessionize import sessionize
from tracelake.demo.conversation import Trace
from tracelake.ingest.landing import land
from tracelake.lake import Lake
from tracelake.observe.observing import observe
from tracelake.patterns.assign import assign
from tracelake.run import Run
from tracelake.settings import Settings

DEMO_NOW = datetime(2026, 7, 1, 12, tzinfo=UTC)


def time_of(trace: Trace) -> datetime:
    return datetime.fromisoformat(trace["timestamp"])


def public_traffic(folder: Path) -> list[Trace]:
    """In time order. The sets' dates are random, so any spike or change found in them is false."""
    traces = msgspec.json.Decoder().decode_lines(gzip.decompress((folder / "traces.jsonl.gz").read_bytes()))
    return sorted(traces, key=time_of)


def tick(folder: Path, traces: list[Trace], now: datetime) -> Run:
    """Delivers traces to the lake in a folder, and runs a tick up to its alerts."""
    (inbox := folder / "inbox").mkdir(parents=True, exist_ok=True)
    (inbox / f"{now:%Y%m%d%H%M}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(traces))
    run = Run(Lake(folder / "lake", create=True), Settings(lake=str(folder / "lake"), inbox=str(inbox)), now)
    for stage in (land, sessionize, observe, assign):
        stage(run)
    return run
