"""Intent accuracy from raw traces through `tracelake run`, beside default BERTopic's.

    python -m benchmarks.patterns_quality DATA --peer PYTHON_WITH_BERTOPIC

Settings come from `TRACELAKE_*` variables, so the same command measures another method or model.
"""

import argparse
import json
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.patterns_data import PEER_SCRIPT, patterns_found, read_labels, score, write_inbox
from benchmarks.processes import measure, print_table, tracelake
from tracelake.lake import Lake

SETS = ["banking77", "hwu64", "dstc11_insurance", "star", "sgd"]


def peer_answers(python: Path | None, traces: Path, cache: Path) -> dict[str, dict[str, str]]:
    """For each way of making a document from a conversation, BERTopic's topics."""
    if python and not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        output = measure(python, PEER_SCRIPT, traces, "--also-whole", HF_HUB_DISABLE_TELEMETRY="1").output
        cache.write_text(output)
    return json.loads(cache.read_text()) if cache.exists() else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--peer", type=Path, help="a Python that has bertopic")
    parser.add_argument("--answers", type=Path, help="a folder that keeps BERTopic's answers between runs")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the lakes, to read their patterns")
    arguments = parser.parse_args()
    rows, ours, theirs = [], [], []
    with TemporaryDirectory() as scratch:
        for name in arguments.sets:
            folder, labels = Path(arguments.keep or scratch, name), read_labels(arguments.data / name)
            traces = write_inbox(arguments.data / name, folder)
            tracelake("run", folder)
            own = score(patterns_found(Lake(folder / "lake")), labels)
            ours.append(own.accuracy)
            row = [
                name,
                own.conversations,
                own.intents,
                f"{own.accuracy:.3f}",
                f"{own.nmi:.3f}",
                own.patterns,
            ]
            row.append(f"{own.unassigned / own.conversations:.1%}")
            answers = peer_answers(arguments.peer, traces, Path(arguments.answers or scratch, f"{name}.json"))
            if answers:
                peer = max((score(found, labels) for found in answers.values()), key=lambda s: s.accuracy)
                theirs.append(peer.accuracy)
                row += [f"{peer.accuracy:.3f}", f"{peer.nmi:.3f}", peer.patterns]
            rows.append(tuple(row))
    header = ("Set", "Conversations", "Intents", "Accuracy", "NMI", "Patterns", "Unassigned")
    means = ("Mean", "", "", f"{mean(ours):.3f}", "", "", "")
    if len(theirs) == len(ours):
        header += ("BERTopic's accuracy", "NMI", "Topics")
        means += (f"{mean(theirs):.3f}", "", "")
    print_table(header, [*rows, means])


if __name__ == "__main__":
    main()
