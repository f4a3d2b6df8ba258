"""`tracelake tick` with new conversations on an empty lake and on large ones, and with nothing to do."""

import argparse
import os
import shutil
import statistics
import tempfile
from datetime import timedelta
from pathlib import Path

from benchmarks.lakes import JULY, large_lake
from benchmarks.processes import Measure, print_table, tracelake
from benchmarks.workload import demo_conversations, write_files

NEW_CONVERSATIONS = 1_000
NOW = ("--now", (JULY + timedelta(hours=1)).isoformat())


def busy_tick(lake: Path | None, seed: int) -> Measure:
    with tempfile.TemporaryDirectory(dir=lake and lake.parent) as temporary:
        folder = Path(temporary)
        if lake:  # No file of a lake is changed in place, so links are as good as copies.
            shutil.copytree(lake, folder / "lake", copy_function=os.link)
        write_files(
            folder / "inbox", demo_conversations(NEW_CONVERSATIONS, JULY, timedelta(minutes=10), seed), 100
        )
        taken = tracelake("tick", folder, *NOW)
    assert f"Analysed {NEW_CONVERSATIONS:,} conversation" in taken.output, taken.output
    return taken


def idle_ticks(files: int, repeats: int) -> list[Measure]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for number in range(files):
            path = folder / f"inbox/{number // 1_000}/{number}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f'{{"traceId": "{number}", "sessionId": "{number % 100}", "type": "llm_call"}}\n')
        assert f"Landed {files:,} spans" in tracelake("tick", folder, "--now", "2100-01-01").output
        return [tracelake("tick", folder, "--now", "2100-01-01") for _ in range(repeats)]


def summary(runs: list[Measure]) -> tuple[float, float]:
    return statistics.median(run.seconds for run in runs), max(run.peak_gb for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--files", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="A folder that keeps the large lakes between runs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        lakes = {0: None} | {size: large_lake(folder / f"{size}-spans", size) for size in options.spans}
        rounds = [[busy_tick(lake, 1 + i) for lake in lakes.values()] for i in range(options.repeats)]
    rows: list[tuple[object, ...]] = [
        (f"{NEW_CONVERSATIONS:,} new conversations, lake of {size:,} spans", *summary(list(runs)))
        for size, runs in zip(lakes, zip(*rounds, strict=True), strict=True)
    ]
    rows += [
        (f"Nothing new, {n:,} files in the inbox", *summary(idle_ticks(n, options.repeats)))
        for n in options.files
    ]
    print_table(("Tick", "Median seconds", "Peak GB"), rows)


if __name__ == "__main__":
    main()
