"""The write-ahead journal that makes a change to several Delta tables atomic.

A writer stores its Parquet files, then creates the next numbered entry, which lists them. Creating
it is the commit: only one writer can, and whoever finds it copies it into the tables' Delta logs.
So there is no lock to wait for, and nothing to undo after a crash.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec
from obstore.exceptions import AlreadyExistsError

from tracelake.lake.storage import discard

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_FOLDER = "_tracelake/journal"
_APPLIED = "_tracelake/applied"


class Conflict(Exception):
    """Another writer committed first."""


class DataFile(msgspec.Struct, frozen=True):
    path: str
    size: int
    rows: int
    earliest: datetime | None = None
    latest: datetime | None = None

    @property
    def day(self) -> str:
        """Its partition, or "" in a table that has none."""
        return self.path.rpartition("/")[0].removeprefix("day=")


class Change(msgspec.Struct):
    added: list[DataFile]
    removed: list[DataFile]
    data_change: bool = True


class Publication(msgspec.Struct, frozen=True):
    """The versions of the tables at the end of a job."""

    number: int
    published_at: datetime
    versions: dict[str, int]


class Entry(msgspec.Struct):
    number: int
    changes: dict[str, Change] = {}
    publication: Publication | None = None
    """The latest one, carried forward so that readers need only the newest entry."""


class Journal:
    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    def read(self, number: int) -> Entry | None:
        try:
            return msgspec.json.decode(self._store.get(_path(number)).bytes(), type=Entry)
        except FileNotFoundError:
            return None

    def last_applied(self) -> Entry:
        """An entry known to be in the Delta logs. Later ones may be too."""
        try:
            number = int(bytes(self._store.get(_APPLIED).bytes()))
        except FileNotFoundError:
            return Entry(0)
        return self.read(number) or self.read(max(self._stored())) or Entry(0)

    def after(self, entry: Entry) -> Iterator[Entry]:
        while following := self.read(entry.number + 1):
            entry = following
            yield entry

    def newest(self) -> Entry:
        applied = self.last_applied()
        return [applied, *self.after(applied)][-1]

    def append(self, entry: Entry) -> None:
        try:
            self._store.put(_path(entry.number), msgspec.json.encode(entry), mode="create")
        except AlreadyExistsError as error:
            # A request that was retried after it had succeeded collides with itself.
            if self.read(entry.number) != entry:
                raise Conflict from error

    def mark_applied(self, entry: Entry) -> None:
        self._store.put(_APPLIED, str(entry.number).encode())

    def prune(self, before: datetime) -> None:
        """Drops entries written before a time, and with them the states that readers could ask for."""
        applied = self.last_applied().number
        stored = self._stored()
        discard(self._store, [_path(n) for n, written in stored.items() if written < before and n < applied])

    def _stored(self) -> dict[int, datetime]:
        return {
            int(item["path"].rpartition("/")[2].removesuffix(".json")): item["last_modified"]
            for item in self._store.list(_FOLDER).collect()
        }


def _path(number: int) -> str:
    return f"{_FOLDER}/{number:012}.json"
