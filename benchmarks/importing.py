"""From files to patterns with `tracelake run`, killed once on the way to show that it resumes."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import print_table, tracelake
from benchmarks.workload import conversations, write_files
from tracelake.lake import Lake
from tracelake.lake.tables.derived import CONVERSATIONS, SEGMENTS
from tracelake.lake.tables.patterns import EMBEDDINGS, PATTERNS

SECONDS_PER_CONVERSATION_BEFORE_THE_KILL = 0.003


def analysed(folder: Path, table) -> int:
    return (
        Lake(folder / "lake")
        .current(table)
        .scan(table)
        .filter(status="analysed")
        .select("status")
        .collect()
        .height
    )


def run(data: Path, count: int, folder: Path) -> tuple[object, ...]:
    spans = write_files(folder / "inbox", conversations(data, count), 2_000)
    killed = tracelake("run", folder, kill_after=10 + count * SECONDS_PER_CONVERSATION_BEFORE_THE_KILL)
    done = analysed(folder, SEGMENTS)
    resumed = tracelake("run", folder)
    assert analysed(folder, CONVERSATIONS) == count
    rest = analysed(folder, SEGMENTS) - done
    assert not rest or f"Analysed {rest:,} conversation" in resumed.output, "work was repeated"
    lake = Lake(folder / "lake").published()
    minutes, peak = (killed.seconds + resumed.seconds) / 60, max(killed.peak_gb, resumed.peak_gb)
    size = sum(path.stat().st_size for path in (folder / "lake").rglob("*.parquet")) / 1e9
    return count, spans, done, lake.count(EMBEDDINGS), lake.count(PATTERNS), minutes, peak, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--conversations", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the inboxes and lakes.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        rows = [run(options.data, count, folder / str(count)) for count in options.conversations]
    header = "Conversations", "Spans", "Analysed at the kill", "Texts embedded", "Patterns"
    print_table((*header, "Minutes", "Peak GB", "Lake GB"), rows)


if __name__ == "__main__":
    main()
