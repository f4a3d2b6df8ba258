"""How long reads take on a large lake: python -m benchmarks.reads --spans 10000000"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
from starlette.testclient import TestClient

import tracelake
from benchmarks.lakes import JULY, large_lake
from benchmarks.workload import JUNE
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS
from tracelake.lake.tables.landed import SPANS
from tracelake.settings import Settings
from tracelake.web.app import create_app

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
    conversation = first["records"][-1]["conversation_id"]
    pattern = reader.patterns()["pattern_id"][0]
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
    parser.add_argument("--keep", type=Path, help="A folder that keeps the lake between runs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(str(large_lake(options.keep or Path(folder), options.spans)), options.repeats)


if __name__ == "__main__":
    main()
