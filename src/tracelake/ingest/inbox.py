"""Listing and streaming the inbox, which is only ever read."""

from collections.abc import Iterator
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import Any

import polars as pl

from tracelake.errors import TracelakeError
from tracelake.ingest.containers import Block, Source, cut_into_blocks
from tracelake.lake.storage import is_remote, open_store, resolve
from tracelake.lake.table import INT, TEXT, TIME
from tracelake.settings import Settings

# Hidden files, job markers, and the names under which tools write before they rename.
_NOT_TRACES = r"(^|/)(\.|_SUCCESS$|_temporary/|__MACOSX/)|\.(tmp|part|partial|crdownload)$"
_LISTING = pl.Schema({"path": TEXT, "size": INT, "e_tag": TEXT, "last_modified": TIME})


def check_locations(settings: Settings) -> None:
    """Refuses an inbox and a lake that cannot work together, before anything is written."""
    inbox, lake = resolve(settings.inbox), resolve(settings.lake)
    if f"{lake}/".startswith(f"{inbox.rstrip('/')}/"):
        raise TracelakeError(
            f"The lake ({lake}) is inside the inbox ({inbox}). Put it elsewhere with --lake."
        )
    if is_remote(inbox) and "lake" not in settings.model_fields_set:
        raise TracelakeError(f"The inbox {inbox} is remote, so say where the lake goes, with --lake.")


class Inbox:
    def __init__(self, location: str) -> None:
        self.uri = resolve(location)
        self._store = open_store(self.uri)

    def list_files(self) -> pl.DataFrame:
        pages = (
            pl.DataFrame(page).select(pl.col(name).cast(dtype) for name, dtype in _LISTING.items())
            for page in self._store.list(chunk_size=10_000, return_arrow=True)
        )
        return (
            pl.concat([_LISTING.to_frame(), *pages])
            .filter(~pl.col("path").str.contains(_NOT_TRACES))
            .select(
                "path",
                file=self.uri + "/" + pl.col("path"),
                fingerprint=pl.format(
                    "{}:{}", "size", pl.coalesce("e_tag", pl.col("last_modified").cast(TEXT))
                ),
                size_bytes="size",
                modified_at="last_modified",
            )
        )

    def read_blocks(self, source: Source) -> Iterator[Block]:
        with self._open(source) as stream:
            yield from cut_into_blocks(source, stream)

    def _open(self, source: Source) -> BufferedReader:
        if not is_remote(self.uri):  # The store would hand it over 8 KB at a time, from another thread.
            return Path(source.uri).open("rb")
        chunks = self._store.get(source.path).stream(min_chunk_size=2**20)
        return BufferedReader(_ChunkStream(iter(chunks)), 2**16)


class _ChunkStream(RawIOBase):
    """One response as a file, so that a file replaced meanwhile is never read as a mix of versions."""

    def __init__(self, chunks: Iterator[Any]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
