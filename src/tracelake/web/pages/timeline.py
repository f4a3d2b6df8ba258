"""The periods along a chart's time axis, and metrics requests over them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from tracelake.web.pages import wording
from tracelake.web.pages.selection import Selection

ALL_ROWS = {"config": {"row_limit": 10_000}}

_INTERVALS = {"hour": "1h", "day": "1d", "week": "1w"}
_FEWEST_PERIODS, _MOST_PERIODS = 8, 260


@dataclass(frozen=True)
class Timeline:
    period: str
    starts: pl.Series

    @classmethod
    def between(cls, first: datetime, last: datetime, period: str | None = None) -> Timeline:
        """Periods with no data keep their place. Of a very long history, it keeps the latest years."""
        days = (last - first).days
        period = period or ("hour" if days < 2 else "day" if days < 120 else "week")
        interval, length = _INTERVALS[period], timedelta(**{f"{period}s": 1})
        first = max(min(first, last - length * (_FEWEST_PERIODS - 1)), last - length * _MOST_PERIODS)
        first = pl.Series([first]).dt.truncate(interval)[0]
        return cls(period, pl.datetime_range(first, last, interval, eager=True).alias("timestamp"))

    @classmethod
    def of(cls, selection: Selection) -> Timeline:
        """The part of the window in which there is data."""
        start, end = selection.bounds
        first, last = selection.extent or (start, end)
        last = max(min(last, end - timedelta(microseconds=1)), start)
        return cls.between(min(max(first, start), last), last)

    @property
    def labels(self) -> list[str]:
        return list(map(wording.minute if self.period == "hour" else wording.day, self.starts))

    @property
    def buckets(self) -> dict[str, Any]:
        """The part of a metrics request that asks for these periods."""
        return {"time_dimension": {"granularity": _INTERVALS[self.period]}, **ALL_ROWS}

    def align(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One row a period, from rows that have a `timestamp`."""
        return self.starts.to_frame().join(rows, "timestamp", how="left", maintain_order="left")


def metrics_request(
    selection: Selection,
    view: str,
    *metrics: str,
    by: tuple[str, ...] = (),
    where: dict[str, str] | None = None,
) -> dict[str, Any]:
    """Gives the same answer under any token that may see it. A metric is like `p95 cost_usd`."""
    start, end = selection.bounds
    wanted = selection.scope.limits | selection.filters | (where or {})
    request = {
        "view": view,
        "metrics": [dict(zip(("aggregation", "measure"), name.split(), strict=False)) for name in metrics],
        "dimensions": [{"field": field} for field in by],
        "filters": [{"field": field, "operator": "eq", "value": value} for field, value in wanted.items()],
        "from_timestamp": start.isoformat(),
        "to_timestamp": end.isoformat(),
    }
    return {key: value for key, value in request.items() if value}
