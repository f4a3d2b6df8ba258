"""The observe stage on tau-sized conversations: `python -m benchmarks.observer_speed DATA`.

It times reading the spans, the local observer, masking and the Delta commits, with the models not yet loaded.
"""

import argparse
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.processes import print_table
from benchmarks.workload import conversations, write_files
from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.lake import Lake
from tracelake.observe.observing import observe
from tracelake.run import Run
from tracelake.settings import Settings


def prepare(data: Path, count: int, folder: Path) -> Run:
    inbox, lake = folder / "inbox", str(folder / "lake")
    write_files(inbox, conversations(data, count), 2_000)
    run = Run(Lake(lake, create=True), Settings(lake=lake, inbox=str(inbox)), datetime.now(UTC))
    land(run)
    sessionize(run)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--conversations", type=int, default=5_000)
    options = parser.parse_args()
    count = options.conversations
    with tempfile.TemporaryDirectory() as folder:
        run = prepare(options.data, count, Path(folder))
        start, cpu_start = time.perf_counter(), time.process_time()
        report = observe(run)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    assert report.analysed >= count, report
    print_table(
        ("Conversations", "Observations", "Seconds", "Conversations a second", "CPU ms each"),
        [(count, report.observations, seconds, count / seconds, 1_000 * cpu_seconds / count)],
    )


if __name__ == "__main__":
    main()
