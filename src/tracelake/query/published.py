"""Reads that outlast an erasure."""

from collections.abc import Callable

import duckdb
from deltalake.exceptions import DeltaError
from polars.exceptions import PolarsError

from tracelake.lake import HistoryExpired, Lake, Snapshot


def read_published[T](lake: Lake, as_of: int | None, read: Callable[[Snapshot], T]) -> T:
    """Runs `read` on the state `as_of`, or on the latest.

    Only an erasure deletes files from under a reader. The read then starts again on the state after
    it, or raises HistoryExpired if it asked for the one that is gone.
    """
    while True:
        snapshot = lake.published(as_of)
        try:
            return read(snapshot)
        except OSError, duckdb.Error, PolarsError, DeltaError:
            if _is_kept(lake, snapshot):
                raise


def _is_kept(lake: Lake, snapshot: Snapshot) -> bool:
    try:
        lake.published(snapshot.number)
    except HistoryExpired:
        return False
    return True
