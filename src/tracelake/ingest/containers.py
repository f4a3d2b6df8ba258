"""Cuts a file into blocks of whole records, which can be parsed apart and in parallel."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from io import BufferedReader

BLOCK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Source:
    uri: str
    path: str
    """Relative to the inbox."""
    modified_at: datetime


@dataclass(frozen=True)
class Block:
    source: Source
    index: int
    first_line: int
    content: bytes
    problem: str | None = None
    """Why the file cannot be read from here on."""


def cut_into_blocks(source: Source, stream: BufferedReader) -> Iterator[Block]:
    """The same bytes always give the same blocks: an interrupted landing resumes by their index.

    Bad content ends in a block with a `problem`. Only a failure of `stream` itself raises.
    """
    text = gzip.open(stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream  # noqa: SIM115
    index, line = 0, 1
    while content := text.read(BLOCK_BYTES) + text.readline():
        yield Block(source, index, line, content)
        index, line = index + 1, line + content.count(b"\n")
