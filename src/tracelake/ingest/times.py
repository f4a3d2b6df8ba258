"""Timestamps as traces spell them."""

from datetime import UTC, datetime, timedelta

from tracelake.ingest.records import BadRecord

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_YEAR_2200 = 7_258_118_400_000_000


def to_microseconds(value: object, field: str) -> int | None:
    """From RFC 3339 (UTC if zoneless), or from epoch seconds, milliseconds, microseconds or nanoseconds."""
    if value is None or value == "":
        return None
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value.strip().upper())
        except ValueError:
            raise BadRecord(
                f"`{field}` is not a time like 2026-06-01T12:00:00Z, nor an epoch number"
            ) from None
        microseconds = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    elif isinstance(value, int | float) and not isinstance(value, bool):
        scale = 1_000_000 if value < 1e11 else 1_000 if value < 1e14 else 1 if value < 1e17 else 0
        microseconds = round(value * scale) if scale else int(value) // 1_000
    else:
        raise BadRecord(f"`{field}` must be a string or a number")
    if not 0 <= microseconds < _YEAR_2200:
        raise BadRecord(f"`{field}` is not between the years 1970 and 2200")
    return microseconds
