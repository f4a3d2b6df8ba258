"""A scope's patterns on a plane, and a picture of that."""

from base64 import b64encode
from html import escape

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracelake.lake import Lake
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.patterns.scopes import Scope, by_scope

_STEPS = 100
_WIDTH, _HEIGHT, _MARGIN = 900, 520, 60
_SCOPES_SHOWN = 6
_PATTERNS_SHOWN = 200
_LABEL_CHARACTERS = 40


def lay_out(centroids: NDArray[np.float64]) -> list[tuple[float, float]]:
    """Points in the unit square whose distances follow the centroids', the short ones above all."""
    if len(centroids) < 2:
        return [(0.5, 0.5)] * len(centroids)
    centred = centroids - centroids.mean(axis=0)
    points = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    wanted = np.maximum(1 - centroids @ centroids.T, 0.05)
    weights = wanted**-3 * (1 - np.eye(len(points)))
    # Stress majorization, in half steps because all points move at once.
    for _ in range(_STEPS if len(points) <= 500 else 0):
        offsets = points[:, None] - points
        directions = offsets / np.maximum(np.linalg.norm(offsets, axis=2, keepdims=True), 1e-9)
        goals = (weights[..., None] * (points + wanted[..., None] * directions)).sum(axis=1)
        points = (points + goals / weights.sum(axis=1, keepdims=True)) / 2
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    points = 0.5 + points / max(np.ptp(points, axis=0).max(), 1e-9)
    return [(round(x, 3), round(y, 3)) for x, y in points.tolist()]


def map_markdown(lake: Lake) -> str:
    """Markdown with a picture of each of the largest scopes. Patterns from its last run are orange."""
    tables = lake.current(PATTERNS, PATTERN_ASSIGNMENTS)
    sizes = tables.scan(PATTERN_ASSIGNMENTS).group_by("pattern_id").agg(size=pl.len())
    is_new = (pl.col("action") == "created") & pl.col("run_id").eq_missing(pl.col("fitted_run_id"))
    patterns = (
        tables.scan(PATTERNS)
        .filter(pl.col("map_x").is_not_null(), status="active")
        .join(sizes, on="pattern_id")
        .with_columns(is_new=is_new)
        .sort("size", "pattern_id", descending=True)
        .collect()
    )
    scopes = sorted(by_scope(patterns).items(), key=lambda item: (-item[1].height, str(item[0])))
    pictures = [
        f"![Map of patterns](data:image/svg+xml;base64,{b64encode(_draw(*item).encode()).decode()})"
        for item in scopes[:_SCOPES_SHOWN]
    ]
    if len(scopes) > _SCOPES_SHOWN:
        pictures.append(f"{len(scopes) - _SCOPES_SHOWN} smaller scopes are not drawn.")
    return "\n\n".join(pictures) or "There are no patterns yet."


def _draw(scope: Scope, patterns: pl.DataFrame) -> str:
    largest = patterns["size"][0]
    circles, labels = [], []
    taken: list[tuple[float, float, float]] = []
    for pattern in patterns.head(_PATTERNS_SHOWN).iter_rows(named=True):
        x = 2 * _MARGIN + pattern["map_x"] * (_WIDTH - 4 * _MARGIN)
        y = _MARGIN + pattern["map_y"] * (_HEIGHT - 1.5 * _MARGIN)
        radius = 3 + 17 * (pattern["size"] / largest) ** 0.5
        colour = "#e8833a" if pattern["is_new"] else "#4c78a8"
        circles.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{radius:.0f}" fill="{colour}" opacity=".45"/>')
        name = pattern["name"]
        name = name if len(name) <= _LABEL_CHARACTERS else f"{name[: _LABEL_CHARACTERS - 1]}…"
        reach = 3 * len(name)
        if all(abs(x - x2) > reach + reach2 or abs(y - y2) > 14 for x2, y2, reach2 in taken):
            taken.append((x, y, reach))
            labels.append(f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="middle">{_as_text(name)}</text>')
    title = f"{scope}: {patterns.height} patterns, sized by observations, new ones in orange"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="11">'
        '<rect width="100%" height="100%" fill="white"/>'
        f'<text x="12" y="22" font-size="14" font-weight="bold">{_as_text(title)}</text>'
        f"{''.join(circles + labels)}</svg>"
    )


def _as_text(text: str) -> str:
    return escape("".join(filter(str.isprintable, text)))
