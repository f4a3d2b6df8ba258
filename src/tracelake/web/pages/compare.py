"""Two commits side by side, or two values of another dimension."""

import shlex
from functools import partial
from typing import Literal

import polars as pl
from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from tracelake.errors import TracelakeError
from tracelake.query.facets import list_versions
from tracelake.query.trends import Comparison, compare
from tracelake.query.trends.census import PROJECT
from tracelake.web.pages.rendering import render
from tracelake.web.pages.selection import Selected, Selection

router = APIRouter()

Dimension = Literal["recipe_git_commit_sha", "model", "experiment", "runtime_group", "environment"]

_MOST_CHOICES = 500


@router.get("/compare")
def compare_versions(
    selection: Selected, by: Dimension = "recipe_git_commit_sha", a: str = "", b: str = ""
) -> HTMLResponse:
    snapshot, scope, window = selection.snapshot, selection.scope, selection.window
    versions = list_versions(snapshot, scope, window, by, selection.filters)
    if not (a or b):
        a, b = _default_pair(versions, by)
    comparisons, refusal = [], None
    if a and b:
        try:
            comparisons = compare(snapshot, scope, a, b, window, by=by, **selection.filters)
        except TracelakeError as error:
            # Shown under the form, where another pair can be chosen.
            refusal = str(error)
    choices = versions.group_by("version", maintain_order=True).agg(pl.sum("conversations"))
    return render(
        "compare.html",
        400 if refusal else 200,
        selection=selection,
        by=by,
        pair=(comparisons[0].a, comparisons[0].b) if comparisons else (a, b),
        choices=dict(choices.head(_MOST_CHOICES).iter_rows()),
        comparisons=comparisons,
        refusal=refusal,
        command=partial(_command, selection),
    )


def _command(selection: Selection, found: Comparison) -> str:
    """Its tests have no metrics request, so this is the way to repeat them."""
    start, end = (at.isoformat() if at else None for at in (selection.window.start, selection.window.end))
    options: dict[str, str | None] = {
        "by": found.by,
        "organization": found.organization,
        "project": found.project,
    }
    options |= {"environment": found.environment, **selection.filters, "start": start, "end": end}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    return shlex.join(["tracelake", "compare", *flags, "--", found.a, found.b])


def _default_pair(versions: pl.DataFrame, by: str) -> tuple[str, str]:
    """The latest two commits, or the commonest two of anything else, where most of the traffic is."""
    if by != "recipe_git_commit_sha":
        versions = versions.sort("conversations", "version", descending=True)
    place = PROJECT if by == "environment" else (*PROJECT, "environment")
    places = [rows for rows in versions.partition_by(place) if rows.height > 1]
    if not places:
        return "", ""
    busiest = max(places, key=lambda rows: int(rows["conversations"].sum()))
    return busiest["version"][1], busiest["version"][0]
