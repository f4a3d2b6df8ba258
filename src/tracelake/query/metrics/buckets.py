"""How a request's window is cut into time buckets."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from tracelake.query.database import Parameters
from tracelake.query.windows import parse_duration

Interval = Literal[
    "10s", "30s", "1m", "5m", "15m", "30m", "1h", "2h", "3h", "6h", "12h", "1d", "2d", "1w", "1mo"
]

_WIDTHS = {name: parse_duration(name, "granularity") for name in get_args(Interval) if name != "1mo"}
_AUTO_BUCKETS = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_A_MONDAY = timedelta(days=4)
_MICROSECOND, _SECOND, _HOUR = timedelta(microseconds=1), timedelta(seconds=1), timedelta(hours=1)
_OFFSET = re.compile(r"([+-])([01]\d|2[0-3]):?([0-5]\d)")


def parse_zone(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    if match := _OFFSET.fullmatch(name):
        return timezone(timedelta(hours=int(match[1] + match[2]), minutes=int(match[1] + match[3])))
    if known := _zone_names().get(name.lower()):
        return ZoneInfo(known)
    raise ValueError("must be a time zone such as Europe/Berlin, or an offset such as +05:30")


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


@dataclass(frozen=True)
class Buckets:
    width: timedelta | None
    """None is a calendar month."""
    zone: tzinfo = UTC
    origin: timedelta = timedelta()
    """The start of some bucket, since the epoch, on the zone's clock."""

    @classmethod
    def dividing(cls, start: datetime, end: datetime, bins: int) -> Buckets:
        """Equal parts from the window's start, rounded up to whole seconds."""
        return cls(-((start - end) // (_SECOND * bins)) * _SECOND, origin=start - _EPOCH)

    @classmethod
    def on_calendar(cls, interval: str, length: timedelta, zone: tzinfo) -> Buckets:
        if interval == "auto":
            # A window that is not aligned touches one bucket more than it fills.
            fitting = (name for name, width in _WIDTHS.items() if length / width <= _AUTO_BUCKETS - 1)
            interval = next(fitting, "1mo")
        return cls(_WIDTHS.get(interval), zone, _A_MONDAY if interval == "1w" else timedelta())

    @property
    def interval(self) -> str | None:
        return next((name for name, w in _WIDTHS.items() if w == self.width), None) if self.width else "1mo"

    @property
    def step_seconds(self) -> int | None:
        return self.width // _SECOND if self.width else None

    def sql(self, parameters: Parameters) -> str:
        """A row's bucket, as a number that rises with time and that `start_of` reads."""
        instant = 'epoch_us("timestamp")'
        if isinstance(self.zone, ZoneInfo):
            clock = f'epoch_us(timezone({parameters.bind(self.zone.key)}, "timestamp"))'
        else:
            clock = f"({instant} + {self._offset // _MICROSECOND})"
        if self.width is None:
            return f"epoch_us(date_trunc('month', make_timestamp({clock})))"
        width, first = self.width // _MICROSECOND, self._first // _MICROSECOND
        if self._follows_instants:
            return f"{instant} - ({clock} - {first}) % {width}"
        return f"({clock} - {first}) // {width}"

    def start_of(self, bucket: int) -> datetime:
        if self._follows_instants:
            return _EPOCH + bucket * _MICROSECOND
        since_epoch = self._first + bucket * self.width if self.width else bucket * _MICROSECOND
        return (_EPOCH + since_epoch).replace(tzinfo=self.zone).astimezone(UTC)

    @property
    def _offset(self) -> timedelta:
        return self.zone.utcoffset(None) or timedelta()

    @property
    def _first(self) -> timedelta:
        """A bucket's start before any real time, as SQL's division rounds towards zero."""
        assert self.width
        return self.origin - self.width * (timedelta(days=3_000_000) // self.width + 1)

    @property
    def _follows_instants(self) -> bool:
        """The hour that repeats when clocks go back is two buckets. A day is one, however long."""
        return isinstance(self.zone, ZoneInfo) and self.width is not None and self.width <= _HOUR
