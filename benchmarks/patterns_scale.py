"""Two nightly runs over one scope of stored observations, each with a text of its own: the hardest case.

    python -m benchmarks.patterns_scale DATA --observations 1000000

Ticks embed observations as they arrive, so the vectors are stored already. Here they are those of real
requests plus noise. Before the second night, a tick sorts one more day, which holds a rare new theme.
"""

import argparse
import gzip
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.patterns_data import store_observations
from benchmarks.processes import TRACELAKE, measure, print_table
from benchmarks.workload import JUNE
from tracelake.lake import Lake
from tracelake.lake.tables.patterns import EMBEDDINGS, PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.models.encoder import Vectors, load_encoder, unit
from tracelake.patterns.assign import assign
from tracelake.patterns.embeddings import as_column, with_text_keys
from tracelake.run import Run
from tracelake.settings import Settings
from tracelake.settings.patterns import DEFAULT_EMBEDDING_MODEL

DAYS = 30
NOISE = 0.025
"""It leaves two copies of one request at a similarity of about 0.8."""
RARE = [
    f"{subject} {trouble}"
    for subject in (
        "The TLS certificate",
        "Your SSL certificate",
        "The site's certificate",
        "The certificate",
    )
    for trouble in ("has expired", "is no longer valid", "expired this morning", "is out of date", "ran out")
]


def store_day(lake: Lake, day: int, count: int, texts: list[str], vectors: Vectors, *, queued: bool) -> None:
    random = np.random.default_rng(day)
    drawn = random.integers(len(texts), size=count)
    ids = [f"{day}-{number}" for number in range(count)]
    topics = [f"{texts[text]} {id}" for text, id in zip(drawn, ids, strict=True)]
    rows = pl.DataFrame({"conversation_id": ids, "topic": topics}).with_columns(
        organization=pl.lit("default"), project=pl.lit("default"), observed_at=JUNE + timedelta(days=day)
    )
    noisy = unit(vectors[drawn] + NOISE * random.standard_normal((count, vectors.shape[1]), np.float32))
    stored = with_text_keys(rows).select(
        "text_key", as_column("vector", noisy), model=pl.lit(DEFAULT_EMBEDDING_MODEL)
    )
    lake.transact(lambda tx: tx.append(EMBEDDINGS, stored))
    store_observations(lake, rows, queued=queued)


def night(name: str, folder: Path) -> tuple[object, ...]:
    result = measure(TRACELAKE, "recluster", "--lake", folder)
    tables = Lake(folder).current(PATTERNS, PATTERN_ASSIGNMENTS)
    patterns = tables.scan(PATTERNS).filter(status="active").collect()
    assigned = tables.scan(PATTERN_ASSIGNMENTS).select(pl.len()).collect().item()
    has_rare = patterns["name"].str.contains("certificate").any()
    retired = tables.scan(PATTERNS).filter(status="retired").collect().height
    return (
        name,
        result.seconds,
        result.peak_gb,
        patterns.height,
        retired,
        assigned,
        "yes" if has_rare else "no",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--observations", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a new folder that keeps the lake")
    arguments = parser.parse_args()
    with gzip.open(arguments.data / "banking77_train" / "traces.jsonl.gz") as lines:
        texts = [json.loads(line)["response"]["text"] for line in lines]
    vectors, daily = load_encoder().encode(texts), arguments.observations // DAYS
    with TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch, "lake")
        lake = Lake(folder, create=True)
        for day in range(DAYS):
            store_day(lake, day, daily, texts, vectors, queued=False)
        lake.publish()
        rows = [night("First", folder)]
        store_day(lake, DAYS, daily, texts, vectors, queued=True)
        rare = pl.DataFrame({"conversation_id": [f"rare-{n}" for n in range(len(RARE))], "topic": RARE})
        store_observations(lake, rare.with_columns(observed_at=JUNE + timedelta(days=DAYS)))
        assign(Run(lake, Settings(), datetime.now(UTC)))
        lake.publish()
        rows.append(night("Second", folder))
    print_table(
        ("Night", "Seconds", "Peak GB", "Patterns", "Retired", "Assigned", f"Theme of {len(RARE)} found"),
        rows,
    )


if __name__ == "__main__":
    main()
