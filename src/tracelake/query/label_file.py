"""A CSV file of labels, one row a conversation."""

import csv
import io
import re
from collections.abc import Callable
from math import isfinite
from pathlib import Path

import polars as pl

from tracelake.errors import TracelakeError

_MAX_BYTES = 1_000_000_000
_ID_COLUMNS = ("sessionid", "conversationid")
_TRUTH = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no"), False),
}
_BLANK = ("", "na", "n/a", "nan", "null")


def _flag(cell: str) -> bool:
    return _TRUTH[cell.lower()]


def _number(cell: str) -> float:
    # A rating has no thousands, so a comma can only be a decimal one.
    if not isfinite(number := float(cell.replace(",", "."))):
        raise ValueError
    return number


_COLUMNS: dict[str, tuple[Callable[[str], object], type[pl.DataType], str]] = {
    "conversation_id": (str, pl.String, "text"),
    "organization": (str, pl.String, "text"),
    "project": (str, pl.String, "text"),
    "success": (_flag, pl.Boolean, "1 or 0"),
    "no_action_expected": (_flag, pl.Boolean, "1 or 0"),
    "user_annoyed": (_flag, pl.Boolean, "1 or 0"),
    "satisfaction": (_number, pl.Float64, "a number"),
    "intent": (str, pl.String, "text"),
}
_SCORED = ("success", "user_annoyed", "satisfaction", "intent")


def read_labels(path: Path) -> pl.DataFrame:
    """Every known column, null where the file has no label."""
    text = _read_text(path)
    start, delimiter = _find_header(path, text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows: dict[tuple[object, ...], dict[str, object]] = {}
    header: list[str] = []
    try:
        for cells in reader:
            where = f"{path}, line {reader.line_num}"
            if reader.line_num == start:
                header = _check_header(where, cells)
            elif header and any(map(str.strip, cells)):
                row = _read_row(where, header, cells)
                key = row.get("organization"), row.get("project"), row["conversation_id"]
                if rows.setdefault(key, row) != row:
                    raise TracelakeError(f"{where}: this conversation has other labels on an earlier line.")
    except csv.Error as error:
        raise TracelakeError(f"{path}, line {reader.line_num}: not valid CSV ({error}).") from error
    return pl.DataFrame(list(rows.values()), {name: kind for name, (_, kind, _) in _COLUMNS.items()})


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise TracelakeError(f"{path} is over 1 GB. Score a sample of the labels.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise TracelakeError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise TracelakeError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error


def _column(heading: str) -> str:
    plain = re.sub(r"[^a-z]", "", heading.lower())
    if plain in _ID_COLUMNS:
        return "conversation_id"
    return next((name for name in _COLUMNS if name.replace("_", "") == plain), "")


def _find_header(path: Path, text: str) -> tuple[int, str]:
    """Its line, below any title, and its delimiter."""
    for number, line in enumerate(text.split("\n", 20)[:20], start=1):
        delimiter = max(",;\t|", key=line.count)
        if "conversation_id" in map(_column, line.split(delimiter)):
            return number, delimiter
    raise TracelakeError(f"{path} has no `session_id` column. It should be CSV with a header row.")


def _check_header(where: str, cells: list[str]) -> list[str]:
    header = list(map(_column, cells))
    if not set(header) & set(_SCORED):
        raise TracelakeError(f"{where}: there is nothing to score. Add one of {', '.join(_SCORED)}.")
    if repeated := next((name for name in header if name and header.count(name) > 1), None):
        raise TracelakeError(f"{where}: two columns stand for `{repeated}`.")
    return header


def _read_row(where: str, header: list[str], cells: list[str]) -> dict[str, object]:
    if any(map(str.strip, cells[len(header) :])):
        raise TracelakeError(f"{where} has {len(cells)} cells, and the header has {len(header)}.")
    row: dict[str, object] = {}
    for name, cell in zip(header, map(str.strip, cells), strict=False):
        if not name or not cell:
            continue
        parse, _, expected = _COLUMNS[name]
        try:
            if parse is str or cell.lower() not in _BLANK:
                row[name] = parse(cell)
        except KeyError, ValueError:
            raise TracelakeError(f"{where}: `{name}` must be {expected}, not {cell[:40]!r}.") from None
    if "conversation_id" not in row:
        raise TracelakeError(f"{where} has no `session_id`.")
    return row
