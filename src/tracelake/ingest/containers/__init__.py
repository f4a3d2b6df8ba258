"""Cuts a file into blocks of whole records, which can be parsed apart and in parallel."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from io import BufferedReader
from itertools import islice

from tracelake.ingest.containers import binary, tabular
from tracelake.ingest.containers.streams import Buffer, Unreadable, as_utf8, decompressed
from tracelake.ingest.framing import BETWEEN_RECORDS, find_next_record, find_records
from tracelake.ingest.limits import MAX_RECORD_BYTES, TOO_LARGE
from tracelake.ingest.readers import UNSUPPORTED, recognise
from tracelake.ingest.values import BadRecord, decode

BLOCK_BYTES = 4 * 2**20

_RECORDS_TO_RECOGNISE = 1_000
_LOOKS_LIKE_A_RECORD = re.compile(rb"""\[?\s*\{\s*(["']?\w*\s*\Z|["']?[\w.]+["']?\s*(:|\Z))""")
_BESIDE_LANGFUSE_TRACES = re.compile(r"(^|/)(scores|manifests)/[^/]+$")
_OPENS_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*+\[\s*+(\{|\Z)")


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
    """In a file that has no lines, the number of the first row or message."""
    content: bytes
    """JSON records in any layout."""
    problem: str | None = None
    """Why what follows the content was not read."""
    first_column: int = 0
    last: bool = False
    cut_short: bool = False
    """The problem is that the file ends too soon."""


def cut_into_blocks(source: Source, stream: BufferedReader) -> Iterator[Block]:
    """The same bytes always give the same blocks: an interrupted landing resumes by their index.

    Bad content ends in a block with a `problem`. Only a failure of `stream` itself raises.
    """
    text = _as_json_text(decompressed(Buffer(iter(partial(stream.read, 2**20), b""))))
    in_array = bool(_OPENS_ARRAY.match(text.peek(1024)))
    index, line, column = 0, 1, 0
    while True:
        size, oversized = _find_cut(text)
        block = Block(source, index, line, text.take(size), first_column=column)
        if index == 0 and (str(text.fault) == UNSUPPORTED or not _holds_traces(block.content)):
            if not _BESIDE_LANGFUSE_TRACES.search(source.path):
                yield Block(source, 0, 1, b"", UNSUPPORTED, last=True)
            return
        line += (breaks := block.content.count(b"\n"))
        column = size - block.content.rfind(b"\n") - 1 + (0 if breaks else column)
        if oversized:
            yield replace(block, problem=TOO_LARGE)
            line += _skip_record(text)
        elif text.fill(1):
            yield block
        else:
            yield _as_last(block, text.fault, in_array)
            return
        index += 1


def _as_json_text(content: Buffer) -> Buffer:
    """Rows and protobuf messages become JSON Lines, so that readers and retries know one encoding."""
    if lines := binary.as_json_lines(content):
        return Buffer(lines)
    content = as_utf8(content)
    return Buffer(lines) if (lines := tabular.as_json_lines(content)) else content


def _find_cut(text: Buffer) -> tuple[int, bool]:
    """Where the next block ends, and whether a record too large to hold comes right after it."""
    near = BLOCK_BYTES + BLOCK_BYTES // 4
    if (end := text.fill(near)) < near:
        return end, False
    if boundary := BETWEEN_RECORDS.search(text.held, BLOCK_BYTES, end):
        return boundary.end(), False
    end = text.fill(BLOCK_BYTES + MAX_RECORD_BYTES + 1)
    for start, stop in find_records(text.held, 0, end):
        if start >= BLOCK_BYTES:
            return start, False
        if stop - start > MAX_RECORD_BYTES:
            return start, True
    return end, False


def _skip_record(text: Buffer) -> int:
    """Returns how many lines it took up."""
    following, lines = find_next_record(text.held, 0), 0
    while True:
        end = text.fill(BLOCK_BYTES + 1024)
        found = following.search(text.held, 1, end)
        lines += text.take(found.start() if found else min(end, BLOCK_BYTES)).count(b"\n")
        if found or end <= BLOCK_BYTES:
            return lines


def _holds_traces(content: bytes) -> bool:
    """False only if there are records, and none is in a supported format or too broken to tell."""
    empty = True
    for start, stop in islice(find_records(content, 0, len(content)), _RECORDS_TO_RECOGNISE):
        empty = False
        try:
            if recognise(decode(content[start:stop])):
                return True
        except BadRecord:
            if _LOOKS_LIKE_A_RECORD.match(content[start : min(stop, start + 200)]):
                return True
    return empty


def _as_last(block: Block, fault: Unreadable | None, in_array: bool) -> Block:
    if not fault and in_array and block.content[-1024:].rstrip().endswith((b"}", b",", b"[")):
        fault = Unreadable("The file ends before its array does", at_end=True)
    if not fault:
        return replace(block, last=True)
    return replace(block, last=True, problem=str(fault), cut_short=fault.at_end)
