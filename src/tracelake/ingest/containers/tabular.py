"""The rows of a Parquet or CSV export, as JSON Lines."""

import codecs
import csv
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import msgspec

from tracelake.ingest.containers.streams import Buffer, Unreadable
from tracelake.ingest.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION, MAX_PARQUET_BYTES, MAX_RECORD_BYTES
from tracelake.ingest.readers import EXPORT_FORMATS, UNSUPPORTED, recognise

_PARQUET = b"PAR1"
_HEADER_BYTES = 8192


def as_json_lines(content: Buffer) -> Iterator[bytes] | None:
    """None if the content is neither."""
    head = content.peek(_HEADER_BYTES).removeprefix(codecs.BOM_UTF8)
    if head.startswith(_PARQUET):
        return _parquet_rows(content)
    header = head.partition(b"\n")[0].strip().decode(errors="replace")
    for delimiter in () if header.startswith(("{", "[")) else ",;\t":
        if _is_export([name.strip('"') for name in header.split(delimiter)]):
            return _csv_rows(content, delimiter)
    return None


def _is_export(columns: list[str]) -> bool:
    return recognise(dict.fromkeys(columns)) in EXPORT_FORMATS


def _parquet_rows(content: Buffer) -> Iterator[bytes]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Parquet's index is at its end, so the file is held whole.
    stored = content.take(MAX_PARQUET_BYTES + 1)
    if len(stored) > MAX_PARQUET_BYTES:
        raise Unreadable(f"The Parquet file is larger than {MAX_PARQUET_BYTES // 2**20} MiB")
    allowance = max(FREE_EXPANSION_BYTES, len(stored) * MAX_EXPANSION)
    too_much = Unreadable(f"The Parquet file expands to more than {MAX_EXPANSION} times its size")
    try:
        file = pq.ParquetFile(BytesIO(stored))
        if not _is_export(file.schema_arrow.names):
            raise Unreadable(UNSUPPORTED)
        if sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)) > allowance:
            raise too_much
        for rows in file.iter_batches(batch_size=64):
            lines = b"".join(_line(row) for row in rows.to_pylist(maps_as_pydicts="lossy"))
            if (allowance := allowance - len(lines)) < 0:
                raise too_much
            yield lines
    except pa.ArrowException, OSError, ValueError, OverflowError:
        raise Unreadable(
            "The Parquet file is damaged or cut short", at_end=not stored.endswith(_PARQUET)
        ) from None


def _csv_rows(content: Buffer, delimiter: str) -> Iterator[bytes]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    rows = csv.reader(codecs.iterdecode(_lines(content), "utf-8-sig"), delimiter=delimiter, strict=True)
    try:
        columns, written = next(rows), 0
        line = rows.line_num
        for cells in rows:
            if any(cells):
                row = {name: cell or None for name, cell in zip(columns, cells, strict=False)}
                if len(cells) != len(columns):
                    reason = f"The row has {len(cells)} cells, and the header {len(columns)}"
                    row = {"tracelake.unreadable": reason, "cells": msgspec.json.encode(cells).decode()}
                # Blank lines keep each row on the line where it starts in the CSV.
                yield b"\n" * (line - written) + _line(row)
                written = line + 1
            line = rows.line_num
    except UnicodeDecodeError:
        raise Unreadable("The CSV is not valid UTF-8 from here on. Save the file as UTF-8") from None
    except csv.Error:
        raise Unreadable("The CSV has an unclosed or stray quote here", at_end=not content.fill(1)) from None


def _lines(content: Buffer) -> Iterator[bytes]:
    size = 2**16
    while end := content.fill(size):
        if (stop := content.held.find(b"\n", 0, end) + 1) or end < size:
            yield content.take(stop or end)
        elif (size := size * 2) > MAX_RECORD_BYTES:
            raise Unreadable("The CSV has a line that is too long")
    if content.fault:
        raise content.fault


def _line(row: dict[str, Any]) -> bytes:
    return msgspec.json.encode(row, enc_hook=str) + b"\n"
