"""Aligned columns, figures and JSON, for a terminal or a pipe."""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from shutil import get_terminal_size
from typing import Any

import typer

from tracelake.cli.options import printable

_COLOURS = {
    **dict.fromkeys(("new", "escalating", "regressed", "worse"), "red"),
    **dict.fromkeys(("fading", "better"), "green"),
}
_BARS = "▁▂▃▄▅▆▇█"


def room() -> int:
    """The width that a line may have. A pipe gets whole lines."""
    return get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def one_line(text: object, width: int = sys.maxsize) -> str:
    from rich.cells import cell_len, set_cell_size

    line = " ".join(printable(text).split())
    return line if cell_len(line) <= width else set_cell_size(line, max(width, 10) - 1) + "…"


def print_columns(rows: Sequence[Sequence[str]], right: Sequence[int] = (), indent: str = "") -> None:
    """The first row is the heading. The last column takes the room that is left, and wraps in it."""
    from textwrap import wrap

    from rich.cells import cell_len

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)][:-1]
    margin = len(indent) + sum(widths) + 2 * len(widths)
    for number, row in enumerate(cells):
        line = indent
        for place, (cell, width) in enumerate(zip(row, widths, strict=False)):
            padding = " " * (width - cell_len(cell))
            line += f"{padding}{cell}  " if place in right else f"{highlight(cell)}{padding}  "
        line += f"\n{' ' * margin}".join(wrap(row[-1], max(room() - margin, 20)))
        typer.echo(line.rstrip() if number else typer.style(line.rstrip(), dim=True))


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    print_columns([list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)])


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def highlight(word: str) -> str:
    return typer.style(word, fg=_COLOURS[word]) if word in _COLOURS else word


def percent(share: float | None) -> str:
    return "-" if share is None else "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def sparkline(hits: Sequence[int], totals: Sequence[int], width: int) -> str:
    """Shares from zero to their peak, in at most `width` bars. A gap had no analysed conversation."""
    step = max(-(-len(hits) // width), 1)
    stretches = [slice(max(end - step, 0), end) for end in range(len(hits), 0, -step)][::-1]
    shares = [sum(hits[part]) / total if (total := sum(totals[part])) else None for part in stretches]
    peak = max(filter(None, shares), default=1)
    return "".join("·" if share is None else _BARS[round(share / peak * 7)] for share in shares)


def print_json(content: object) -> None:
    """On one line, with frames as lists of objects. ASCII only, so that no trace text acts on a terminal."""
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(content, enc_hook=lambda frame: frame.to_dicts())))
