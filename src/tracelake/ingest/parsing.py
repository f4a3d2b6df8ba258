"""From blocks to rows. It touches no storage, so it can run in worker processes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from tracelake.ids import conversation_key, derive_uuid
from tracelake.ingest.attribution import Attribution
from tracelake.ingest.containers import Block, Source
from tracelake.ingest.framing import find_records
from tracelake.ingest.limits import MAX_RECORD_BYTES
from tracelake.ingest.readers import NATIVE, UNSUPPORTED, Format, Reading, recognise
from tracelake.ingest.readers.native import EVENT_TYPES, NativeSpans, tidy
from tracelake.ingest.readers.native_events import read_event
from tracelake.ingest.records import Feedback, Judgement, Record, Rejected, Span
from tracelake.ingest.settling.parts import join_parts
from tracelake.ingest.settling.prices import with_list_prices
from tracelake.ingest.times import EPOCH, MICROSECOND
from tracelake.ingest.values import BadJson, BadRecord, decode, encode
from tracelake.lake.table import INT, TEXT, TIME, Table
from tracelake.lake.tables.inbox import REJECTS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.settings.ingest import IngestSettings

_TABLES: dict[type[Record], Table] = {Span: SPANS, Feedback: FEEDBACK, Judgement: JUDGEMENTS}
_MAX_REJECTS_A_BLOCK = 50_000

Parsed = dict[str, pl.DataFrame]
"""Rows by table name, for `spans`, `feedback`, `judgements` and `rejects`. Duplicates are still in."""


def parse_blocks(blocks: Sequence[Block], settings: IngestSettings) -> Parsed:
    parser = Parser(settings)
    for block in blocks:
        parser.read(block)
    return parser.finish()


def parse_rejects(rejects: pl.DataFrame, inbox_uri: str, settings: IngestSettings) -> Parsed:
    """Reads the `raw` text of rows of `rejects` again. What still fails keeps its id, with today's reason."""
    parser = Parser(settings)
    for reject in rejects.filter(pl.col("raw").is_not_null()).iter_rows(named=True):
        source = Source(reject["file"], reject["file"].removeprefix(f"{inbox_uri}/"), reject["modified_at"])
        before = len(parser.rejects)
        parser.read(Block(source, 0, reject["line"] or 1, reject["raw"].encode()))
        for again in parser.rejects[before:]:
            if again["raw"] == reject["raw"]:
                again |= {"reject_id": reject["reject_id"], "at_end": reject["at_end"]}
                if again["reason"].startswith("Not valid JSON"):  # The first reading saw the real bytes.
                    again["reason"] = reject["reason"]
    return parser.finish()


class Parser:
    def __init__(self, settings: IngestSettings) -> None:
        self._settings = settings
        self._native = NativeSpans()
        self._records: dict[type[Record], list[Record]] = {kind: [] for kind in _TABLES}
        self._sources: list[Source] = []
        self._row_counts: list[dict[object, int]] = []
        self.rejects: list[dict[str, Any]] = []
        self.formats: Counter[str] = Counter()
        """How many records of each format were seen."""

    def read(self, block: Block) -> None:
        self._block = block
        self._reading = Reading(Attribution(self._settings, block.source.path))
        self._native.start_file(self._reading.attribution)
        self._position = (block.first_line << 32) + block.first_column - 1
        self._reject_limit = len(self.rejects) + _MAX_REJECTS_A_BLOCK
        self._ended_in_record = False
        self._read_lines(block)
        if block.problem and not (block.cut_short and self._ended_in_record):
            whole_file = block.index == 0 and not block.content and block.last
            line = None if whole_file else block.first_line + block.content.count(b"\n")
            self._reject(line, block.problem, None, at_end=block.cut_short)
        self._sources.append(block.source)
        counts: dict[object, int] = {kind: len(records) for kind, records in self._records.items()}
        self._row_counts.append(counts | {NativeSpans: len(self._native)})

    def _read_lines(self, block: Block) -> None:
        """Takes each line as a native trace, and looks more closely only where that fails."""
        content, add_usual = block.content, self._native.add_usual
        offset = done = 0
        for line, raw in enumerate(content.split(b"\n"), block.first_line):
            start, offset = offset, offset + len(raw) + 1
            if start < done or add_usual(raw, line, line << 32 if start else self._position + 1):
                continue
            if raw and not raw.isspace():
                done = self._read_from(start, offset, line)

    def _read_from(self, offset: int, line_end: int, line: int) -> int:
        """Reads the records that start on this line, and on any line where one of them ends."""
        content = self._block.content
        if content.startswith(b'{"', offset) and content[offset:line_end].rstrip().endswith(b"}"):
            try:
                raw = content[offset:line_end].rstrip()
                self._read_record(decode(raw), raw, line)
                return line_end
            except BadRecord:
                pass
        for start, stop in find_records(content, offset, len(content)):
            if start >= line_end:
                return content.rfind(b"\n", 0, start) + 1
            line += content.count(b"\n", offset, start)
            offset = start
            if len(self.rejects) >= self._reject_limit:
                self._reject(line, "Too many bad records: these were set aside together", content[start:])
                break
            self._read_text(content[start:stop].rstrip(b", \t\r\n"), line, stop)
            if stop >= line_end:
                line_end = content.find(b"\n", stop - 1) + 1 or len(content)
        return len(content)

    def _read_text(self, raw: bytes, line: int, stop: int) -> None:
        if self._native.add_usual(raw, line, self._next_position(line)):
            return
        try:
            record = decode(raw)
        except BadRecord as error:
            block = self._block
            at_end = isinstance(error, BadJson) and block.last and _is_unfinished(block.content, raw, stop)
            self._ended_in_record |= at_end
            self._reject(
                line, "The file ends in the middle of this record" if at_end else str(error), raw, at_end
            )
        else:
            self._read_record(record, raw, line)

    def _read_record(self, record: Any, raw: bytes, line: int) -> None:
        try:
            if not (found := recognise(record)):
                raise BadRecord(_why_unread(record))
            if found is not NATIVE:
                results = _read_foreign(found, record, self._reading)
                self.formats[found.name] += 1
            elif tidy(record)["type"] in EVENT_TYPES:
                results = [read_event(record, self._reading.attribution)]
                self.formats[found.name] += 1
            else:
                return self._native.add(record, line, self._next_position(line))
        except BadRecord as error:
            return self._reject(line, str(error), raw)
        for result in results:
            if isinstance(result, Rejected):
                self._reject(line, result.reason, encode(result.record))
            else:
                result.source_line, result.source_index = line, self._next_position(line)
                self._records[type(result)].append(result)
        return None

    def _next_position(self, line: int) -> int:
        self._position = max(line << 32, self._position + 1)
        return self._position

    def _reject(self, line: int | None, reason: str, raw: bytes | None, at_end: bool = False) -> None:
        source = self._block.source
        # Bytes that are not UTF-8 are shown as \xNN. That is no JSON escape, so a retry cannot land them.
        text = None if raw is None or len(raw) > MAX_RECORD_BYTES else raw.decode(errors="backslashreplace")
        self.rejects.append(
            {
                "reject_id": derive_uuid(source.uri, line, reason if text is None else text),
                "file": source.uri,
                "line": line,
                "reason": reason,
                "raw": text,
                "at_end": at_end,
                "modified_at": source.modified_at,
            }
        )

    def count_records(self) -> int:
        return len(self._native) + sum(map(len, self._records.values()))

    def finish(self) -> Parsed:
        parsed = {
            table.name: self._complete(table, kind, _to_frame(table, self._records[kind]))
            for kind, table in _TABLES.items()
        }
        parsed[SPANS.name] = join_parts(parsed[SPANS.name])
        if len(self._native):
            self.formats[NATIVE.name] += len(self._native)
            native = self._complete(SPANS, NativeSpans, self._native.to_frame())
            parsed[SPANS.name] = pl.concat([with_list_prices(native), parsed[SPANS.name]])
        return parsed | {REJECTS.name: REJECTS.frame(self.rejects)}

    def _complete(self, table: Table, kind: object, rows: pl.DataFrame | None) -> pl.DataFrame:
        """Adds what comes from the file, and nulls for the columns that the reader had nothing for."""
        if rows is None:
            return table.frame()
        ends = pl.Series([counts[kind] for counts in self._row_counts], dtype=INT)
        block = ends.search_sorted(pl.int_range(rows.height, eager=True), side="right")
        files = pl.Series([source.uri for source in self._sources], dtype=TEXT)
        times = pl.Series(
            [(source.modified_at - EPOCH) // MICROSECOND for source in self._sources], dtype=INT
        )
        rows = rows.with_columns(
            pl.lit(None, dtype).alias(name)
            for name, dtype in table.schema.items()
            if name not in rows.columns
        ).with_columns(
            pl.col("time").fill_null(times.gather(block)).cast(TIME).alias(str(table.time)),
            time_inferred=pl.col("time_inferred").fill_null(pl.col("time").is_null()),
            source_file=files.gather(block),
        )
        if table is SPANS:
            rows = rows.with_columns(pl.col("status").fill_null("Unset"))
        return with_conversation_keys(rows).select(table.schema.names())


def _read_foreign(found: Format, record: Any, reading: Reading) -> list[Record | Rejected]:
    try:
        return list(found.read(record, reading))
    except RecursionError:
        raise BadRecord("The record has JSON within strings that is nested too deeply") from None


def _why_unread(record: Any) -> str:
    if type(record) is not dict:
        return "A record must be a JSON object"
    return str(record.get("tracelake.unreadable", UNSUPPORTED))[:300]


def _is_unfinished(content: bytes, raw: bytes, stop: int) -> bool:
    """Whether more bytes could mend it. A last line that has its line feed is merely broken."""
    if not raw.startswith((b"{", b"[")) or content[stop : stop + 64].strip():
        return False
    if stop + 64 < len(content):
        return False
    if b"\n" not in raw and len(raw) > 1 and content.endswith(b"\n"):
        return False
    return not raw.endswith(b"}") or raw.count(b"{") > raw.count(b"}")


def _to_frame(table: Table, records: list[Record]) -> pl.DataFrame | None:
    if not records:
        return None
    # Through JSON, because both ends are compiled and the many null fields cost nothing.
    return pl.read_ndjson(msgspec.json.Encoder().encode_lines(records), schema={**table.schema, "time": INT})


def with_conversation_keys(rows: pl.DataFrame) -> pl.DataFrame:
    ids = ["organization", "project", "conversation_id"]
    distinct = rows.select(ids).unique().drop_nulls()
    keys = pl.Series("conversation_key", [conversation_key(*row) for row in distinct.iter_rows()], INT)
    found = rows.select(ids).join(distinct.with_columns(keys), on=ids, how="left", maintain_order="left")
    return rows.with_columns(found["conversation_key"])
