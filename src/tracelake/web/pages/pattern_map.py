"""Places one scope's patterns on a map, with as many names as fit."""

import textwrap
from dataclasses import dataclass
from typing import Any

import polars as pl

from tracelake.query.trends.states import RISING

_WIDTH, _MARGIN_X, _MARGIN_Y = 1100, 150, 44
_MOST_DOTS = 300
_LINE_CHARACTERS, _CHARACTER_WIDTH, _LINE_HEIGHT = 34, 6.1, 14

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    anchor: str
    lines: list[str]


@dataclass(frozen=True)
class Dot:
    pattern: dict[str, Any]
    x: float
    y: float
    radius: float
    label: Label | None


@dataclass(frozen=True)
class Map:
    width: int
    height: int
    dots: list[Dot]
    left_out: int


def draw_map(patterns: pl.DataFrame) -> Map:
    """Rising patterns have first claim to room for a name, and then the largest."""
    height = min(150 + 16 * patterns.height, 680)

    def spread(name: str, margin: int, length: int) -> pl.Expr:
        place = pl.col(name) - pl.min(name)
        return (margin + (place / place.max()).fill_nan(0.5) * (length - 2 * margin)).round(1)

    ranked = patterns.sort(
        pl.col("state").is_in(RISING), "conversations", descending=True, maintain_order=True
    )
    rows = ranked.head(_MOST_DOTS).with_columns(
        x=spread("map_x", _MARGIN_X, _WIDTH),
        y=spread("map_y", _MARGIN_Y, height),
        radius=(3 + 17 * (pl.col("conversations") / pl.max("conversations")).sqrt()).round(1),
    )
    circles = rows.select("x", "y", "radius").rows()
    taken = [(x - r * 0.8, y - r * 0.8, x + r * 0.8, y + r * 0.8) for x, y, r in circles]
    dots = [
        Dot(row, x, y, radius, _label(row["name"], x, y, radius + 4, taken, height))
        for row, (x, y, radius) in zip(rows.to_dicts(), circles, strict=True)
    ]
    return Map(_WIDTH, height, dots, patterns.height - rows.height)


def _label(name: str, x: float, y: float, gap: float, taken: list[Box], floor: int) -> Label | None:
    """Takes the first free side of the dot."""
    lines = textwrap.wrap(name.replace("`", ""), _LINE_CHARACTERS, max_lines=2, placeholder="…") or [""]
    width, height = max(map(len, lines)) * _CHARACTER_WIDTH, len(lines) * _LINE_HEIGHT
    sides = (
        ("start", x + gap, x + gap, y - height / 2),
        ("end", x - gap, x - gap - width, y - height / 2),
        ("middle", x, x - width / 2, y + gap),
        ("middle", x, x - width / 2, y - gap - height),
    )
    for anchor, origin, left, top in sides:
        right, bottom = left + width, top + height
        inside = left >= 0 and top >= 0 and right <= _WIDTH and bottom <= floor
        if inside and not any(left < r and right > w and top < b and bottom > t for w, t, r, b in taken):
            taken.append((left - 4, top - 2, right + 4, bottom + 2))
            return Label(round(origin, 1), round(top - 3, 1), anchor, lines)
    return None
