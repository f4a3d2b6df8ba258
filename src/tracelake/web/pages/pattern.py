"""One pattern: its trend, the commit that it came with, and the observations behind it."""

from dataclasses import replace
from typing import Any

import polars as pl
from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from tracelake.query.trends import PatternDetail, show_pattern
from tracelake.query.trends.detail import MIXED, UNATTRIBUTED
from tracelake.query.trends.states import RISING
from tracelake.web.pages.charts import Chart, Series
from tracelake.web.pages.patterns import PageNumber
from tracelake.web.pages.rendering import render
from tracelake.web.pages.selection import Selected, Selection
from tracelake.web.pages.timeline import Timeline, metrics_request

router = APIRouter()

_PAGE_SIZE, _MOST_VERSIONS = 25, 12


@router.get("/patterns/{pattern_id}")
def pattern(selection: Selected, pattern_id: str, page: PageNumber = 1) -> HTMLResponse:
    detail = show_pattern(
        selection.snapshot,
        selection.scope,
        pattern_id,
        selection.window,
        environment=selection.filters.get("environment"),
        limit=_PAGE_SIZE,
        offset=(page - 1) * _PAGE_SIZE,
    )
    apart = pl.col("version").is_in([MIXED, UNATTRIBUTED])
    versions = detail.versions.filter(~apart)
    commits = versions["version"].to_list()
    earlier = dict(zip(commits[1:], commits, strict=False))
    return render(
        "pattern.html",
        selection=selection,
        detail=detail,
        chart=_trend(selection, detail) if detail.trend.height else None,
        versions=versions.tail(_MOST_VERSIONS).to_dicts(),
        version_count=versions.height,
        apart=detail.versions.filter(apart).to_dicts(),
        versions_request=_request(selection, detail, "recipe_git_commit_sha"),
        earlier=earlier,
        page=page,
        size=_PAGE_SIZE,
    )


def _trend(selection: Selection, detail: PatternDetail) -> Chart:
    trend = detail.trend.rename({"start": "timestamp"})
    timeline = Timeline.between(trend["timestamp"][0], trend["timestamp"][-1], detail.period)
    rows = timeline.align(trend)
    is_alarming = detail.summary and detail.summary["problem"] and detail.summary["state"] in RISING
    return Chart(
        "bars",
        "share",
        timeline.labels,
        [Series("Share", "bad" if is_alarming else "accent", rows["share"].to_list())],
        _request(selection, detail) | timeline.buckets,
        [
            f"{n:,} of {total:,}" if total else ""
            for n, total in rows.select("conversations", "analysed").rows()
        ],
        _deploy(detail, timeline),
    )


def _deploy(detail: PatternDetail, timeline: Timeline) -> tuple[int, str] | None:
    if not detail.since_version:
        return None
    began = detail.versions.filter(version=detail.since_version)["first_seen_at"][0]
    return max(int((timeline.starts <= began).sum()) - 1, 0), detail.since_version


def _request(selection: Selection, detail: PatternDetail, *by: str) -> dict[str, Any]:
    where = {"pattern_id": detail.pattern["pattern_id"]}
    if detail.summary:
        where["environment"] = detail.summary["environment"] or ""
    return metrics_request(replace(selection, filters={}), "patterns", "count", by=by, where=where)
