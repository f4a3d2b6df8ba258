"""How long the pattern reads, `compare` and a tick's alerts take on a large lake."""

import argparse
import time
from collections.abc import Callable
from datetime import timedelta
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.trends_traffic import DEMO_NOW
from tracelake.alerts import raise_alerts
from tracelake.lake import Lake, Table, Transaction
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.landed import SPANS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.query.scope import EVERYTHING
from tracelake.query.trends import compare, list_patterns, show_pattern
from tracelake.query.trends.gaps import LENSES
from tracelake.run import Run
from tracelake.settings import Settings

_DAYS, _PATTERNS_A_LENS, _SPANS_EACH = 30, 100, 10


def make_rows(size: int) -> dict[Table, pl.DataFrame]:
    """Only the columns that the reads use. Each conversation has observations on three of the lenses."""
    random = np.random.default_rng(0)
    age = pl.Series(random.integers(0, _DAYS * 86_400_000, size)).cast(pl.Duration("ms"))
    started = pl.lit(DEMO_NOW) - age
    conversations = pl.select(
        conversation_key=random.integers(-(2**63), 2**63, size),
        **dict.fromkeys(("started_at", "last_activity_at", "observed_at", "start_time"), started),
        **dict.fromkeys(("organization", "project", "runtime_group", "observer"), pl.lit("default")),
        recipe_git_commit_sha=pl.when(age > timedelta(days=10)).then(pl.lit("a")).otherwise(pl.lit("b")),
        status=pl.lit("analysed"),
        commit_count=1,
        cost_usd=random.lognormal(size=size),
    ).with_columns(segment_id=_as_id(pl.col("conversation_key")))
    observations = pl.concat(
        conversations.sample(fraction=0.6, seed=number).with_columns(lens=pl.lit(lens), label=pl.lit("label"))
        for number, lens in enumerate(LENSES)
    )
    theme = pl.Series(random.integers(0, _PATTERNS_A_LENS, observations.height)).cast(pl.String)
    observations = observations.with_columns(
        observation_id=_as_id(pl.int_range(pl.len())), pattern_id=_as_id(pl.col("lens") + theme)
    )
    spans = pl.concat([conversations] * _SPANS_EACH)
    spans = spans.with_columns(
        type=pl.lit("tool_call"),
        duration_ns=random.integers(0, 10**9, spans.height),
        status=pl.when(pl.Series(random.random(spans.height) < 0.02)).then(pl.lit("Error")),
    )
    patterns = observations.unique("pattern_id").with_columns(
        name="pattern_id", status=pl.lit("active"), muted=False
    )
    return {
        **dict.fromkeys((CONVERSATIONS, SEGMENTS), conversations),
        **dict.fromkeys((OBSERVATIONS, PATTERN_ASSIGNMENTS), observations),
        SPANS: spans,
        PATTERNS: patterns,
    }


def _as_id(value: pl.Expr) -> pl.Expr:
    return (value.hash(1).cast(pl.String) + value.hash(2).cast(pl.String)).str.head(36)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    rows = make_rows(parser.parse_args().conversations)

    def fill(tx: Transaction) -> None:
        for table, some in rows.items():
            tx.append(table, pl.concat([table.frame(), some], how="diagonal_relaxed"))

    with TemporaryDirectory() as folder:
        lake = Lake(folder, create=True)
        lake.transact(fill)
        lake.publish()
        reads: dict[str, Callable[[], object]] = {
            "Pattern list": lambda: list_patterns(lake.published(), EVERYTHING),
            "One pattern": lambda: show_pattern(
                lake.published(), EVERYTHING, rows[PATTERNS]["pattern_id"][0]
            ),
            "Compare": lambda: compare(lake.published(), EVERYTHING, "a", "b"),
            "A tick's alerts": lambda: raise_alerts(Run(lake, Settings(lake=folder), DEMO_NOW)),
        }
        print("| Read | Seconds, best of 3 | CPU seconds |\n|---|---|---|")
        for name, read in reads.items():
            timings = []
            for _ in range(3):
                wall, cpu = time.perf_counter(), time.process_time()
                read()
                timings.append((time.perf_counter() - wall, time.process_time() - cpu))
            print("| {} | {:.2f} | {:.2f} |".format(name, *min(timings)))


if __name__ == "__main__":
    main()
