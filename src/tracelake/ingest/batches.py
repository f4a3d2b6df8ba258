"""Reads new files as parsed batches of bounded size, on several cores when there is enough to do."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice
from multiprocessing import current_process, get_context, parent_process
from threading import Thread
from typing import Any

import polars as pl
from obstore.exceptions import BaseError as StoreError

from tracelake.errors import describe_failure
from tracelake.ingest.containers import Block, Source
from tracelake.ingest.inbox import Inbox
from tracelake.ingest.packed import Packed
from tracelake.ingest.parsing import parse_blocks
from tracelake.settings.ingest import IngestSettings

BATCH_BYTES = 96 * 2**20
CHUNK_BYTES = 12 * 2**20
_CHUNKS_WORTH_A_POOL = 3
_MAX_WORKERS = 8


@dataclass
class Chunk:
    """Blocks to parse together, and how far they take each of their files."""

    blocks: list[Block] = field(default_factory=list)
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    size: int = 0


@dataclass(frozen=True)
class Batch:
    packed: Packed
    files: list[dict[str, Any]]
    """Listings, with `blocks_read` and `complete` as they stand after this batch."""


def read_batches(
    inbox: Inbox, files: pl.DataFrame, settings: IngestSettings, unreadable: dict[str, str]
) -> Iterator[Batch]:
    """Files that the store fails to serve are noted in `unreadable`, and left for the next run."""
    held: list[Packed] = []
    progress: dict[str, dict[str, Any]] = {}
    size = 0
    for chunk, rows in _parse(_chunks(inbox, files, unreadable), settings):
        held.append(rows)
        progress |= chunk.files
        size += chunk.size
        if size >= BATCH_BYTES:
            yield Batch(Packed.join(held), list(progress.values()))
            held, progress, size = [], {}, 0
    if held:
        yield Batch(Packed.join(held), list(progress.values()))


def _chunks(inbox: Inbox, files: pl.DataFrame, unreadable: dict[str, str]) -> Iterator[Chunk]:
    chunk = Chunk()
    for file in files.iter_rows(named=True):
        try:
            blocks = inbox.read_blocks(Source(file["file"], file["path"], file["modified_at"]))
            for block in islice(blocks, file["blocks_read"], None):
                if chunk.size >= CHUNK_BYTES:
                    yield chunk
                    chunk = Chunk()
                chunk.blocks.append(block)
                chunk.size += len(block.content)
                chunk.files[file["file"]] = file = file | {"blocks_read": block.index + 1, "complete": False}
            chunk.files[file["file"]] = file | {"complete": True}
        except FileNotFoundError:
            continue  # Rotated or removed since it was listed.
        except (StoreError, OSError) as error:
            unreadable[file["file"]] = describe_failure(error)
    if chunk.files:
        yield chunk


def _parse(chunks: Iterator[Chunk], settings: IngestSettings) -> Iterable[tuple[Chunk, Packed]]:
    first = list(islice(chunks, _CHUNKS_WORTH_A_POOL))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A daemon process, such as a Celery worker's, may not have children.
    if len(first) < _CHUNKS_WORTH_A_POOL or cores == 1 or current_process().daemon:
        yield from ((chunk, _pack(chunk.blocks, settings)) for chunk in chain(first, chunks))
        return
    workers = min(cores, _MAX_WORKERS)
    with ProcessPoolExecutor(workers, get_context("spawn"), initializer=_end_with_parent) as pool:
        ahead: deque[tuple[Chunk, Future[Packed]]] = deque()
        for chunk in chain(first, chunks):
            ahead.append((chunk, pool.submit(_pack, chunk.blocks, settings)))
            if len(ahead) > 2 * workers:
                done, rows = ahead.popleft()
                yield done, rows.result()
        yield from ((done, rows.result()) for done, rows in ahead)


def _pack(blocks: list[Block], settings: IngestSettings) -> Packed:
    return Packed.of(parse_blocks(blocks, settings))


def _end_with_parent() -> None:
    """Without this, the workers of a killed run would wait for work for ever."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()
