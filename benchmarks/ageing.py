"""Ticks and queries on a lake that has lived through many ticks, beside a fresh lake of the same data."""

import argparse
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

import msgspec

import tracelake
from benchmarks import processes
from benchmarks.reads import EXAMPLE
from benchmarks.workload import JUNE, demo_conversations
from tracelake.dagster_project.pipeline import NIGHTLY_STAGES, TICK_STAGES
from tracelake.lake import Lake
from tracelake.run import Run
from tracelake.settings import Settings

TICK = timedelta(minutes=10)
TICKS_A_DAY = 144
CONVERSATIONS_A_TICK = 3
TIMED_TICKS = 5


def traffic_by_tick(ticks: int) -> dict[int, bytes]:
    files = defaultdict(bytes)
    for conversation in demo_conversations(ticks * CONVERSATIONS_A_TICK, JUNE, TICK * ticks):
        for trace in conversation:
            files[(trace["timestamp"] - JUNE) // TICK + 1] += msgspec.json.encode(trace) + b"\n"
    return files


def run_stages(folder: Path, stages, tick: int) -> None:
    """A job's stages without Dagster, which leaves no trace in the lake and would triple the wait."""
    settings = Settings(lake=str(folder / "lake"), inbox=str(folder / "inbox"))
    run = Run(Lake(settings.lake, create=True), settings, JUNE + TICK * tick)
    for stage in stages:
        stage.work(run)
    run.lake.publish()


def drop(folder: Path, files: dict[int, bytes], tick: int) -> None:
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    (folder / f"inbox/{tick:06}.jsonl").write_bytes(files[tick])


def build(folder: Path, files: dict[int, bytes], ticks: int) -> None:
    for tick in range(1, ticks + 1):
        drop(folder / "aged", files, tick)
        run_stages(folder / "aged", TICK_STAGES, tick)
        if tick % TICKS_A_DAY == 0:
            run_stages(folder / "aged", NIGHTLY_STAGES, tick)
    shutil.copytree(folder / "aged/inbox", folder / "fresh/inbox")
    run_stages(folder / "fresh", TICK_STAGES + NIGHTLY_STAGES, ticks)


def seconds(action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_both(folder: Path, files: dict[int, bytes], ticks: range, when: str) -> list[tuple[object, ...]]:
    taken = defaultdict(lambda: defaultdict(list))
    for tick in ticks:
        for name in ("fresh", "aged"):
            drop(folder / name, files, tick)
            now = (JUNE + TICK * tick).isoformat()
            taken["`tracelake tick`"][name].append(
                processes.tracelake("tick", folder / name, "--now", now).seconds
            )
            reader = tracelake.open(folder / name / "lake")
            reads = {
                "p95 latency by model": lambda reader=reader: reader.metrics(EXAMPLE),
                "pattern list": reader.patterns,
            }
            for label, read in reads.items():
                taken[label][name].append(seconds(read))
    medians = {
        label: [statistics.median(times) * 1000 for times in both.values()] for label, both in taken.items()
    }
    return [
        (f"{label}, {when}", round(fresh), round(aged), aged / fresh)
        for label, (fresh, aged) in medians.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=1_000)
    parser.add_argument(
        "--keep", type=Path, help="Only build the two lakes here; or time them, if they exist."
    )
    options = parser.parse_args()
    ticks, files = options.ticks, traffic_by_tick(options.ticks + 2 * TIMED_TICKS)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        if not (folder / "fresh").exists():
            build(folder, files, ticks)
            if options.keep:
                return
        rows = time_both(folder, files, range(ticks + 1, ticks + 1 + TIMED_TICKS), "just before upkeep")
        ticks += TIMED_TICKS
        for name in ("fresh", "aged"):
            run_stages(folder / name, NIGHTLY_STAGES, ticks)
        rows += time_both(folder, files, range(ticks + 1, ticks + 1 + TIMED_TICKS), "just after upkeep")
    processes.print_table(("Median", "Fresh, ms", "Aged, ms", "Ratio"), rows)


if __name__ == "__main__":
    main()
