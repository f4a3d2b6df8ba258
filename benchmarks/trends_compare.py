"""Whether `compare` finds the demo's regression, and how often it or a state finds what is not there."""

import argparse
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.trends_traffic import DEMO_NOW, public_traffic, tick, time_of
from tracelake.demo.conversation import Trace
from tracelake.demo.traffic import make_traffic
from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.patterns.recluster import recluster
from tracelake.query.scope import EVERYTHING
from tracelake.query.trends import compare, list_patterns
from tracelake.query.trends.comparison import COMMIT
from tracelake.query.trends.differences import find_differences
from tracelake.query.trends.measures import read_conversations, take_readings


def count_false_findings(lake: Snapshot, splits: int, b_share: float, commit: str | None = None) -> int:
    """Of random splits of one version's conversations, how many raise anything."""
    conversations = read_conversations(lake, EVERYTHING, ALL_TIME, COMMIT).sort("conversation_key")
    conversations = conversations.filter(pl.col("version").eq_missing(commit), status="analysed")
    readings = take_readings(lake, conversations, ALL_TIME)
    random = np.random.default_rng(0)
    sides = (
        conversations.with_columns(is_b=random.random(conversations.height) < b_share) for _ in range(splits)
    )
    return sum((find_differences(split, readings)["verdict"] != "unclear").any() for split in sides)


def build(traces: list[Trace], folder: str) -> Snapshot:
    run = tick(Path(folder), traces, time_of(traces[-1]) + timedelta(hours=1))
    recluster(run)
    run.lake.publish()
    return run.lake.published()


def report(name: str, lake: Snapshot, splits: int, quiet: Window, commit: str | None = None) -> None:
    even, uneven = (count_false_findings(lake, splits, share, commit) for share in (0.5, 0.1))
    states = list_patterns(lake, EVERYTHING, quiet).patterns["state"]
    moving = (states != "steady").sum()
    print(f"| {name} | {even} of {splits} | {uneven} of {splits} | {moving} of {len(states)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--data", type=Path, nargs="*", default=[], help="Folders of public data sets.")
    options = parser.parse_args()
    demo, traces = make_traffic(DEMO_NOW)
    with TemporaryDirectory() as folder:
        lake = build(traces, folder)
        [found] = compare(lake, EVERYTHING, demo.good_commit, demo.bad_commit)
        print("| Verdict | Measure | A | B | q |\n|---|---|---|---|---|")
        for verdict, name, a, b, q in found.changes["verdict", "name", "a", "b", "q_value"].rows():
            print(f"| {verdict} | {name} | {a:.4g} | {b:.4g} | {q:.1g} |")
        print("\n| Traffic | 50:50 splits that raise any | 90:10 | Patterns not steady |\n|---|---|---|---|")
        report("Demo, first commit", lake, options.splits, Window(end=demo.deployed_at), demo.good_commit)
    for data in options.data:
        with TemporaryDirectory() as folder:
            report(data.name, build(public_traffic(data), folder), options.splits, ALL_TIME)


if __name__ == "__main__":
    main()
