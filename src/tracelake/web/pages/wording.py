"""Numbers, times and names as the pages write them. Unknown is a dash, never 0."""

from collections.abc import Callable
from datetime import datetime

UNKNOWN = "\N{EN DASH}"

LENSES = {
    "agent_struggle": "Agent struggles",
    "environment_issue": "Environment issues",
    "task_resolution": "Task resolution",
    "user_sentiment": "User sentiment",
    "user_intent": "User intent",
}

_SPANS_OF_TIME = (("day", 86_400), ("hour", 3600), ("minute", 60))


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def compact(value: float | None) -> str:
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if value and value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return number(value)


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    return f"${usd:,.{2 if usd >= 0.1 or not usd else 4 if usd >= 0.001 else 6}f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    for unit, size, used_from in (("h", 3_600_000, 2), ("min", 60_000, 1), ("s", 1000, 1)):
        if ms >= size * used_from:
            return f"{ms / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{ms:.2g} ms" if ms < 10 else f"{ms:.0f} ms"


UNITS: dict[str, Callable[[float | None], str]] = {
    "count": number,
    "share": percent,
    "usd": dollars,
    "ms": duration,
    "tokens": compact,
}


def amount(value: float | None, unit: str) -> str:
    return UNITS[unit](value)


def change(difference: float, unit: str) -> str:
    size = f"{abs(difference) * 100:.1f} pts" if unit == "share" else amount(abs(difference), unit)
    return ("\N{MINUS SIGN}" if difference < 0 else "+") + size


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def day(time: datetime) -> str:
    return f"{time:%b} {time.day}"


def minute(time: datetime) -> str:
    return f"{day(time)}, {time:%H:%M}"


def moment(time: datetime) -> str:
    return f"{day(time)}, {time:%Y, %H:%M} UTC"


def ago(time: datetime, now: datetime) -> str:
    seconds = (now - time).total_seconds()
    if seconds < -60:
        return "in the future"
    whole = (counted(int(seconds // size), unit) for unit, size in _SPANS_OF_TIME if seconds >= size)
    return next((f"{length} ago" for length in whole), "just now")


def commit(name: str) -> str:
    return name[:7] if len(name) in (40, 64) and name.isalnum() else name


def code_spans(text: str) -> list[str]:
    """Prose and `code` in turn, as summaries and notes are written."""
    parts = text.split("`")
    return parts if len(parts) % 2 else [*parts[:-2], "`".join(parts[-2:])]


FILTERS = {
    function.__name__: function
    for function in (
        *(number, compact, percent, dollars, duration, amount, change, counted),
        *(day, minute, moment, ago, commit, code_spans),
    )
}
