"""Lists in a fixed order, whole or a page at a time.

A cursor names the state of the lake that its first page read, and the last row given. So later
pages neither skip nor repeat, whatever the pipeline writes meanwhile.
"""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Literal

import msgspec
import polars as pl

from tracelake.ids import derive_key
from tracelake.lake import Snapshot, Window
from tracelake.query.database import Parameters, all_of, run_sql, window_sql
from tracelake.query.errors import InvalidRequest
from tracelake.query.scope import Scope
from tracelake.query.windows import including_end

Direction = Literal["asc", "desc"]

_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class Cursor(msgspec.Struct, frozen=True, array_like=True):
    as_of: Annotated[int, msgspec.Meta(ge=0)]
    listing: _Int64
    total_count: _Int64
    last_value: Annotated[datetime, msgspec.Meta(tz=True)] | float | None
    last_tiebreak: str

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(msgspec.json.encode(self)).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> Cursor:
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(text + "=="), type=cls)
        except ValueError, msgspec.DecodeError:
            raise InvalidRequest.at(("next",), "This is not a cursor that a list gave.") from None


@dataclass(frozen=True)
class Page:
    rows: pl.DataFrame
    total_count: int
    next: Cursor | None
    as_of: int


@dataclass(frozen=True)
class Listing:
    """The rows of a view that meet some conditions. The view has `timestamp` and a unique `tiebreak`."""

    view: str
    columns: str
    window: Window
    conditions: list[str]
    parameters: Parameters
    sort: str = "timestamp"
    direction: Direction = "desc"
    index: str | None = None
    """A cheaper view in which the conditions match the same times, to count and to find a page in."""
    conversation_keys: tuple[int, ...] | None = None

    def read(self, snapshot: Snapshot, scope: Scope, limit: int | None = None) -> pl.DataFrame:
        if limit is not None:
            return self._read_from(snapshot, scope, None, limit).drop("_value", "_tiebreak")
        return self._run(snapshot, scope, self.window, self.columns, ending=self._order)

    def of_conversations(self, keys: Iterable[int]) -> Listing:
        return replace(self, conversation_keys=tuple(keys))

    def count(self, snapshot: Snapshot, scope: Scope) -> int:
        return int(self._run(snapshot, scope, self.window, "count(*)", view=self.index).item())

    def page(self, snapshot: Snapshot, scope: Scope, limit: int, after: Cursor | None = None) -> Page:
        """With a cursor, `snapshot` is `lake.published(after.as_of)`."""
        listing = derive_key(self.view, self.sort, self.direction, scope.organization, scope.project)
        if after and (after.listing != listing or not self._sorts_like(after.last_value)):
            raise InvalidRequest.at(("next",), "This cursor is from another list, order or project.")
        rows = self._read_from(snapshot, scope, after, limit + 1)
        has_more = rows.height > limit
        total = after.total_count if after else self.count(snapshot, scope) if has_more else rows.height
        last = rows.select("_value", "_tiebreak").row(limit - 1) if has_more else None
        following = Cursor(snapshot.number, listing, total, *last) if last else None
        return Page(rows.head(limit).drop("_value", "_tiebreak"), total, following, snapshot.number)

    @property
    def _order(self) -> str:
        return f'ORDER BY "{self.sort}" {self.direction} NULLS LAST, tiebreak {self.direction}'

    @property
    def _beyond(self) -> str:
        return "<" if self.direction == "desc" else ">"

    def _sorts_like(self, value: datetime | float | None) -> bool:
        if value is None:
            return self.sort != "timestamp"
        return isinstance(value, datetime) == (self.sort == "timestamp" or self.sort.endswith("_at"))

    def _read_from(self, snapshot: Snapshot, scope: Scope, after: Cursor | None, limit: int) -> pl.DataFrame:
        window = self._locate(snapshot, scope, after, limit) if self.sort == "timestamp" else self.window
        columns = f'{self.columns}, "{self.sort}" AS _value, tiebreak AS _tiebreak'
        conditions = [self._after(after)] if after else []
        return self._run(snapshot, scope, window, columns, conditions, f"{self._order} LIMIT {limit:d}")

    def _locate(self, snapshot: Snapshot, scope: Scope, after: Cursor | None, limit: int) -> Window:
        """The stretch of time that holds the page. Found from times alone, it spares reading the rest."""
        window, conditions = self.window, []
        if after and isinstance(last := after.last_value, datetime):
            window = _narrowed(window, *((None, last) if self.direction == "desc" else (last, None)))
            conditions = [f'"timestamp" {self._beyond} {self.parameters.bind(last)}']
        ending = f'ORDER BY "timestamp" {self.direction} LIMIT {limit:d}'
        times = self._run(snapshot, scope, window, '"timestamp"', conditions, ending, self.index)["timestamp"]
        if after is None:
            return Window.covering(times)
        if times.len() < limit:
            return window
        return _narrowed(window, *((times[-1], None) if self.direction == "desc" else (None, times[-1])))

    def _after(self, cursor: Cursor) -> str:
        later_tie = f"tiebreak {self._beyond} {self.parameters.bind(cursor.last_tiebreak)}"
        if cursor.last_value is None:
            return f'"{self.sort}" IS NULL AND {later_tie}'
        column, value = f'"{self.sort}"', self.parameters.bind(cursor.last_value)
        return f"{column} {self._beyond} {value} OR {column} IS NULL OR ({column} = {value} AND {later_tie})"

    def _run(
        self,
        snapshot: Snapshot,
        scope: Scope,
        window: Window,
        columns: str,
        conditions: list[str] | None = None,
        ending: str = "",
        view: str | None = None,
    ) -> pl.DataFrame:
        where = [*self.conditions, *(conditions or []), *window_sql("timestamp", window, self.parameters)]
        # Filtered in a subquery, where no output column hides a column of the view.
        sql = f"SELECT {columns} FROM (SELECT * FROM view_{view or self.view} WHERE {all_of(where)}) {ending}"
        return run_sql(
            snapshot,
            scope,
            window,
            sql,
            self.parameters,
            newest_first=self.direction == "desc",
            conversation_keys=self.conversation_keys,
        )


def _narrowed(window: Window, first: datetime | None, last: datetime | None) -> Window:
    starts = filter(None, [window.start, first])
    ends = filter(None, [window.end, including_end(Window(end=last)).end])
    return Window(max(starts, default=None), min(ends, default=None))
