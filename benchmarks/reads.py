"""How long reads take on a large lake: python -m benchmarks.reads --spans 10000000

The demo's traffic is landed and observed once, and its rows are then copied under new ids.
"""

import argparse
import statistics
import tempfile
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import duckdb
import msgspec
import polars as pl
from starlette.testclient import TestClient

import tracelake
from tracelake.conversations.sessionize import sessionize
from tracelake.demo.traffic import make_traffic
from tracelake.ids import conversation_key, derive_uuid
from tracelake.ingest.landing import land
from tracelake.lake import Lake
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.observe.observing import observe
from tracelake.run import Run
from tracelake.settings import Settings
from tracelake.web.app import create_app

JUNE, JULY = datetime(2026, 6, 1, tzinfo=UTC), datetime(2026, 7, 1, tzinfo=UTC)
WINDOW = {"from_timestamp": JUNE.isoformat(), "to_timestamp": JULY.isoformat()}
EXAMPLE = {
    "view": "spans",
    "metrics": [{"measure": "duration_ns", "aggregation": "p95"}],
    "dimensions": [{"field": "gen_ai.response.model"}],
    "filters": [{"field": "gen_ai.operation.name", "operator": "eq", "value": "chat"}],
    "time_dimension": {"bins": 36},
    "order_by": [{"type": "metric", "metric_index": 0, "direction": "desc"}],
    "having": [{"metric_index": 0, "operator": "gte", "value": 1_000_000}],
    "config": {"row_limit": 100},
    **WINDOW,
}
BY_HAND = """
    SELECT (epoch_us(start_time) - epoch_us($june)) // 72000000000 AS bin, "gen_ai.response.model",
        quantile_cont(duration_ns, 0.95) AS p95
    FROM read_parquet($files)
    WHERE start_time >= $june AND start_time < $july AND "gen_ai.operation.name" = 'chat'
    GROUP BY ALL HAVING p95 >= 1000000 ORDER BY p95 DESC LIMIT 100"""


def seed_rows(folder: Path) -> dict:
    """One pipeline run's rows by table, with a pattern for each label."""
    (folder / "inbox").mkdir()
    _, traces = make_traffic(JULY, conversations=1000)
    (folder / "inbox/demo.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(traces))
    settings = Settings(lake=str(folder / "seed"), inbox=str(folder / "inbox"))
    run = Run(Lake(settings.lake, create=True), settings, JULY)
    for stage in (land, sessionize, observe):
        stage(run)
    tables = (SPANS, CONVERSATIONS, SEGMENTS, OBSERVATIONS, FEEDBACK, JUDGEMENTS)
    rows = {table: run.lake.current(table).scan(table).collect() for table in tables}
    assigned = {
        "method": "patterned",
        "score": 0.9,
        "status": "active",
        "assigned_at": JULY,
        "updated_at": JULY,
    }
    members = [
        row | assigned | {"pattern_id": derive_uuid(row["lens"], row["label"]), "name": row["label"]}
        for row in rows[OBSERVATIONS].to_dicts()
    ]
    rows[PATTERN_ASSIGNMENTS] = PATTERN_ASSIGNMENTS.frame(members)
    rows[PATTERNS] = PATTERNS.frame(members).unique("pattern_id")
    return rows


def copied(rows: pl.DataFrame, copies: int) -> pl.DataFrame:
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
    rows = rows.join(pl.DataFrame({"copy": range(copies)}), how="cross").with_columns(changes)
    ids = rows.select("organization", "project", "conversation_id").unique()
    keys = ids.with_columns(conversation_key=pl.Series([conversation_key(*row) for row in ids.iter_rows()]))
    return rows.drop("conversation_key").join(keys, on=ids.columns)


def build_lake(location: str, spans: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        seed = seed_rows(Path(folder))
    lake, copies = Lake(location, create=True), -(-spans // seed[SPANS].height)

    def append(table, rows, tx):
        tx.append(table, rows)

    lake.transact(partial(append, PATTERNS, seed.pop(PATTERNS)))
    for table, rows in seed.items():
        parts = rows.group_by(pl.col(table.time).dt.date()) if table.daily else [((), rows)]
        for _, part in parts:
            lake.transact(partial(append, table, copied(part, copies)))
    lake.publish()


def median_ms(action, repeats: int) -> tuple[float, float]:
    """Wall and CPU time, after one run that warms the caches."""
    action()
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        action()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return statistics.median(walls) * 1000, statistics.median(cpus) * 1000


def measure(location: str, repeats: int) -> None:
    reader = tracelake.open(location)
    snapshot = reader.snapshot
    client = TestClient(create_app(Settings(lake=location, token="t")), headers={"Authorization": "Bearer t"})
    connection = duckdb.connect()
    values = {"june": JUNE, "july": JULY, "files": [snapshot.locate(SPANS, f) for f in snapshot.files(SPANS)]}

    def by_hand() -> list[float]:
        return [row[2] for row in connection.execute(BY_HAND, values).fetchall()]

    def post(request: dict) -> list[float]:
        rows = client.post("/v1/metrics", json=request).raise_for_status().json()["data"]
        return [row["metrics"][0]["value"] for row in rows]

    def get(path: str, **query: object) -> dict:
        return client.get(path, params=query).raise_for_status().json()

    def count_by(view: str, field: str) -> list[float]:
        return post(
            {"view": view, "metrics": [{"aggregation": "count"}], "dimensions": [{"field": field}], **WINDOW}
        )

    assert post(EXAMPLE) == by_hand() != []
    observations = partial(get, "/v1/events", event_name="introspection.observation")
    first = observations()
    conversation, pattern = (
        first["records"][-1]["conversation_id"],
        first["records"][-1]["payload"]["pattern_id"],
    )
    reads = {
        "p95 latency by model, hand-written DuckDB": by_hand,
        "p95 latency by model, `POST /v1/metrics`": partial(post, EXAMPLE),
        "Observations by lens": partial(count_by, "observations", "lens"),
        "Conversations by pattern": partial(count_by, "patterns", "name"),
        "First page of 100 observations": observations,
        "Next page": partial(observations, next=first["next"]),
        "A page of one pattern's observations": partial(observations, pattern_id=pattern),
        "A page of feedback": partial(get, "/v1/events", event_name="introspection.feedback"),
        "A page of conversations": partial(get, "/v1/conversations"),
        "One conversation's items": partial(get, f"/v1/conversations/{conversation}/items"),
        "One conversation's replay": lambda: reader.conversation(conversation).turns,
    }
    sizes = (f"{snapshot.count(table):,} {table.name}" for table in (SPANS, CONVERSATIONS, OBSERVATIONS))
    print(f"{', '.join(sizes)}; warm medians of {repeats}\n\n| Read | Wall ms | CPU ms |\n|---|--:|--:|")
    for name, action in reads.items():
        print("| {} | {:.0f} | {:.0f} |".format(name, *median_ms(action, repeats)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--lake", type=Path, help="Where to keep the lake. One that exists is used as it is.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        location = options.lake or Path(folder) / "lake"
        if not location.exists():
            build_lake(str(location), options.spans)
        measure(str(location), options.repeats)


if __name__ == "__main__":
    main()
