"""The patterns, as ranked lists and as maps."""

from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from tracelake.observe.findings import Lens
from tracelake.query.pattern_places import with_places
from tracelake.query.trends import PatternList, list_patterns
from tracelake.query.trends.states import RISING
from tracelake.web.pages.pattern_map import draw_map
from tracelake.web.pages.rendering import render
from tracelake.web.pages.selection import Selected, Selection
from tracelake.web.pages.timeline import ALL_ROWS, Timeline, metrics_request
from tracelake.web.pages.wording import LENSES

router = APIRouter()

PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]

_FOR_EACH_LENS, _PAGE_SIZE, _MOST_MAPS = 6, 100, 10
_MAP_SCOPE = ("organization", "project", "lens", "runtime_group")


def read_patterns(selection: Selection, lens: str | None = None, everything: bool = False) -> PatternList:
    return list_patterns(
        selection.snapshot,
        selection.scope,
        selection.window,
        lens=lens,
        everything=everything,
        **selection.filters,
    )


@router.get("/patterns")
def patterns(
    selection: Selected,
    lens: Lens | None = None,
    view: Literal["list", "map"] = "list",
    show: Literal["active", "rising", "all"] = "active",
    q: str = "",
    page: PageNumber = 1,
) -> HTMLResponse:
    found = read_patterns(selection, lens, everything=show == "all")
    words = (
        pl.col("name").str.to_lowercase().str.contains(word, literal=True) for word in q.lower().split()[:20]
    )
    rows = found.patterns.filter(pl.col("state").is_in(RISING) | (show != "rising"), *words)
    context = {"selection": selection, "lens": lens, "view": view, "show": show, "q": q, "notes": found.notes}
    if view == "map":
        scopes = with_places(selection.snapshot, rows).partition_by(_MAP_SCOPE)
        scopes.sort(key=len, reverse=True)
        maps = [
            (place, draw_map(scope), _request(selection, place, *_MAP_SCOPE))
            for scope in scopes[:_MOST_MAPS]
            for place in scope.head(1).to_dicts()
        ]
        return render("pattern_maps.html", 200, **context, maps=maps, more=len(scopes) - len(maps))
    size = _PAGE_SIZE if lens or q else _FOR_EACH_LENS
    buckets = Timeline.of(selection).buckets
    sections = [
        (
            name,
            ranked.height,
            ranked.slice((page - 1) * size, size).to_dicts(),
            _request(selection, {"lens": name}, "lens") | buckets,
        )
        for name in LENSES
        if (ranked := rows.filter(lens=name)).height
    ]
    return render("patterns.html", 200, **context, sections=sections, page=page, size=size)


def _request(selection: Selection, place: dict[str, Any], *levels: str) -> dict[str, Any]:
    where = {level: place[level] or "" for level in levels}
    request = metrics_request(selection, "patterns", "count", by=("pattern_id", "name"), where=where)
    return request | ALL_ROWS
