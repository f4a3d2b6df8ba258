"""A metrics request as one SQL statement. Its columns are `bucket`, `d0`..., `m0`... and `series_cut`."""

from tracelake.query.conditions import COMPARISONS, field_sql, filter_sql
from tracelake.query.database import Parameters, all_of, window_sql
from tracelake.query.fields import VIEWS, Fields, View, find_field
from tracelake.query.metrics.request import Metric, MetricsRequest, Order


def filters_sql(request: MetricsRequest, fields: Fields, parameters: Parameters) -> list[str]:
    """The request's filters on any of `fields`."""
    return [
        filter_sql(item.field, field, item.operator, item.values, parameters)
        for item in request.filters
        if (field := find_field(fields, item.field))
    ]


def metrics_sql(request: MetricsRequest, parameters: Parameters) -> str:
    """It gives one row more than the limit where there is one, which shows that the answer is cut."""
    view = VIEWS[request.view]
    dimensions = {f"d{i}": _column(view, item.field, parameters) for i, item in enumerate(request.dimensions)}
    keys = ({"bucket": buckets.sql(parameters)} if (buckets := request.buckets) else {}) | dimensions
    metrics = [
        f"({_aggregate(view, item, parameters)})::DOUBLE AS m{i}" for i, item in enumerate(request.metrics)
    ]
    conditions = window_sql("timestamp", request.window, parameters)
    conditions += filters_sql(request, view.fields, parameters)
    rows = f"""(
        SELECT {", ".join(["*", *(f"{sql} AS {name}" for name, sql in keys.items())])}
        FROM view_{request.view} WHERE {all_of(conditions)})"""
    having = all_of(
        [f"m{h.metric_index} {COMPARISONS[h.operator]} {parameters.bind(h.value)}" for h in request.having]
    )
    selected = ", ".join([*keys, *metrics])
    if request.config.series_limit:
        groups = _top_series(request, selected, rows, ", ".join(dimensions), having)
    else:
        grouped = f"SELECT {selected} FROM {rows} GROUP BY {', '.join(keys) or '()'}"
        groups = f"SELECT *, false AS series_cut FROM ({grouped}) WHERE {having}"
    order = [*(_order_sql(request, item) for item in request.order), *(f"{key} NULLS FIRST" for key in keys)]
    return f"{groups} {'ORDER BY' if order else ''} {', '.join(order)} LIMIT {request.config.row_limit + 1}"


def _top_series(request: MetricsRequest, selected: str, rows: str, series: str, having: str) -> str:
    """Series rank by a metric over the whole window: the one that the answer is ordered by, or the first."""
    by_metric = (item for item in request.order_by if item.type == "metric")
    rank = next(by_metric, Order(type="metric", metric_index=0, direction="desc"))
    ties = ", ".join(f"{name} NULLS FIRST" for name in series.split(", "))
    return f"""
        SELECT *, max(place) OVER () > {request.config.series_limit} AS series_cut FROM (
            SELECT *, dense_rank() OVER (ORDER BY standing {rank.direction} NULLS LAST, {ties}) AS place
            FROM (
                SELECT *, max(m{rank.metric_index}) FILTER (whole) OVER (PARTITION BY {series}) AS standing
                FROM (
                    SELECT {selected}, grouping(bucket) = 1 AS whole FROM {rows}
                    GROUP BY GROUPING SETS ((bucket, {series}), ({series}))
                ) QUALIFY NOT whole AND {having}
            )
        ) QUALIFY place <= {request.config.series_limit}"""


def _column(view: View, name: str, parameters: Parameters) -> str:
    field = find_field(view.fields, name)
    assert field, "parse_request checks the names"
    return field_sql(name, field, parameters)


def _aggregate(view: View, metric: Metric, parameters: Parameters) -> str:
    if metric.measure is None:
        return f"count({view.counts})"
    value = _column(view, metric.measure, parameters)
    kind = field.kind if (field := view.fields.get(metric.measure)) else "any"
    if metric.aggregation == "count_distinct":
        # Two projects may use one conversation id.
        return f"count(DISTINCT {'conversation_key' if metric.measure == 'conversation_id' else value})"
    value = {"any": f"as_number({value})", "boolean": f"{value}::INTEGER"}.get(kind, value)
    if metric.aggregation.startswith("p"):
        return f"quantile_cont({value}, 0.{metric.aggregation[1:]})"
    if metric.aggregation in ("min", "max"):
        return f"{metric.aggregation}({value})"
    # Summed as decimals: a sum of floats depends on their order, and an answer must repeat.
    total = f"sum({value}::DECIMAL(38, 12))" if kind in ("number", "any") else f"sum({value})"
    return total if metric.aggregation == "sum" else f"{total}::DOUBLE / nullif(count({value}), 0)"


def _order_sql(request: MetricsRequest, order: Order) -> str:
    if order.type == "time":
        return f"bucket {order.direction}"
    if order.type == "metric":
        return f"m{order.metric_index} {order.direction} NULLS LAST"
    index = [dimension.field for dimension in request.dimensions].index(order.field or "")
    # A missing value shows as "", and sorts as that does.
    return f"d{index} {order.direction} NULLS {'FIRST' if order.direction == 'asc' else 'LAST'}"
