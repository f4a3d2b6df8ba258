"""From blocks to rows. It touches no storage, so it can run in worker processes."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import msgspec
import polars as pl

from tracelake.ids import conversation_key, derive_uuid
from tracelake.ingest.containers import Block
from tracelake.ingest.readers import native
from tracelake.ingest.records import BadRecord, Feedback, Judgement, Record, Span
from tracelake.lake.table import INT, TIME, Table
from tracelake.lake.tables.inbox import REJECTS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.settings.ingest import IngestSettings

_TABLES: dict[type[Record], Table] = {Span: SPANS, Feedback: FEEDBACK, Judgement: JUDGEMENTS}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Parsed = dict[str, pl.DataFrame]
"""Rows by table name, for `spans`, `feedback`, `judgements` and `rejects`. Duplicates are still in."""


def parse_blocks(blocks: Sequence[Block], settings: IngestSettings) -> Parsed:
    records: dict[type[Record], list[Record]] = {kind: [] for kind in _TABLES}
    rejects: list[dict[str, object]] = []
    for block in blocks:
        file_time = (block.source.modified_at - _EPOCH) // timedelta(microseconds=1)
        for offset, raw in enumerate(block.content.split(b"\n")):
            if not raw.strip():
                continue
            line = block.first_line + offset
            try:
                found = native.read(msgspec.json.decode(raw, type=dict))
            except (BadRecord, msgspec.DecodeError) as error:
                rejects.append(_reject(block, line, str(error), raw.decode(errors="replace")))
                continue
            for record in found:
                record.source_file, record.source_line = block.source.uri, line
                record.source_index = block.index << 32 | offset
                if record.time is None:
                    record.time, record.time_inferred = file_time, True
                records[type(record)].append(record)
    parsed = {table.name: _to_frame(table, records[kind]) for kind, table in _TABLES.items()}
    parsed[SPANS.name] = parsed[SPANS.name].with_columns(pl.col("status").fill_null("Unset"))
    return parsed | {REJECTS.name: REJECTS.frame(rejects)}


def _reject(block: Block, line: int | None, reason: str, raw: str | None) -> dict[str, object]:
    return {
        "reject_id": derive_uuid(block.source.uri, line, raw),
        "file": block.source.uri,
        "line": line,
        "reason": reason,
        "raw": raw,
        "at_end": False,
        "modified_at": block.source.modified_at,
    }


def _to_frame(table: Table, records: list[Record]) -> pl.DataFrame:
    if not records:
        return table.frame()
    # Through JSON, because both ends are compiled and the many null fields cost nothing.
    rows = pl.read_ndjson(msgspec.json.Encoder().encode_lines(records), schema={**table.schema, "time": INT})
    return table.conform(
        with_conversation_keys(rows).with_columns(
            pl.col("time").cast(TIME).alias(str(table.time)), pl.col("time_inferred").fill_null(False)
        )
    )


def with_conversation_keys(rows: pl.DataFrame) -> pl.DataFrame:
    ids = ["organization", "project", "conversation_id"]
    distinct = rows.select(ids).unique().drop_nulls()
    keys = pl.Series("conversation_key", [conversation_key(*row) for row in distinct.iter_rows()], INT)
    return rows.drop("conversation_key").join(
        distinct.with_columns(keys), on=ids, how="left", maintain_order="left"
    )
