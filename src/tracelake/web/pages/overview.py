"""The first page: what is rising, how conversations went, and how far the analysis can be trusted."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from tracelake.lake import Lake
from tracelake.lake.jobs import JobRecord
from tracelake.query.status import Backlog, lake_status, open_alerts, waiting_segments
from tracelake.query.trends.states import RISING
from tracelake.settings import FeedSettings
from tracelake.web.access import OpenedLake
from tracelake.web.pages.panels import Panels
from tracelake.web.pages.patterns import read_patterns
from tracelake.web.pages.rendering import render
from tracelake.web.pages.selection import Selected, Selection

router = APIRouter()


@dataclass(frozen=True)
class Health:
    backlog: list[Backlog]
    spikes: list[str]
    problems: list[str] = field(default_factory=list)
    jobs: dict[str, JobRecord] = field(default_factory=dict)


@router.get("/")
def overview(request: Request, selection: Selected, lake: OpenedLake) -> HTMLResponse:
    with ThreadPoolExecutor(1) as pool:
        # The patterns take as long as all the rest, and neither keeps two cores busy.
        ranking = pool.submit(read_patterns, selection)
        panels = Panels(selection)
        charts = panels.all() if panels.conversations else []
        health = _health(lake, request.app.state.settings.feed, selection)
    found = ranking.result()
    rising = pl.col("state").is_in(RISING)
    return render(
        "overview.html",
        selection=selection,
        health=health,
        conversations=panels.conversations,
        analysed=panels.analysed,
        panels=charts,
        rising=found.patterns.filter(rising).to_dicts(),
        problems=found.patterns.filter(~rising, "problem").head(5).to_dicts(),
        requests=found.patterns.filter(lens="user_intent")
        .top_k(5, by="conversations")
        .sort("conversations", descending=True)
        .to_dicts(),
        notes=found.notes if found.patterns.is_empty() else [],
    )


def _health(lake: Lake, feed: FeedSettings, selection: Selection) -> Health:
    now, snapshot, scope = datetime.now(UTC), selection.snapshot, selection.scope
    if selection.granted.limits:
        # Files, rejects, queues and jobs belong to the whole lake, and may tell of other projects.
        return Health(waiting_segments(snapshot, now, scope), open_alerts(snapshot, scope))
    status = lake_status(lake, feed, now, scope)
    return Health(status.backlog, status.spikes, status.problems, status.jobs)
