"""One table's Delta log: which files it lists, and commits to it."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import polars as pl
from deltalake import CommitProperties, DeltaTable, Transaction
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction

from tracelake.lake.journal import Change, DataFile
from tracelake.lake.table import Table

HISTORY_DAYS = 35
_APP = "tracelake"
_MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True)
class TableState:
    version: int
    entry: int
    """The last journal entry in this version."""
    files: list[DataFile]


class DeltaLog:
    def __init__(self, lake_uri: str, table: Table) -> None:
        self.table = table
        self.uri = f"{lake_uri}/{table.name}"
        self._handle: DeltaTable | None = None
        self._state: TableState | None = None

    def state_at(self, version: int) -> TableState:
        return self._describe(DeltaTable(self.uri, version=version))

    def state(self) -> TableState:
        handle = self.latest()
        if self._state is None or self._state.version != handle.version():
            self._state = self._describe(handle)
        return self._state

    def latest(self) -> DeltaTable:
        """The table at its newest version, created if it is missing."""
        if self._handle is not None:
            self._handle.update_incremental()
            return self._handle
        try:
            self._handle = DeltaTable(self.uri)
        except TableNotFoundError:
            self._handle = self._create()
        return self._handle

    def apply(self, entry: int, change: Change) -> None:
        """Commits a journal entry's change, unless the table has it already."""
        now = int(time.time() * 1000)
        actions: list[AddAction | RemoveAction] = [
            *(
                AddAction(f.path, f.size, self._partition(f), now, change.data_change, self._statistics(f))
                for f in change.added
            ),
            *(
                RemoveAction(
                    f.path, change.data_change, now, size=f.size, partition_values=self._partition(f)
                )
                for f in change.removed
            ),
        ]
        while _last_entry(handle := self.latest()) < entry:
            version = handle.version()
            try:
                # Delta refuses this if, since `latest()`, another process has committed under our app id
                # or changed the table's properties.
                handle.create_write_transaction(
                    actions,
                    mode="append",
                    schema=handle.schema(),
                    partition_by=handle.metadata().partition_columns,
                    commit_properties=CommitProperties(app_transactions=[Transaction(_APP, entry)]),
                )
                return
            except CommitFailedError:
                if self.latest().version() == version:
                    raise

    def expire(self, history_days: int) -> int:
        """Drops the files and log entries that no version of the last days needs. Returns how many files."""
        wanted = _retention(history_days)
        if not wanted.items() <= self.latest().metadata().configuration.items():
            self.latest().alter.set_table_properties(wanted)
        # A full vacuum also finds the files of writers that died before they committed.
        expired = self.latest().vacuum(dry_run=True, full=True)
        if expired:
            self.latest().vacuum(dry_run=False, full=True)
        self.latest().cleanup_metadata()
        return len(expired)

    def _create(self) -> DeltaTable:
        table = self.table
        shape = table.frame().with_columns(day=pl.lit(None, pl.Date)) if table.daily else table.frame()
        # Losing a race to create it is fine; any other failure shows when it is opened below.
        with suppress(CommitFailedError):
            DeltaTable.create(
                self.uri,
                shape.to_arrow().schema,
                mode="ignore",
                partition_by=["day"] if table.daily else None,
                name=table.name,
                description=table.grain,
                # With retries, the loser would commit its own table definition over the winner's.
                commit_properties=CommitProperties(max_commit_retries=0),
                configuration={
                    "delta.checkpointInterval": "20",
                    **_retention(HISTORY_DAYS),
                    # Upkeep expires the log itself, once no reader can be sent to an old version.
                    "delta.enableExpiredLogCleanup": "false",
                    **(
                        {"delta.dataSkippingStatsColumns": table.time}
                        if table.time
                        else {"delta.dataSkippingNumIndexedCols": "0"}
                    ),
                },
            )
        return DeltaTable(self.uri)

    def _describe(self, handle: DeltaTable) -> TableState:
        if handle.protocol().min_reader_version > 1:
            raise DeltaError(
                f"{self.uri} has column mapping or deletion vectors, which tracelake cannot read."
            )
        actions = pl.DataFrame(handle.get_add_actions(flatten=True))
        bounds = [name for name in (f"min.{self.table.time}", f"max.{self.table.time}") if name in actions]
        rows = actions.select("path", "size_bytes", "num_records", *bounds).sort("path").iter_rows()
        return TableState(handle.version(), _last_entry(handle), [DataFile(*row) for row in rows])

    def _partition(self, file: DataFile) -> dict[str, str | None]:
        return {"day": file.day} if self.table.daily else {}

    def _statistics(self, file: DataFile) -> str:
        statistics: dict[str, object] = {"numRecords": file.rows}
        if file.earliest and file.latest:
            # Delta keeps milliseconds, so the upper bound is rounded up.
            bounds = {"minValues": file.earliest, "maxValues": file.latest + _MILLISECOND}
            for name, bound in bounds.items():
                statistics[name] = {self.table.time: bound.isoformat(timespec="milliseconds")[:-6] + "Z"}
            statistics["nullCount"] = {self.table.time: 0}
        return json.dumps(statistics)


def _retention(days: int) -> dict[str, str]:
    return {f"delta.{kind}RetentionDuration": f"interval {days} days" for kind in ("deletedFile", "log")}


def _last_entry(handle: DeltaTable) -> int:
    return handle.transaction_version(_APP) or 0
