"""Timestamps as traces spell them."""

import re
from datetime import UTC, datetime, timedelta

import msgspec

from tracelake.ingest.values import BadRecord

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
YEAR_2200 = 7_258_118_400_000_000

_EPOCH_NUMBER = re.compile(r"[0-9]{9,20}(\.[0-9]{1,12})?")
_YEAR_FIRST = re.compile(r"^([0-9]{4})[/.]([0-9]{2})[/.]")


def to_microseconds(value: object, field: str) -> int | None:
    """From RFC 3339 (UTC if zoneless), or from epoch seconds, milliseconds, microseconds or nanoseconds."""
    if isinstance(value, str):
        value = _parse(text, field) if (text := value.strip().upper()) else None
    if value is None:
        return None
    if isinstance(value, datetime):
        microseconds = ((value if value.tzinfo else value.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND
    elif isinstance(value, int | float) and not isinstance(value, bool):
        scale = 1_000_000 if value < 1e11 else 1_000 if value < 1e14 else 1 if value < 1e17 else 0
        microseconds = -1 if not 0 <= value < 1e20 else round(value * scale) if scale else int(value) // 1_000
    else:
        raise BadRecord(f"`{field}` must be a string or a number")
    if not 0 <= microseconds < YEAR_2200:
        raise BadRecord(f"`{field}` is not between the years 1970 and 2200")
    return microseconds


def _parse(text: str, field: str) -> datetime | float:
    if number := _EPOCH_NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    text = _YEAR_FIRST.sub(r"\1-\2-", text.removesuffix(" UTC").removesuffix(" GMT"))
    try:
        try:
            # First, because the native reader's quick path parses with it, and it rounds nanoseconds.
            return msgspec.convert(text, datetime)
        except msgspec.ValidationError:
            return datetime.fromisoformat(text)
    except ValueError:
        raise BadRecord(f"`{field}` is not a time like 2026-06-01T12:00:00Z, nor an epoch number") from None


def duration_ns(start: int | None, end: int | None) -> int | None:
    """Between two times in microseconds. An end before the start is a clock's fault, and unknown."""
    return None if start is None or end is None or end < start else (end - start) * 1_000
