"""Keeps the number of files bounded, and removes those that must go."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path

from tracelake.lake.journal import DataFile
from tracelake.lake.lake import Lake
from tracelake.lake.storage import discard, is_remote
from tracelake.lake.table import Table
from tracelake.lake.tables import TABLES
from tracelake.lake.transaction import Transaction


def compact(lake: Lake) -> int:
    """Merges each partition's small files. Returns how many were replaced."""
    return sum(
        # One commit a group, so that a tick that commits meanwhile costs little work.
        lake.transact(partial(_merge, table, group))
        for table in TABLES.values()
        for group in _groups(table, lake.current(table).files(table))
    )


def _groups(table: Table, files: list[DataFile]) -> Iterator[list[DataFile]]:
    small = [file for file in files if file.rows < table.rows_per_file // 2]
    for _, partition in groupby(sorted(small, key=lambda f: (f.day, str(f.earliest))), lambda file: file.day):
        group: list[DataFile] = []
        rows = 0
        for file in partition:
            if rows + file.rows > table.rows_per_file:
                yield group
                group, rows = [], 0
            group.append(file)
            rows += file.rows
        if len(group) > 1:
            yield group


def _merge(table: Table, group: list[DataFile], tx: Transaction) -> int:
    still_there = sorted(set(group) & set(tx.files(table)), key=lambda file: file.path)
    if len(still_there) < 2:
        return 0
    tx.compact(table, still_there)
    return len(still_there)


def expire_history(lake: Lake, days: int) -> int:
    """Drops what no state of the last days needs. Returns how many data files."""
    # After a long pause, the state that readers are sent to may itself be that old.
    lake.publish()
    lake.journal.prune(datetime.now(UTC) - timedelta(days=days))
    lake.drop_scratch_notes(datetime.now(UTC) - timedelta(days=1))
    return sum(log.expire(days) for log in lake.logs.values())


def purge_history(lake: Lake) -> int:
    """Deletes every data file that the newest state does not use. Returns how many."""
    stored = {
        item["path"]
        for name in TABLES
        for item in lake.store.list(name).collect()
        if "/_delta_log/" not in item["path"]
    }
    # A writer that is killed on a local disk leaves `name.parquet#1`, which listings hide.
    unfinished = [] if is_remote(lake.uri) else list(Path(lake.uri).rglob("*.parquet#*"))
    # A listed file may belong to a transaction in flight. This entry makes that one start over.
    publication = lake.publish(always=True)
    lake.write_note("history", {"first": publication.number})
    state = lake.published(publication.number)
    unused = stored - {f"{name}/{file.path}" for name, table in TABLES.items() for file in state.files(table)}
    discard(lake.store, unused)
    for leftover in unfinished:
        leftover.unlink(missing_ok=True)
    lake.drop_scratch_notes(datetime.now(UTC))
    return len(unused)
