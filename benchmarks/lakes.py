"""A large lake, quickly: python -m benchmarks.lakes FOLDER --spans 10000000

The whole pipeline runs once on the demo's traffic, and its rows are then copied under new ids. So there
are real patterns and embeddings, and nothing is queued. The traffic covers the three weeks before JULY.
"""

import argparse
import shutil
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec
import polars as pl

from tracelake.dagster_project.pipeline import NIGHTLY_STAGES, TICK_STAGES
from tracelake.demo.traffic import make_traffic
from tracelake.ids import conversation_key
from tracelake.lake import Lake, Table, Transaction, Window
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.lake.tables.patterns import ASSIGNMENT_HISTORY, PATTERN_ASSIGNMENTS
from tracelake.run import Run
from tracelake.settings import Settings

JULY = datetime(2026, 7, 1, tzinfo=UTC)
_SEED_CONVERSATIONS = 1000
_COPIED = (
    *(SPANS, FEEDBACK, JUDGEMENTS, CONVERSATIONS, SEGMENTS, OBSERVATIONS),
    *(PATTERN_ASSIGNMENTS, ASSIGNMENT_HISTORY),
)


def large_lake(folder: Path, spans: int) -> Path:
    """`folder`/lake, with at least that many spans, beside an empty inbox. One that is there is kept."""
    location, unfinished = folder / "lake", folder / "unfinished"
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    if not location.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        _multiply(_seeded(unfinished), spans)
        unfinished.rename(location)
    elif (held := Lake(location).published().count(SPANS)) < spans:
        raise SystemExit(f"{location} has only {held:,} spans. Delete it, or name another folder.")
    return location


def _seeded(location: Path) -> Lake:
    _, traces = make_traffic(JULY, conversations=_SEED_CONVERSATIONS)
    with tempfile.TemporaryDirectory() as inbox:
        Path(inbox, "demo.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(traces))
        run = Run(Lake(location, create=True), Settings(lake=str(location), inbox=inbox), JULY)
        for stage in TICK_STAGES + NIGHTLY_STAGES:
            stage.work(run)
    return run.lake


def _multiply(lake: Lake, spans: int) -> None:
    seed = lake.current(*_COPIED)
    copies = -(-spans // seed.count(SPANS))

    def rewrite(table: Table, rows: pl.DataFrame, tx: Transaction) -> None:
        # Deleted and added again, so that the seed leaves no small file behind.
        tx.delete(table, rows.select(table.key), Window.covering(rows[table.time]))
        tx.append(table, pl.concat([rows, table.conform(_copied(rows, copies - 1))]))

    for table in _COPIED:
        rows = seed.scan(table).collect()
        for _, part in rows.group_by(pl.col(table.time).dt.date()) if table.daily else [((), rows)]:
            lake.transact(partial(rewrite, table, part))
    lake.publish()


def _copied(rows: pl.DataFrame, copies: int) -> pl.DataFrame:
    """Each copy is a new conversation, a little earlier, with ids and latencies of its own."""
    copy = pl.col("copy")
    changes = [pl.selectors.datetime() - pl.duration(milliseconds=copy * 997)]
    for name in rows.columns:
        scrambled = pl.struct(name, "copy").hash()
        if name == "record_key":
            changes.append(scrambled.reinterpret(signed=True).alias(name))
        elif name in ("conversation_id", "segment_id", "event_id", "trace_id"):
            changes.append(pl.format("{}-{}", name, copy).alias(name))
        elif name == "observation_id":
            digits = scrambled.cast(pl.String).str.zfill(20)
            changes.append(
                (digits.str.tail(8) + pl.col(name).str.slice(8, 16) + digits.str.head(12)).alias(name)
            )
        elif name == "duration_ns":
            changes.append(pl.col(name) + (scrambled % 100).cast(pl.Int64) * 1_000_000)
    rows = rows.join(pl.select(copy=pl.int_range(1, copies + 1)), how="cross").with_columns(changes)
    ids = rows.select("organization", "project", "conversation_id").unique()
    keys = pl.Series("conversation_key", [conversation_key(*row) for row in ids.iter_rows()], pl.Int64)
    return rows.drop("conversation_key").join(ids.with_columns(keys), on=ids.columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--spans", type=int, default=10_000_000)
    options = parser.parse_args()
    print(large_lake(options.folder, options.spans))


if __name__ == "__main__":
    main()
