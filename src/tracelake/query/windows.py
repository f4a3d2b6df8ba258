"""Windows as people give them: a lookback, or a start and an end."""

import re
from datetime import UTC, date, datetime, timedelta

from tracelake.errors import TracelakeError
from tracelake.lake import Window
from tracelake.times import parse_time

Moment = str | date | datetime

_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})")


def parse_duration(text: str, name: str) -> timedelta:
    """Such as `90m` or `7d`. `name` is the flag or field, for the error."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or not float(match[1]):
        raise TracelakeError(f"{name} must be a length of time such as 30m, 24h, 7d or 2w, not {text!r}.")
    try:
        return timedelta(**{_UNITS[match[2]]: float(match[1])})
    except OverflowError:
        raise TracelakeError(f"{name} {text} is longer than the calendar.") from None


def parse_window(
    lookback: str | None = None,
    start: Moment | None = None,
    end: Moment | None = None,
    *,
    now: datetime | None = None,
) -> Window:
    """All time by default. `start` is included and `end` is not; a lookback counts back from `end` or now."""
    first = parse_time(str(start), "start") if start is not None else None
    last = parse_time(str(end), "end") if end is not None else None
    if lookback is not None:
        if first:
            raise TracelakeError("Give a lookback or a start, not both.")
        try:
            first = (last or now or datetime.now(UTC)) - parse_duration(lookback, "lookback")
        except OverflowError:
            raise TracelakeError(f"lookback {lookback} is longer than the calendar.") from None
    if first and last and first > last:
        raise TracelakeError(f"The start, {first.isoformat()}, is after the end, {last.isoformat()}.")
    return Window(first, last)


def including_end(window: Window) -> Window:
    """The protocol's lists, unlike its metrics, include a row that falls exactly on the end."""
    if window.end is None or window.end == datetime.max.replace(tzinfo=UTC):
        return Window(window.start)
    return Window(window.start, window.end + timedelta(microseconds=1))
