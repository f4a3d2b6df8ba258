"""A lake: its tables, its journal and what has been published to readers."""

import json
import random
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from obstore.exceptions import AlreadyExistsError

from tracelake.errors import TracelakeError
from tracelake.lake.delta import DeltaLog, TableState
from tracelake.lake.journal import Conflict, DataFile, Entry, Journal, Publication
from tracelake.lake.snapshot import Snapshot
from tracelake.lake.storage import discard, is_remote, open_store, resolve
from tracelake.lake.table import Table
from tracelake.lake.tables import TABLES
from tracelake.lake.transaction import Transaction

FORMAT_VERSION = 1
SCRATCH_NOTES = "scratch"
"""Notes under this name matter only to the run that wrote them."""
_MAX_ATTEMPTS = 200


class HistoryExpired(TracelakeError):
    """The state of the lake that a reader asked for is not kept."""


class Lake:
    """Readers may share one between threads; a writer needs its own."""

    def __init__(self, location: str | Path, *, create: bool = False) -> None:
        self.uri = resolve(location)
        missing = TracelakeError(
            f"There is no lake at {self.uri}. `tracelake run` makes one; --lake names another."
        )
        if not (create or is_remote(self.uri) or Path(self.uri).is_dir()):
            raise missing
        self.store = open_store(self.uri, create=create)
        self.journal = Journal(self.store)
        self.logs = {name: DeltaLog(self.uri, table) for name, table in TABLES.items()}
        self._last_read: tuple[Publication, Snapshot] | None = None
        recorded = self.read_note("format")
        if recorded is None and not create:
            raise missing
        if recorded is None:
            with suppress(AlreadyExistsError):
                self.store.put(
                    _note_path("format"), json.dumps({"version": FORMAT_VERSION}).encode(), mode="create"
                )
        elif recorded["version"] != FORMAT_VERSION:
            raise TracelakeError(
                f"The lake at {self.uri} has format {recorded['version']}, and this tracelake reads format "
                f"{FORMAT_VERSION}. Upgrade tracelake."
            )

    def published(self, as_of: int | None = None) -> Snapshot:
        """For readers: the tables as the latest finished job left them, or as snapshot `as_of` did."""
        entry = self.journal.newest() if as_of is None else self.journal.read(as_of) if as_of else Entry(0)
        if entry is None or (as_of and (entry.publication is None or entry.publication.number != as_of)):
            raise HistoryExpired(f"The lake has no state {as_of}: its history has expired, or never held it.")
        if as_of and as_of < (self.read_note("history") or {"first": 0})["first"]:
            raise HistoryExpired(f"The history of state {as_of} has expired: data was erased since.")
        publication = entry.publication
        if publication is None:
            return Snapshot(self.uri, 0, lambda table: [])
        last_read = self._last_read
        if last_read is None or last_read[0] != publication:

            def list_files(table: Table) -> list[DataFile]:
                return self.logs[table.name].state_at(publication.versions[table.name]).files

            last_read = self._last_read = publication, Snapshot(self.uri, publication.number, list_files)
        return last_read[1]

    def transact[T](self, work: Callable[[Transaction], T]) -> T:
        """Runs `work` on the newest state and commits its writes, all or nothing.

        If another process commits first, `work` runs again. So do slow things before it, and check
        inside it that they still apply. Work that writes nothing is a consistent read.
        """

        def attempt(head: Entry) -> T:
            transaction = Transaction(self.uri, head.number, lambda table: self._state(table, head).files)
            result = work(transaction)
            if changes := transaction.write_files(self.store):
                try:
                    self._commit(Entry(head.number + 1, changes, head.publication))
                except Conflict:
                    discard(self.store, [f"{name}/{f.path}" for name, c in changes.items() for f in c.added])
                    raise
            return result

        return self._retry(attempt)

    def current(self, *tables: Table) -> Snapshot:
        """For stages: the newest state of some tables, published or not."""

        def pin(head: Entry) -> Snapshot:
            files = {table: self._state(table, head).files for table in tables}
            return Snapshot(self.uri, head.number, files.__getitem__)

        return self._retry(pin)

    def publish(self, *, always: bool = False) -> Publication:
        """Shows readers all that has been committed. Every job ends with this."""

        def attempt(head: Entry) -> Publication:
            versions = {name: self._state(table, head).version for name, table in TABLES.items()}
            if head.publication and head.publication.versions == versions and not always:
                return head.publication
            publication = Publication(head.number + 1, datetime.now(UTC), versions)
            self._commit(Entry(publication.number, publication=publication))
            return publication

        return self._retry(attempt)

    def read_note(self, name: str) -> Any:
        """A small JSON document kept beside the tables, or None."""
        try:
            return json.loads(bytes(self.store.get(_note_path(name)).bytes()))
        except FileNotFoundError:
            return None

    def write_note(self, name: str, content: object) -> None:
        self.store.put(_note_path(name), json.dumps(content).encode())

    def drop_scratch_notes(self, before: datetime) -> None:
        notes = self.store.list(f"_tracelake/{SCRATCH_NOTES}").collect()
        discard(self.store, [note["path"] for note in notes if note["last_modified"] < before])

    def _retry[T](self, attempt: Callable[[Entry], T]) -> T:
        for failures in range(_MAX_ATTEMPTS):
            head = self.journal.last_applied()
            for entry in self.journal.after(head):
                self._apply(head := entry)
            try:
                return attempt(head)
            except Conflict:
                time.sleep(random.uniform(0, min(0.05 * failures, 2)))
        raise TracelakeError(f"Other writers kept changing {self.uri}. Nothing is lost: run again.")

    def _state(self, table: Table, head: Entry) -> TableState:
        state = self.logs[table.name].state()
        if state.entry > head.number:
            raise Conflict
        return state

    def _commit(self, entry: Entry) -> None:
        self.journal.append(entry)
        self._apply(entry)

    def _apply(self, entry: Entry) -> None:
        for name, change in entry.changes.items():
            self.logs[name].apply(entry.number, change)
        self.journal.mark_applied(entry)


def _note_path(name: str) -> str:
    return f"_tracelake/{name}.json"
