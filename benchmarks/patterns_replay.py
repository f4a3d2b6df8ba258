"""Fourteen nights of a sliding window: how much stays the same, and how soon a new intent is found.

    python -m benchmarks.patterns_replay DATA

The window holds 20 days of conversations, so each night 5% of it is new and the oldest 5% leaves.
One intent is held back, and arrives at 10 conversations a day from night 7.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.patterns_data import patterns_found, read_labels, score, store_observations, write_inbox
from benchmarks.processes import print_table, tracelake
from benchmarks.workload import JUNE
from tracelake.lake import Lake
from tracelake.lake.tables.derived import OBSERVATIONS
from tracelake.lake.tables.patterns import EMBEDDINGS, PATTERNS
from tracelake.patterns.assign import assign
from tracelake.patterns.recluster import recluster
from tracelake.run import Run
from tracelake.settings import Settings

WINDOW_DAYS, NIGHTS, DEBUT, NEW_A_DAY = 20, 14, 7, 10


@dataclass(frozen=True)
class Night:
    ids_kept: float
    assignments_kept: float
    accuracy: float
    afresh: float
    has_newcomer: bool


def schedule(labels: dict[str, str], seed: int) -> tuple[dict[str, int], str]:
    """Each conversation's day, where night N follows day N, and the intent that is held back."""
    random = Random(seed)
    newcomer = random.choice(sorted(name for name, size in Counter(labels.values()).items() if size >= 40))
    ids = random.sample(sorted(labels), len(labels))
    others, late = ([id for id in ids if (labels[id] == newcomer) == wanted] for wanted in (False, True))
    days = {id: number % (WINDOW_DAYS + NIGHTS) - WINDOW_DAYS + 1 for number, id in enumerate(others)}
    return days | {id: DEBUT + number // NEW_A_DAY for number, id in enumerate(late)}, newcomer


def start(folder: Path, vectors: pl.DataFrame) -> Lake:
    lake = Lake(folder, create=True)
    lake.transact(lambda tx: tx.append(EMBEDDINGS, vectors))
    return lake


def run_night(lake: Lake, rows: pl.DataFrame, night: int) -> tuple[dict[str, str | None], set[str]]:
    """Returns each conversation's pattern, and the active patterns."""
    store_observations(lake, rows)
    settings = Settings(patterns={"window_days": WINDOW_DAYS - 1})
    run = Run(lake, settings, JUNE + timedelta(days=night, hours=12))
    assign(run)
    recluster(run)
    active = lake.current(PATTERNS).scan(PATTERNS).filter(status="active").collect()
    return patterns_found(lake), set(active["pattern_id"])


def replay(observed: Lake, labels: dict[str, str], seed: int, scratch: Path) -> tuple[list[Night], str]:
    days, newcomer = schedule(labels, seed)
    tables = observed.current(OBSERVATIONS, EMBEDDINGS)
    vectors = tables.scan(EMBEDDINGS).collect()
    day = pl.col("conversation_id").replace_strict(days, default=None, return_dtype=pl.Int64)
    rows = tables.scan(OBSERVATIONS).filter(lens="user_intent").collect()
    rows = rows.with_columns(observed_at=pl.lit(JUNE) + pl.duration(days=day))
    lake = start(scratch / "kept", vectors)
    before, known = run_night(lake, rows.filter(day <= 0), 0)
    nights, older = [], set(known)
    for night in range(1, NIGHTS + 1):
        found, active = run_night(lake, rows.filter(day == night), night)
        window = {id: labels[id] for id, own in days.items() if night - WINDOW_DAYS < own <= night}
        in_window = rows.filter(pl.col("conversation_id").is_in(list(window)))
        afresh, _ = run_night(start(scratch / f"afresh-{night}", vectors), in_window, night)
        older |= active if night < DEBUT else set()
        nights.append(
            Night(
                len(known & active) / len(known),
                mean(found[id] == before[id] for id in window if before.get(id)),
                score(found, window).accuracy,
                score(afresh, window).accuracy,
                has_own_pattern({id for id in window if labels[id] == newcomer}, found, older),
            )
        )
        before, known = found, active
    return nights, newcomer


def has_own_pattern(members: set[str], found: dict[str, str | None], older: set[str]) -> bool:
    """A new pattern holds half of them or more, and they are most of it."""
    sizes, held = Counter(found.values()), Counter(found.get(id) for id in members)
    return any(
        id and id not in older and count >= len(members) / 2 and count > sizes[id] / 2
        for id, count in held.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["banking77", "hwu64", "sgd"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the observed lakes between runs")
    arguments = parser.parse_args()
    rows = []
    with TemporaryDirectory() as scratch:
        for name in arguments.sets:
            folder = Path(arguments.keep or scratch, name)
            if not (folder / "lake").exists():
                write_inbox(arguments.data / name, folder)
                tracelake("tick", folder)
            for seed in range(arguments.seeds):
                place = Path(scratch, f"{name}-{seed}")
                nights, newcomer = replay(
                    Lake(folder / "lake"), read_labels(arguments.data / name), seed, place
                )
                shares = [[n.ids_kept for n in nights], [n.assignments_kept for n in nights]]
                rows.append(
                    (
                        name,
                        *(f"{min(share):.1%} ({mean(share):.1%})" for share in shares),
                        f"{mean(n.accuracy for n in nights):.3f}",
                        f"{mean(n.afresh for n in nights):.3f}",
                        f"`{newcomer}`",
                        next((number for number, n in enumerate(nights, 1) if n.has_newcomer), "never"),
                    )
                )
    kept = ("Ids kept, worst night (mean)", "Assignments kept, worst night (mean)")
    print_table(("Set", *kept, "Accuracy", "Afresh", "New intent", "Found on night"), rows)


if __name__ == "__main__":
    main()
