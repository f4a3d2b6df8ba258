"""Charts as SVG, drawn by pygal and coloured by the stylesheet. No trace text ever goes to pygal."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pygal
from markupsafe import Markup
from pygal.etree import etree
from pygal.style import Style

from tracelake.web.pages.wording import amount, compact

_STYLE = Style(label_font_size=11, major_label_font_size=11)
_READOUT_HEIGHT, _RIGHT_MARGIN = 22, 10
_PADDING = 0.02
"""What pygal leaves free on each side of the data, as a share of its width."""


@dataclass(frozen=True)
class Series:
    name: str
    tone: str
    """A colour of the stylesheet."""
    values: Sequence[float | None]


@dataclass(frozen=True)
class Drawing:
    marks: Markup
    zones: list[tuple[float, float]]
    """The left edge and width of each period, for the readout under the pointer."""


@dataclass(frozen=True)
class Chart:
    kind: Literal["bars", "lines"]
    unit: str
    labels: list[str]
    series: list[Series]
    request: dict[str, Any]
    """The metrics request behind it."""
    counts: list[str] | None = None
    """What each period's share was worked out from."""
    deploy: tuple[int, str] | None = None
    """A period to mark, and the commit that went out in it."""

    @property
    def headings(self) -> list[str]:
        return [series.name for series in self.series] + ["Conversations"] * bool(self.counts)

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        """Each period's label and values."""
        columns = [[amount(value, self.unit) for value in series.values] for series in self.series]
        columns += [self.counts] if self.counts else []
        return [(label, values) for label, *values in zip(self.labels, *columns, strict=True)]

    def draw(self, width: int, height: int) -> Drawing:
        stacked = self.kind == "bars"
        periods = zip(*([value or 0 for value in series.values] for series in self.series), strict=True)
        ticks = _ticks(max(sum(values) if stacked else max(values) for values in periods), self.unit)
        chart = (pygal.StackedBar if stacked else pygal.Line)(
            **{"width": width, "height": height, "margin": 1, "margin_top": _READOUT_HEIGHT, "spacing": 4},
            **{"style": _STYLE, "css": [], "js": [], "show_legend": False, "truncate_label": -1},
            margin_right=_RIGHT_MARGIN,
            x_labels=self.labels,
            x_labels_major_every=math.ceil(len(self.labels) / (width // 85)),
            show_minor_x_labels=False,
            y_labels=[{"value": tick, "label": _tick_label(tick, self.unit)} for tick in ticks],
            range=(0, ticks[-1]),
            allow_interruptions=True,
            dots_size=1.6,
        )
        for series in self.series:
            chart.add(series.name, list(series.values))
        # Only the marks are kept: pygal's own styles and scripts are inline, which the policy forbids.
        plots = [g for g in chart.render_tree().iter("g") if g.get("class") in ("plot", "plot overlay")]
        for node in [node for plot in plots for node in plot.iter()]:
            node[:] = [child for child in node if child.tag not in ("desc", "title")]
            if node.get("class", "").startswith("series "):
                node.set("class", f"series {self.series[int(node.get('class').rpartition('-')[2])].tone}")
        marks = Markup("".join(etree.tostring(plot, encoding="unicode") for plot in plots))
        return Drawing(marks, self._zones(width - _RIGHT_MARGIN, float(plots[0][0].get("width"))))

    def _zones(self, right: float, span: float) -> list[tuple[float, float]]:
        count, centred = len(self.labels), self.kind == "lines"
        data = span / (1 + 2 * _PADDING)
        step = data / (count - centred)
        left = right - span + data * _PADDING - step / 2 * centred
        return [(round(left + step * index, 1), round(step, 1)) for index in range(count)]


def _ticks(highest: float, unit: str) -> list[float]:
    """From zero, in at most four round steps."""
    if unit == "ms" and highest >= 120_000:
        whole = 3_600_000 if highest >= 7_200_000 else 60_000
        return [tick * whole for tick in _ticks(highest / whole, "count")]
    rough = max(highest / 4, 1 if unit in ("count", "tokens") else 0) or 0.25
    power = 10 ** math.floor(math.log10(rough))
    factors = (1, 2, 2.5, 5, 10) if unit == "share" and power == 0.1 else (1, 2, 5, 10)
    step = next(factor * power for factor in factors if factor * power >= rough * 0.999)
    return [step * index for index in range(max(math.ceil(highest / step - 0.001), 1) + 1)]


def _tick_label(value: float, unit: str) -> str:
    if unit == "share":
        return f"{value * 100:g}%"
    if unit == "usd" and value >= 1:
        return f"${compact(value) if value >= 10 else f'{value:g}'}"
    return "0" if not value else compact(value) if unit == "count" else amount(value, unit)


def sparkline(hits: list[int], analysed: list[int], width: int, height: int) -> str:
    """The path of one upright stroke a step. A list has hundreds, too many to ask pygal for."""
    shares = [hit / total if total else None for hit, total in zip(hits, analysed, strict=True)]
    highest, step = max(filter(None, shares), default=1), width / max(len(shares), 1)
    return "".join(
        f"M{step * (index + 0.5):.1f} {height}v-{max(share / highest * height, 1):.1f}"
        for index, share in enumerate(shares)
        if share is not None
    )


def request_text(request: dict[str, Any]) -> str:
    """JSON with one key a line."""
    return "{\n" + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in request.items()) + "\n}"
