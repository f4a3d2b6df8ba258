"""Random valid requests against a plain calculation."""

import os
import random
from datetime import timedelta

import pytest

import tracelake
from tests.query import plain_metrics
from tests.query.world import BANK, SHOP, build_world
from tests.support import START

REQUESTS_PER_VIEW = int(os.environ.get("METRICS_REQUESTS", 50))
SHARED = ["project", "conversation_id", "runtime_group", "recipe_git_commit_sha", "environment", "experiment"]
SHARED += ["metadata.plan", "metadata.seats", "metadata.absent"]
TEXTS_AND_NUMBERS = {
    "spans": (
        ["type", "gen_ai.response.model", "gen_ai.tool.name", "user_id"],
        ["duration_ns", "gen_ai.usage.input_tokens", "gen_ai.request.temperature", "has_error"],
    ),
    "conversations": (["resolution", "sentiment"], ["duration_ms", "span_count", "output_tokens"]),
    "observations": (["lens", "severity", "label", "pattern_id", "pattern_name"], ["confidence", "segment"]),
    "patterns": (["lens", "pattern_id", "pattern_name", "status"], ["confidence"]),
    "judgements": (["judge_id", "result"], ["passed"]),
    "events": (["event_name", "name", "lens", "result", "pattern_id"], ["value", "confidence"]),
}
AGGREGATIONS = ["sum", "avg", "min", "max", "p50", "p75", "p90", "p95", "p99"]
WIDTHS = ["10s", "30s", "1m", "5m", "15m", "30m", "1h", "2h", "3h", "6h", "12h", "1d", "2d", "1w", "1mo"]


def random_request(chance, view, rows):
    pick = chance.choice
    texts, numbers = TEXTS_AND_NUMBERS[view]
    fields = SHARED + texts + numbers

    def metric():
        distinct = {"aggregation": "count_distinct", "measure": pick(fields)}
        numeric = {"aggregation": pick(AGGREGATIONS), "measure": pick([*numbers, *numbers, "metadata.seats"])}
        return pick([{"aggregation": "count"}, distinct, numeric, numeric])

    def condition():
        field = pick(fields)
        seen = sorted({plain_metrics.value_of(row, field) for row in rows} - {None}) or ["none"]
        seen += [2.5, 7] if field == "metadata.seats" else []
        operator = pick([*plain_metrics.COMPARE, "in", "nin", "exists", "contains"])
        value = {
            "exists": None,
            "contains": plain_metrics.text(pick(seen)).upper()[1:4],
            "in": chance.choices([*seen, ""], k=3),
            "nin": chance.choices([*seen, ""], k=pick([0, 2])),
        }.get(operator, pick(seen))
        return {"field": field, "operator": operator, "value": value}

    start = START + timedelta(seconds=pick([-3_000_000, -43_200, 0, 1, 86_400]))
    request = {
        "view": view,
        "metrics": [metric() for _ in range(pick([1, 2, 6]))],
        "from_timestamp": start.isoformat(),
        "to_timestamp": (START + timedelta(days=pick([2, 5, 9.25, 40]))).isoformat(),
        "dimensions": [{"field": field} for field in chance.sample(fields, pick([0, 1, 1, 2, 4]))],
        "filters": [condition() for _ in range(pick([0, 1, 1, 2]))],
        "config": {
            "row_limit": pick([3, 100, 10_000]),
            "time_zone": pick(["UTC", "Asia/Kathmandu", "America/Denver"]),
        },
    }
    orders = [{"type": "dimension", **dimension} for dimension in request["dimensions"]]
    if shape := pick([None, {"bins": chance.randint(1, 500)}, {"granularity": pick(WIDTHS)}]):
        request["time_dimension"] = shape
        orders.append({"type": "time"})
        if request["dimensions"] and chance.random() < 0.5:
            request["config"]["series_limit"] = pick([1, 2, 100])
    # Means and percentiles that are equal on paper may differ in a float's last place, so they do not rank.
    request["metrics"][0] = next(
        (m for m in request["metrics"] if m["aggregation"][0] not in "ap"), {"aggregation": "count"}
    )
    exact = [index for index, m in enumerate(request["metrics"]) if m["aggregation"][0] not in "ap"]
    orders += [{"type": "metric", "metric_index": index} for index in exact]
    chosen = chance.sample(orders, min(len(orders), pick([0, 1, 3])))
    request["order_by"] = [order | pick([{}, {"direction": "desc"}]) for order in chosen]
    request["having"] = [
        {
            "metric_index": pick(exact),
            "operator": pick(list(plain_metrics.COMPARE)),
            "value": pick([0, 1, 2, 4.5]),
        }
        for _ in range(pick([0, 0, 1]))
    ]
    return request


def check_random_requests(pipeline, view, count):
    views, chance, rows_seen = plain_metrics.read_views(pipeline), random.Random(view), 0
    readers = [(scope, tracelake.open(pipeline.settings["lake"], **scope)) for scope in ({}, {}, SHOP, BANK)]
    for _ in range(count):
        request, (scope, reader) = random_request(chance, view, views[view]), chance.choice(readers)
        expected, truncated = plain_metrics.answer(views, request, scope)
        response = reader.metrics(request).to_dict()
        found = [
            (
                row["timestamp"],
                [dimension["value"] for dimension in row["dimensions"]],
                [None if cell.get("no_data") else pytest.approx(cell["value"]) for cell in row["metrics"]],
            )
            for row in response["data"]
        ]
        assert (found, response["meta"]["truncated"]) == (expected, truncated), request
        rows_seen += len(found)
    assert rows_seen > count


@pytest.mark.parametrize("view", TEXTS_AND_NUMBERS)
def test_random_requests_agree_with_a_plain_calculation(world, view):
    check_random_requests(world, view, REQUESTS_PER_VIEW)


def test_a_lake_on_s3_gives_the_same_answers(world, tmp_path, s3):
    remote = build_world(tmp_path, lake=s3)
    for view in TEXTS_AND_NUMBERS:
        check_random_requests(remote, view, REQUESTS_PER_VIEW // 5)
    here, there = tracelake.open(world.lake, **SHOP), tracelake.open(s3, **SHOP)
    for family, column in (("observation", "pattern_id"), ("feedback", "runtime_group"), ("pattern", "name")):
        assert sorted(map(str, there.events(family)[column])) == sorted(map(str, here.events(family)[column]))
        assert there.events(family, limit=7).equals(there.events(family).head(7))
    assert (
        there.conversation("shop-3")
        .turns.drop("span_id")
        .equals(here.conversation("shop-3").turns.drop("span_id"))
    )
    count = "SELECT count(*), count(DISTINCT project) FROM spans"
    assert there.duckdb().sql(count).fetchall() == here.duckdb().sql(count).fetchall()
