"""Runs a metrics request, and gives its answer as a frame or in the protocol's shape."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from tracelake.lake import Snapshot
from tracelake.lake.table import INT, TIME
from tracelake.query.conditions import as_text
from tracelake.query.coverage import Coverage, measure_coverage
from tracelake.query.database import Parameters, run_sql
from tracelake.query.fields import SHARED_FIELDS
from tracelake.query.metrics.request import Metric, MetricsRequest
from tracelake.query.metrics.statement import filters_sql, metrics_sql
from tracelake.query.scope import Scope

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class MetricsAnswer:
    request: MetricsRequest
    frame: pl.DataFrame
    """`timestamp` if there are buckets, each dimension, then each metric: `count`, `p95_duration_ns`..."""
    truncated: bool
    as_of: int
    coverage: Coverage | None
    """For the observations and patterns views."""

    def to_dict(self) -> dict[str, Any]:
        """The response of `POST /v1/metrics`."""
        request, buckets = self.request, self.request.buckets
        start, end = (bound.isoformat().replace("+00:00", "Z") for bound in request.bounds)
        meta = {
            "view": request.view,
            "window": {"start": start, "end": end},
            "row_count": self.frame.height,
            "row_limit": request.config.row_limit,
            "interval": buckets and buckets.interval,
            "step_seconds": buckets and buckets.step_seconds,
            "approximate": False,
            "truncated": self.truncated,
            "order_by": [order.model_dump(exclude_none=True) for order in request.order],
            "time_zone": request.config.time_zone,
            "as_of": self.as_of,
            **(asdict(self.coverage) if self.coverage else {}),
        }
        return {"data": [self._row(list(row)) for row in self.frame.iter_rows()], "meta": meta}

    def _row(self, cells: list[Any]) -> dict[str, Any]:
        start = cells.pop(0) if self.request.time_dimension else None
        dimensions = zip(self.request.dimensions, cells, strict=False)
        metrics = zip(self.request.metrics, cells[len(self.request.dimensions) :], strict=True)
        return {
            "timestamp": start and (start - _EPOCH) // timedelta(milliseconds=1),
            "dimensions": [
                {"field": d.field, "value": "" if v is None else as_text(v)} for d, v in dimensions
            ],
            "metrics": [_cell(index, metric, value) for index, (metric, value) in enumerate(metrics)],
        }


def query_metrics(snapshot: Snapshot, scope: Scope, request: MetricsRequest) -> MetricsAnswer:
    """`request` comes from `parse_request`, and `snapshot` from `lake.published(request.config.as_of)`."""
    parameters = Parameters()
    rows = run_sql(snapshot, scope, request.window, metrics_sql(request, parameters), parameters)
    truncated = rows.height > request.config.row_limit or rows["series_cut"].any()
    coverage = None
    if request.view in ("observations", "patterns"):
        shared = Parameters()
        conditions = filters_sql(request, SHARED_FIELDS, shared)
        coverage = measure_coverage(snapshot, scope, request.window, conditions, shared)
    frame = _named(request, rows.head(request.config.row_limit))
    return MetricsAnswer(request, frame, truncated, snapshot.number, coverage)


def _named(request: MetricsRequest, rows: pl.DataFrame) -> pl.DataFrame:
    columns = {}
    if buckets := request.buckets:
        starts = pl.Series([buckets.start_of(bucket) for bucket in rows["bucket"]], dtype=TIME)
        columns["timestamp"] = starts.dt.convert_time_zone(getattr(request.zone, "key", "UTC"))
    columns |= {dimension.field: rows[f"d{index}"] for index, dimension in enumerate(request.dimensions)}
    for index, metric in enumerate(request.metrics):
        name = "_".join(filter(None, [metric.aggregation, metric.measure]))
        values = rows[f"m{index}"]
        counted = metric.aggregation.startswith("count")
        columns[f"{name}_{index}" if name in columns else name] = values.cast(INT) if counted else values
    return pl.DataFrame(columns)


def _cell(index: int, metric: Metric, value: float | None) -> dict[str, Any]:
    cell = {"metric_index": index, "measure": metric.measure, "aggregation": metric.aggregation}
    if value is None:
        # The protocol has no null, so an aggregate of no values is a 0 that says so.
        return {**cell, "value": 0, "no_data": True}
    return {**cell, "value": int(value) if value % 1 == 0 and abs(value) < 2**53 else value}
