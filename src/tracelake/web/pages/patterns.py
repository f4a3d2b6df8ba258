"""The patterns, as ranked lists and as maps."""

from functools import lru_cache
from typing import Annotated, Literal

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
from tracelake.web.pages.timeline import metrics_request
from tracelake.web.pages.wording import LENSES

router = APIRouter()

PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]

_FOR_EACH_LENS, _PAGE_SIZE, _MOST_MAPS = 6, 100, 10
_MAP_SCOPE = ("organization", "project", "lens", "runtime_group")

# A published snapshot never changes, and people come back to a list between its rows.
_remembered_list = lru_cache(maxsize=16)(list_patterns)


def read_patterns(selection: Selection, lens: str | None = None, everything: bool = False) -> PatternList:
    return _remembered_list(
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
            (
                scope.row(0, named=True),
                draw_map(scope),
                metrics_request(
                    selection,
                    "patterns",
                    "count",
                    by=("pattern_id", "name"),
                    where={name: scope[name][0] or "" for name in _MAP_SCOPE},
                )
                | {"config": {"row_limit": 10_000}},
            )
            for scope in scopes[:_MOST_MAPS]
        ]
        return render("pattern_maps.html", 200, **context, maps=maps, more=len(scopes) - len(maps))
    size = _PAGE_SIZE if lens or q else _FOR_EACH_LENS
    sections = [
        (name, ranked.height, ranked.slice((page - 1) * size, size).to_dicts())
        for name in LENSES
        if (ranked := rows.filter(lens=name)).height
    ]
    return render("patterns.html", 200, **context, sections=sections, page=page, size=size)
