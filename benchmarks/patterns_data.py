"""What the pattern benchmarks and tests share: labelled conversations, and lakes of ready observations."""

import csv
import gzip
import json
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from tracelake.lake import Lake, Transaction
from tracelake.lake.tables.derived import ASSIGN_QUEUE, OBSERVATIONS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS
from tracelake.query.evaluation import Clustering, score_clustering

PEER_SCRIPT = Path(__file__).with_name("patterns_bertopic.py")


def write_inbox(source: Path, folder: Path) -> Path:
    """Copies a set's traces without their runtime groups, which would give much of the intent away."""
    path = folder / "inbox" / "traces.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(source / "traces.jsonl.gz") as lines, path.open("w") as file:
        for trace in map(json.loads, lines):
            trace["metadata"].pop("runtime_group", None)
            print(json.dumps(trace), file=file)
    return path


def read_labels(source: Path, column: str = "intent") -> dict[str, str]:
    with (source / "labels.csv").open(encoding="utf-8", newline="") as file:
        return {row["session_id"]: row[column] for row in csv.DictReader(file) if row[column]}


def main_requests(lake: Lake) -> pl.DataFrame:
    """Each conversation's surest `user_intent` observation, with its `pattern_id` or a null."""
    tables = lake.current(OBSERVATIONS, PATTERN_ASSIGNMENTS)
    assignments = tables.scan(PATTERN_ASSIGNMENTS).select("observation_id", "pattern_id")
    return (
        tables.scan(OBSERVATIONS)
        .filter(lens="user_intent")
        .sort(-pl.col("confidence"), "segment", "observation_id")
        .unique("conversation_id", keep="first")
        .join(assignments, on="observation_id", how="left")
        .sort("conversation_id")
        .collect()
    )


def patterns_found(lake: Lake) -> dict[str, str | None]:
    return dict(main_requests(lake).select("conversation_id", "pattern_id").rows())


def score(found: Mapping[str, str | None], labels: Mapping[str, str]) -> Clustering:
    """Every labelled conversation counts, and one with no pattern is wrong."""
    patterns = pl.Series([found.get(id) for id in labels], dtype=pl.String)
    return score_clustering(patterns, pl.Series(list(labels.values())))


def store_observations(lake: Lake, rows: pl.DataFrame, *, queued: bool = True) -> None:
    """As the observer would. `rows` need a `conversation_id`, an `observed_at` and a `topic`."""
    defaults = {
        "organization": pl.lit("default"),
        "project": pl.lit("default"),
        "lens": pl.lit("user_intent"),
        "summary": pl.col("topic"),
        "segment": pl.lit(0),
        "confidence": pl.lit(0.9),
        "observation_id": pl.col("conversation_id"),
        "conversation_key": pl.col("conversation_id").hash().reinterpret(signed=True),
    }
    missing = {name: defaults.get(name, pl.lit(None)) for name in OBSERVATIONS.columns if name not in rows}
    observations = rows.with_columns(**missing)

    def work(tx: Transaction) -> None:
        tx.append(OBSERVATIONS, observations)
        tx.append(ASSIGN_QUEUE, observations if queued else observations.clear())

    lake.transact(work)
