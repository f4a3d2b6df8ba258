from datetime import UTC, datetime

from tracelake.errors import TracelakeError


def parse_time(text: str, name: str) -> datetime:
    """A date or time that a user typed, in UTC. `name` is the flag or field, for the error."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        raise TracelakeError(
            f"{name} must look like 2026-06-01 or 2026-06-01T12:00:00Z, not {text!r}."
        ) from None


def read_clock(now: str | None) -> datetime:
    """The time that `--now` gives, or else the real one."""
    return parse_time(now, "--now") if now else datetime.now(UTC)


def parse_period(start: str, end: str) -> tuple[datetime, datetime]:
    period = parse_time(start, "start"), parse_time(end, "end")
    if period[0] >= period[1]:
        raise TracelakeError("The end is excluded, so it must come after the start.")
    return period
