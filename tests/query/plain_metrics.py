"""The metrics contract in plain Python over `pl.read_delta`. It shares no code with the product."""

import json
import math
import operator
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import cmp_to_key
from zoneinfo import ZoneInfo

COMPARE = {"eq": operator.eq, "neq": operator.ne, "gt": operator.gt, "gte": operator.ge}
COMPARE |= {"lt": operator.lt, "lte": operator.le}
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
INHERITED = ("runtime_group", "recipe_git_commit_sha", "environment", "experiment")


def read_views(pipeline):
    def rows(table, time):
        return [
            row
            | {"at": row[time]}
            | {f"metadata.{k}": v for k, v in json.loads(row.get("metadata") or "{}").items()}
            for row in pipeline.table(table).to_dicts()
        ]

    conversations = {row["conversation_key"]: row for row in rows("conversations", "started_at")}

    def inheriting(table, time):
        return [
            row
            | {
                name: value
                for name, value in conversations[row["conversation_key"]].items()
                if row.get(name) is None and (name in INHERITED or name.startswith("metadata."))
            }
            for row in rows(table, time)
        ]

    patterns = {row["pattern_id"]: row for row in rows("patterns", "updated_at")}
    pattern_of = {
        r["observation_id"]: patterns[r["pattern_id"]] for r in rows("pattern_assignments", "observed_at")
    }
    observations = rows("observations", "observed_at")
    for row in observations:
        pattern = pattern_of.get(row["observation_id"], {})
        row |= {"pattern_id": pattern.get("pattern_id"), "pattern_name": pattern.get("name")}
    judgements = inheriting("judgements", "timestamp")
    families = {
        "observation": observations,
        "pattern": patterns.values(),
        "pattern.assignment": inheriting("assignment_history", "assigned_at"),
        "observation_clustering.run": rows("clustering_runs", "ran_at"),
        "feedback": inheriting("feedback", "timestamp"),
        "judgement": judgements,
    }
    return {
        "spans": [row | {"has_error": row["status"] == "Error"} for row in rows("spans", "start_time")],
        "conversations": list(conversations.values()),
        "observations": observations,
        "patterns": [
            o | {"status": patterns[o["pattern_id"]]["status"]} for o in observations if o["pattern_id"]
        ],
        "judgements": [
            row | {"passed": {"pass": True, "fail": False}.get(row["result"])} for row in judgements
        ],
        "events": [
            row | {"event_name": f"introspection.{name}"} for name, of in families.items() for row in of
        ],
    }


def text(value):
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def value_of(row, field):
    value = row.get(field)
    return (text(value) or None) if field.startswith("metadata.") else value


def number(value):
    try:
        return float(value)
    except TypeError, ValueError:
        return None


def passes(row, field, operator, value=None):
    have = value_of(row, field)

    def compares(how, wanted):
        if wanted == "":
            return have is None
        mine = number(have) if field.startswith("metadata.") and not isinstance(wanted, str) else have
        return mine is not None and COMPARE[how](mine, wanted)

    if operator == "exists":
        return have is not None
    if operator == "contains":
        return have is not None and text(value).lower() in text(have).lower()
    if operator in ("eq", "neq", "in", "nin"):
        found = any(compares("eq", item) for item in (value if isinstance(value, list) else [value]))
        return found == (operator in ("eq", "in"))
    return compares(operator, value)


def aggregate(view, rows, aggregation, measure=None):
    if aggregation == "count" and view != "patterns":
        return len(rows)
    if measure in (None, "conversation_id"):
        return len(
            {(r["organization"], r["project"], r["conversation_id"]) for r in rows if "conversation_id" in r}
        )
    if aggregation == "count_distinct":
        return len({value_of(row, measure) for row in rows} - {None})
    values = sorted(Fraction(str(n)) for row in rows if (n := number(value_of(row, measure))) is not None)
    if not values:
        return None
    if aggregation.startswith("p"):
        place = (len(values) - 1) * Fraction(int(aggregation[1:]), 100)
        below, above = values[math.floor(place)], values[math.ceil(place)]
        return float(below + (above - below) * (place % 1))
    return float(
        {"sum": sum(values), "avg": sum(values) / len(values), "min": values[0], "max": values[-1]}[
            aggregation
        ]
    )


def bucket_of(moment, request, start, end):
    shape = request.get("time_dimension")
    if shape is None:
        return None
    if "bins" in shape:
        step = timedelta(seconds=math.ceil((end - start).total_seconds() / shape["bins"]))
        return start + (moment - start) // step * step
    zone, width = ZoneInfo(request["config"].get("time_zone", "UTC")), shape["granularity"]
    local = moment.astimezone(zone)
    midnight = local.replace(hour=0, minute=0, second=0, microsecond=0)
    if width == "1mo":
        return midnight.replace(day=1)
    if width == "1w":
        return midnight - timedelta(days=local.weekday())
    epoch, step = datetime(1970, 1, 1, tzinfo=zone), timedelta(seconds=int(width[:-1]) * SECONDS[width[-1]])
    return epoch + (local - epoch) // step * step


def answer(views, request, scope):
    """Rows of (epoch ms, dimension texts, metric values), and whether a limit cut them."""
    start, end = (datetime.fromisoformat(request[side]) for side in ("from_timestamp", "to_timestamp"))
    fields = [dimension["field"] for dimension in request["dimensions"]]
    groups, series = defaultdict(list), defaultdict(list)
    if not fields and "time_dimension" not in request:
        groups[None, ()] = []
    for row in views[request["view"]]:
        in_scope = all(row[level] == value for level, value in scope.items())
        if in_scope and start <= row["at"] < end and all(passes(row, **f) for f in request["filters"]):
            key = tuple(value_of(row, field) for field in fields)
            bucket = bucket_of(row["at"], request, start, end)
            groups[bucket and round(bucket.astimezone(UTC).timestamp() * 1000), key].append(row)
            series[key].append(row)

    def measured(rows):
        return [aggregate(request["view"], rows, **metric) for metric in request["metrics"]]

    results = [(bucket, key, measured(rows)) for (bucket, key), rows in groups.items()]
    for rule in request["having"]:
        values = ((result, result[2][rule["metric_index"]]) for result in results)
        results = [
            r for r, value in values if value is not None and COMPARE[rule["operator"]](value, rule["value"])
        ]

    largest_first = {"type": "metric", "metric_index": 0, "direction": "desc"}
    ties = [{"type": "time"}, *({"type": "dimension", "field": field} for field in fields)]
    cut = False
    if limit := request["config"].get("series_limit"):
        by = next((order for order in request["order_by"] if order["type"] == "metric"), largest_first)
        ranked = ordered(
            [(None, key, measured(series[key])) for key in {r[1] for r in results}], [by, *ties], fields
        )
        cut = len(ranked) > limit
        results = [result for result in results if result[1] in [top[1] for top in ranked[:limit]]]
    default = [] if "time_dimension" in request else [largest_first]
    results = ordered(results, [*(request["order_by"] or default), *ties], fields)
    shown = [(bucket, [text(value) for value in key], values) for bucket, key, values in results]
    return shown[: request["config"]["row_limit"]], cut or len(shown) > request["config"]["row_limit"]


def ordered(results, orders, fields):
    def compare(left, right):
        for order in orders:
            sign = -1 if order.get("direction") == "desc" else 1
            if order["type"] == "metric":
                a, b = left[2][order["metric_index"]], right[2][order["metric_index"]]
                if (a is None) != (b is None):
                    return 1 if a is None else -1
            elif order["type"] == "dimension":
                a, b = left[1][fields.index(order["field"])], right[1][fields.index(order["field"])]
                if (a is None) != (b is None):
                    return -sign if a is None else sign
            else:
                a, b = left[0], right[0]
            if a != b:
                return sign if a > b else -sign
        return 0

    return sorted(results, key=cmp_to_key(compare))
