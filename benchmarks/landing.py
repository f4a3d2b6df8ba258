"""`tracelake land` beside dlt's filesystem-to-Delta pipeline, as whole processes on the same files."""

import argparse
import shutil
import tempfile
from pathlib import Path

from deltalake import DeltaTable

from benchmarks.processes import measure, print_table, tracelake
from benchmarks.workload import conversations, write_files

TRACES_PER_CONVERSATION = 29.14
DLT = ("uv", "run", "--quiet", "--no-project", "--with", "dlt[deltalake,filesystem]", "python")
DLT_PIPELINE = """
import sys, dlt
from dlt.sources.filesystem import filesystem, read_jsonl
folder = sys.argv[1]
traces = (filesystem(f"{folder}/inbox", file_glob="*.jsonl") | read_jsonl()).with_name("traces")
traces.max_table_nesting = 0
destination = dlt.destinations.filesystem(f"{folder}/dlt")
pipeline = dlt.pipeline("peer", f"{folder}/dlt-state", destination=destination, dataset_name="data")
pipeline.run(traces, table_format="delta")
"""


def compare(data: Path, traces: int, files: int, with_dlt: bool) -> list[tuple[object, ...]]:
    count = round(traces / TRACES_PER_CONVERSATION)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        traces = write_files(folder / "inbox", conversations(data, count), -(-count // files))
        ours = tracelake("land", folder)
        assert DeltaTable(folder / "lake/spans").count() == traces
        rows = [("tracelake land", traces, files, ours.seconds, ours.peak_gb, "")]
        if with_dlt:
            shutil.rmtree(folder / "lake")
            peer = measure(*DLT, "-c", DLT_PIPELINE, folder, RUNTIME__DLTHUB_TELEMETRY="false")
            assert DeltaTable(folder / "dlt/data/traces").count() == traces
            rows.append(("dlt", traces, files, peer.seconds, peer.peak_gb, peer.seconds / ours.seconds))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--traces", type=int, nargs="+", default=[200_000, 2_000_000])
    parser.add_argument("--without-dlt", action="store_true")
    options = parser.parse_args()
    if not options.without_dlt:
        measure(*DLT, "-c", "import dlt")  # Installs it, outside the timing.
    rows = [
        row for size in options.traces for row in compare(options.data, size, 20, not options.without_dlt)
    ]
    rows += compare(options.data, max(options.traces), 1, with_dlt=False)
    print_table(("Process", "Traces", "Files", "Seconds", "Peak GB", "Times as long"), rows)


if __name__ == "__main__":
    main()
