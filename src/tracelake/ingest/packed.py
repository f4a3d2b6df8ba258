"""Parsed rows in the form in which they travel from a parser's process to the one that commits."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tracelake.ingest.parsing import Parsed
from tracelake.lake.parquet import Encoded, decode_files, encode_files
from tracelake.lake.tables.landed import SPANS

_PLACE = ("record_key", "source_file", "source_index")
_DECIDING = ("trace_id", "organization", "project", "user_id", "conversation_key", "type", "part", "as_sent")
_TIMING = ("start_time", "duration_ns", "time_inferred")


@dataclass(frozen=True)
class Packed:
    """Spans come as finished Parquet files, which most batches store without ever opening."""

    rows: Parsed
    """Its spans are outlines: only the columns that decide whether they land."""
    span_files: list[Encoded]

    @classmethod
    def of(cls, parsed: Parsed) -> Packed:
        spans = parsed[SPANS.name]
        outlines = spans.select(*_PLACE, *_DECIDING, *_TIMING)
        return cls(parsed | {SPANS.name: outlines}, list(encode_files(SPANS, spans)))

    @classmethod
    def join(cls, parts: Sequence[Packed]) -> Packed:
        rows = {name: pl.concat([part.rows[name] for part in parts]) for name in parts[0].rows}
        return cls(rows, [file for part in parts for file in part.span_files])

    def whole_spans(self, outlines: pl.DataFrame) -> pl.DataFrame:
        if outlines.is_empty():
            return SPANS.frame()
        spans = decode_files(SPANS, self.span_files).unique(_PLACE)
        return outlines.select(_PLACE).join(spans, on=_PLACE, maintain_order="left").select(spans.columns)
