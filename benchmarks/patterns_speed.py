"""Raw Banking77 traces to named patterns, against default BERTopic. Both are fresh processes.

    python -m benchmarks.patterns_speed DATA --peer PYTHON_WITH_BERTOPIC

A first, untimed run of each fills the caches of models and compiled code.
"""

import argparse
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.patterns_data import PEER_SCRIPT, write_inbox
from benchmarks.processes import measure, print_table, tracelake


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", type=Path, required=True, help="a Python that has bertopic")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--traces", type=int, help="use only the first so many")
    arguments = parser.parse_args()
    runs = {"tracelake": [], "BERTopic": []}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        traces = write_inbox(arguments.data / "banking77", folder)
        traces.write_bytes(b"".join(traces.read_bytes().splitlines(keepends=True)[: arguments.traces]))
        for _ in range(1 + arguments.repeats):
            runs["tracelake"].append(tracelake("run", folder))
            shutil.rmtree(folder / "lake")
            runs["BERTopic"].append(
                measure(arguments.peer, PEER_SCRIPT, traces, HF_HUB_DISABLE_TELEMETRY="1")
            )
    seconds = {name: median(run.seconds for run in own[1:] or own) for name, own in runs.items()}
    rows = [(name, seconds[name], max(run.peak_gb for run in own)) for name, own in runs.items()]
    print_table(("Program", "Seconds, median", "Peak GB"), rows)
    print(f"\ntracelake takes {seconds['tracelake'] / seconds['BERTopic']:.0%} of BERTopic's time.")


if __name__ == "__main__":
    main()
