"""Changes to any number of tables, gathered into one journal entry."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

import polars as pl

from tracelake.lake.journal import Change, DataFile
from tracelake.lake.parquet import Encoded, encode_files
from tracelake.lake.snapshot import ALL_TIME, Snapshot, Window
from tracelake.lake.storage import discard
from tracelake.lake.table import Table

if TYPE_CHECKING:
    from obstore.store import ObjectStore


@dataclass
class _Edits:
    appended: list[pl.DataFrame] = field(default_factory=list)
    encoded: list[Encoded] = field(default_factory=list)
    deleted: defaultdict[DataFile, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    compacted: list[Sequence[DataFile]] = field(default_factory=list)


class Transaction(Snapshot):
    """Reads and deletes see the lake as it was when the transaction began, without its own writes."""

    def __init__(self, uri: str, number: int, list_files: Callable[[Table], list[DataFile]]) -> None:
        super().__init__(uri, number, list_files)
        self._edits: defaultdict[Table, _Edits] = defaultdict(_Edits)

    def append(self, table: Table, rows: pl.DataFrame) -> None:
        if rows.height:
            self._edits[table].appended.append(table.conform(rows))

    def append_files(self, table: Table, files: Sequence[Encoded]) -> None:
        if files:
            self._edits[table].encoded += files

    def delete(self, table: Table, matching: pl.DataFrame, window: Window = ALL_TIME) -> None:
        """Deletes the rows that equal a row of `matching` on its columns. `window` says where they are."""
        if matching.is_empty():
            return
        candidates = self.files(table, window)
        holders = (
            self.scan_files(table, candidates, path_as="_path")
            .join(matching.lazy(), on=matching.columns, how="semi", nulls_equal=True)
            .select(pl.col("_path").unique())
            .collect()
        )
        names = {path.rpartition("/")[2] for path in holders["_path"]}
        for file in candidates:
            if file.path.rpartition("/")[2] in names:
                self._edits[table].deleted[file].append(matching)

    def upsert(self, table: Table, rows: pl.DataFrame, window: Window = ALL_TIME) -> None:
        self.delete(table, rows.select(table.key), window)
        self.append(table, rows)

    def replace(self, table: Table, old: pl.DataFrame, new: pl.DataFrame) -> None:
        """Swaps rows read from the table for others, and writes only what differs."""
        old, new = table.conform(old), table.conform(new)
        gone = old.join(new, on=old.columns, how="anti", nulls_equal=True)
        self.delete(
            table, gone.select(table.key), Window.covering(gone[table.time]) if table.time else ALL_TIME
        )
        self.append(table, new.join(old, on=old.columns, how="anti", nulls_equal=True))

    def compact(self, table: Table, files: Sequence[DataFile]) -> None:
        """Rewrites files as fewer. Not to be mixed with deletes from the same table."""
        self._edits[table].compacted.append(files)

    def write_files(self, store: ObjectStore) -> dict[str, Change]:
        """Stores the new Parquet files, which stay invisible until a journal entry lists them."""
        stored: list[str] = []

        def put(table: Table, file: Encoded) -> DataFile:
            path = f"{f'day={file.earliest:%Y-%m-%d}/' if table.daily else ''}{uuid4().hex}.parquet"
            store.put(f"{table.name}/{path}", file.content)
            stored.append(f"{table.name}/{path}")
            return DataFile(path, len(file.content), file.rows, file.earliest, file.latest)

        try:
            with ThreadPoolExecutor(4) as pool:
                return {
                    table.name: Change(
                        [
                            new
                            for files in self._new_files(table)
                            for new in pool.map(partial(put, table), files)
                        ],
                        [*edits.deleted, *(file for group in edits.compacted for file in group)],
                        data_change=bool(edits.appended or edits.encoded or edits.deleted),
                    )
                    for table, edits in self._edits.items()
                }
        except Exception:
            with suppress(Exception):  # On a full disk, each try would otherwise leave the next less room.
                discard(store, stored)
            raise

    def _new_files(self, table: Table) -> Iterator[Iterable[Encoded]]:
        edits = self._edits[table]
        yield edits.encoded
        yield from (encode_files(table, rows) for rows in self._new_contents(table, edits))

    def _new_contents(self, table: Table, edits: _Edits) -> Iterator[pl.DataFrame]:
        """Frames to write, about a file's worth at a time so that memory stays bounded."""
        for group in edits.compacted:
            yield self.scan_files(table, group).collect()
        held: list[pl.LazyFrame] = []
        held_rows = 0
        for file, deletions in sorted(edits.deleted.items(), key=lambda item: item[0].path):
            kept = self.scan_files(table, [file])
            for matching in deletions:
                kept = kept.join(matching.lazy(), on=matching.columns, how="anti", nulls_equal=True)
            held.append(kept)
            held_rows += file.rows
            if held_rows >= table.rows_per_file:
                yield pl.concat(held).collect()
                held, held_rows = [], 0
        if held or edits.appended:
            yield pl.concat([*held, *(rows.lazy() for rows in edits.appended)]).collect()
