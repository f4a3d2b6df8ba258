"""The overview's figures, each with its chart. All come from metrics requests."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tracelake.query.metrics import parse_request, query_metrics
from tracelake.web.pages import wording
from tracelake.web.pages.charts import Chart, Series
from tracelake.web.pages.selection import Selection
from tracelake.web.pages.timeline import Timeline, metrics_request

_OUTCOMES = {
    "resolution": {"resolved": "good", "blocked": "bad", "abandoned": "warn"},
    "sentiment": {"negative": "bad", "positive": "good"},
}
_TIMINGS: tuple[tuple[str, str, dict[str, str]], ...] = (
    ("Model latency", "spans", {"type": "llm_call"}),
    ("Conversation length", "conversations", {}),
)


@dataclass(frozen=True)
class Key:
    """An entry of a legend."""

    name: str
    tone: str
    figure: str
    link: str | None = None


@dataclass(frozen=True)
class Panel:
    title: str
    figure: str
    caption: str
    keys: list[Key]
    chart: Chart | None
    absent: str = ""
    """Why there is no chart."""


class Panels:
    def __init__(self, selection: Selection) -> None:
        self._selection, self._timeline = selection, Timeline.of(selection)
        by = ("analysis_status", *_OUTCOMES)
        self._counts_request, self._counts = self._over_time("conversations", "count", by=by)
        self._analysed = self._counts.filter(analysis_status="analysed")
        self.conversations = int(self._counts["count"].sum())
        self.analysed = int(self._analysed["count"].sum())

    def all(self) -> list[Panel]:
        return [
            self._traffic(),
            *map(self._outcome, _OUTCOMES),
            self._cost(),
            self._latency(),
            self._failures(),
        ]

    def _traffic(self) -> Panel:
        waiting = self._counts.filter(pl.col("analysis_status") != "analysed")
        series = [
            Series("Analysed", "accent", self._per_period(self._analysed).to_list()),
            Series("Not analysed", "muted", self._per_period(waiting).to_list()),
        ]
        pending = self._selection.to("/conversations", resolution="pending")
        keys = [
            Key("Analysed", "accent", wording.number(self.analysed)),
            Key("Not analysed", "muted", wording.number(self.conversations - self.analysed), pending),
        ]
        chart = Chart("bars", "count", self._timeline.labels, series, self._counts_request)
        return Panel("Conversations", wording.number(self.conversations), "began in this window", keys, chart)

    def _outcome(self, name: str) -> Panel:
        if not self.analysed:
            return _missing(name.capitalize(), "No conversation in this window has been analysed yet.")
        totals = self._per_period(self._analysed)
        series, keys = [], []
        for value, tone in _OUTCOMES[name].items():
            rows = self._analysed.filter(pl.col(name) == value)
            series.append(
                Series(value.capitalize(), tone, (self._per_period(rows) / totals).fill_nan(None).to_list())
            )
            share = wording.percent(int(rows["count"].sum()) / self.analysed)
            keys.append(
                Key(value.capitalize(), tone, share, self._selection.to("/conversations", **{name: value}))
            )
        chart = Chart("bars", "share", self._timeline.labels, series, self._counts_request)
        caption = f"{keys[0].name.lower()}, of those analysed"
        return Panel(name.capitalize(), keys[0].figure, caption, keys, chart)

    def _cost(self) -> Panel:
        request, rows = self._over_time("conversations", "sum cost_usd", "sum total_tokens")
        for title, column, unit in (
            ("Cost", "sum_cost_usd", "usd"),
            ("Tokens", "sum_total_tokens", "tokens"),
        ):
            if rows[column].is_not_null().any():
                series = Series(title, "accent", self._timeline.align(rows)[column].to_list())
                chart = Chart("bars", unit, self._timeline.labels, [series], request)
                caption = "where it is known" if unit == "usd" else "with no price known"
                costliest = self._selection.to("/conversations", sort="cost" if unit == "usd" else "tokens")
                keys = [Key("Costliest conversations", "accent", "", costliest)]
                return Panel(title, wording.amount(float(rows[column].sum()), unit), caption, keys, chart)
        return _missing("Cost", "These traces carry no token counts or costs. Add them to each model call.")

    def _latency(self) -> Panel:
        """Where the traces do not time their model calls, whole conversations stand in."""
        metrics = ("p50 duration_ms", "p95 duration_ms")
        for title, view, where in _TIMINGS:
            median, tail = self._answer(metrics_request(self._selection, view, *metrics, where=where)).row(0)
            if tail:
                request, rows = self._over_time(view, *metrics, where=where)
                aligned = self._timeline.align(rows)
                lines = (("Median", "accent", "p50", median), ("95th percentile", "warn", "p95", tail))
                series = [Series(n, tone, aligned[f"{p}_duration_ms"].to_list()) for n, tone, p, _ in lines]
                keys = [Key(name, tone, wording.duration(value)) for name, tone, _, value in lines]
                chart = Chart("lines", "ms", self._timeline.labels, series, request)
                return Panel(title, keys[0].figure, "median", keys, chart)
        return _missing("Model latency", "These traces carry no timings. Add a latency to each model call.")

    def _failures(self) -> Panel:
        request, rows = self._over_time("conversations", "avg has_errors", "sum has_errors")
        series = Series("With a failed step", "bad", self._timeline.align(rows)["avg_has_errors"].to_list())
        failed = int(rows["sum_has_errors"].sum())
        link = self._selection.to("/conversations", status="Error")
        return Panel(
            "Errors",
            wording.percent(failed / self.conversations),
            "of conversations",
            [Key(series.name, "bad", wording.number(failed), link)],
            Chart("bars", "share", self._timeline.labels, [series], request),
        )

    def _over_time(self, view: str, *metrics: str, **more: Any) -> tuple[dict[str, Any], pl.DataFrame]:
        request = metrics_request(self._selection, view, *metrics, **more) | self._timeline.buckets
        return request, self._answer(request)

    def _answer(self, request: dict[str, Any]) -> pl.DataFrame:
        return query_metrics(self._selection.snapshot, self._selection.scope, parse_request(request)).frame

    def _per_period(self, counts: pl.DataFrame) -> pl.Series:
        return self._timeline.align(counts.group_by("timestamp").agg(pl.sum("count")))["count"].fill_null(0)


def _missing(title: str, why: str) -> Panel:
    return Panel(title, wording.UNKNOWN, "", [], None, why)
