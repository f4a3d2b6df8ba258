"""Reading the tables as they stood at one moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from tracelake.lake.journal import DataFile
from tracelake.lake.table import Table


@dataclass(frozen=True)
class Window:
    """A span of time that includes its start and excludes its end. None leaves a side open."""

    start: datetime | None = None
    end: datetime | None = None

    @classmethod
    def covering(cls, *times: pl.Series) -> Window:
        """The narrowest window that holds all the times given."""
        known = pl.concat([series.drop_nulls() for series in times]).to_frame("time")
        first, last = known.select(first=pl.min("time"), last=pl.max("time")).row(0)
        return cls(first, last + timedelta(microseconds=1)) if first else cls(_EPOCH, _EPOCH)

    def holds(self, time: pl.Expr) -> pl.Expr:
        after = time >= pl.lit(self.start).dt.convert_time_zone("UTC") if self.start else pl.lit(True)
        return after & (time < pl.lit(self.end).dt.convert_time_zone("UTC")) if self.end else after

    def overlaps(self, file: DataFile) -> bool:
        if file.earliest is None or file.latest is None:
            return True
        # Other Delta writers cut the upper bound down to a millisecond.
        too_early = self.start is not None and file.latest + timedelta(milliseconds=1) < self.start
        return not too_early and (self.end is None or file.earliest < self.end)


_EPOCH = datetime.fromisoformat("1970-01-01T00:00:00Z")
ALL_TIME = Window()


class Snapshot:
    def __init__(self, uri: str, number: int, list_files: Callable[[Table], list[DataFile]]) -> None:
        self.uri = uri
        self.number = number
        """Names this state of the lake: `Lake.published(as_of=number)` gives a published one again."""
        self._list_files = list_files
        self._files: dict[str, list[DataFile]] = {}

    def files(self, table: Table, window: Window = ALL_TIME) -> list[DataFile]:
        """The files that may hold rows of the window."""
        if table.name not in self._files:
            self._files[table.name] = self._list_files(table)
        return [file for file in self._files[table.name] if window.overlaps(file)]

    def locate(self, table: Table, file: DataFile) -> str:
        return f"{self.uri}/{table.name}/{file.path}"

    def count(self, table: Table) -> int:
        return sum(file.rows for file in self.files(table))

    def scan(self, table: Table, window: Window = ALL_TIME) -> pl.LazyFrame:
        """The table's rows in the window, in no fixed order."""
        rows = self.scan_files(table, self.files(table, window))
        return rows if window == ALL_TIME or not table.time else rows.filter(window.holds(pl.col(table.time)))

    def scan_conversations(self, table: Table, keys: pl.Series, window: Window = ALL_TIME) -> pl.LazyFrame:
        """The rows of some conversations. Quickest when their keys lie close together."""
        if keys.is_empty():
            return table.frame().lazy()
        key = pl.col("conversation_key")
        return self.scan(table, window).filter(
            key.is_between(pl.lit(keys.min()), pl.lit(keys.max())), key.is_in(keys.implode())
        )

    def scan_files(self, table: Table, files: Sequence[DataFile], path_as: str | None = None) -> pl.LazyFrame:
        if not files:
            empty = table.frame().lazy()
            return empty.with_columns(pl.lit("").alias(path_as)) if path_as else empty
        return pl.scan_parquet(
            [self.locate(table, file) for file in files],
            schema=table.schema,
            hive_partitioning=False,
            glob=False,
            credential_provider=None,
            include_file_paths=path_as,
        )
