"""Lands new and changed inbox files, exactly once."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import polars as pl

from tracelake.conversations.queue import touch_conversations
from tracelake.erasure.keys import of_erased_users, remember_erasures, without_erased_ids
from tracelake.ids import derive_key
from tracelake.ingest.batches import Batch, read_batches
from tracelake.ingest.inbox import Inbox, check_locations
from tracelake.ingest.packed import Packed
from tracelake.ingest.parsing import Parsed
from tracelake.ingest.reconcile import drop_duplicates, link_traces
from tracelake.ingest.rejects import drop_outdated_rejects, note_unreadable, set_aside
from tracelake.lake import Table, Transaction, Window
from tracelake.lake.table import INT, TEXT
from tracelake.lake.tables.inbox import ERASURES, FILES, REJECTS, REPEATS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.run import Run

_COUNTS = ("landed", "duplicates", "erased", "rejected", "untimed")
_FILE_VERSION = list(FILES.key)


@dataclass
class LandingReport:
    files: int = 0
    spans: int = 0
    feedback: int = 0
    judgements: int = 0
    duplicates: int = 0
    erased: int = 0
    rejected: int = 0
    untimed: int = 0

    def add(self, outcomes: pl.DataFrame) -> None:
        landed = dict(outcomes.group_by("table").agg(pl.sum("landed")).iter_rows())
        for table in (SPANS, FEEDBACK, JUDGEMENTS):
            setattr(self, table.name, getattr(self, table.name) + landed.get(table.name, 0))
        for name in _COUNTS[1:]:
            setattr(self, name, getattr(self, name) + int(outcomes[name].sum()))


class _Overtaken(Exception):
    """Another run landed part of the batch first."""


def land(run: Run) -> LandingReport:
    check_locations(run.settings)
    inbox = Inbox(run.settings.inbox)
    report = LandingReport()
    unreadable: dict[str, str] = {}
    while True:
        unread = _unread_files(run, inbox)
        position = dict(unread.select("file", "blocks_read").iter_rows())
        try:
            with run.progress("Landing", int(unread["size_bytes"].sum())) as advance:
                for batch in read_batches(inbox, unread, run.settings.ingest, unreadable):
                    report.add(run.lake.transact(partial(_land_batch, run, batch, position)))
                    position |= {file["file"]: file["blocks_read"] for file in batch.files}
                    finished = [file["size_bytes"] for file in batch.files if file["complete"]]
                    report.files += len(finished)
                    advance(sum(finished))
            break
        except _Overtaken:
            continue
    if unreadable:
        run.lake.transact(lambda tx: note_unreadable(tx, unreadable, run.now))
        report.rejected += len(unreadable)
    return report


def _unread_files(run: Run, inbox: Inbox) -> pl.DataFrame:
    listed = inbox.list_files().filter(~pl.col("file").str.starts_with(f"{run.lake.uri}/"))
    seen = run.lake.current(FILES).scan(FILES).select(*FILES.key, "blocks_read", "complete").collect()
    unread = listed.join(seen, on=_FILE_VERSION, how="left").filter(~pl.col("complete").fill_null(False))
    shard_keys = pl.Series([derive_key(path) for path in unread["path"]], dtype=INT)
    return (
        unread.filter(run.shard.owns(pl.lit(shard_keys)))
        .with_columns(pl.col("blocks_read").fill_null(0))
        .sort("path")
    )


def _land_batch(run: Run, batch: Batch, position: dict[str, int], tx: Transaction) -> pl.DataFrame:
    files = pl.DataFrame(batch.files, infer_schema_length=None)
    history = tx.scan(FILES).filter(pl.col("file").is_in(files["file"].implode())).collect()
    before = history.join(files, on=_FILE_VERSION, how="semi")
    for file, blocks_read, complete in before.select("file", "blocks_read", "complete").iter_rows():
        if complete or blocks_read != position[file]:
            raise _Overtaken
    grown = files.join(history, on="file").filter(pl.col("size_bytes") > pl.col("size_bytes_right"))
    resumed_at = {file: position[file] for file in files["file"]}
    drop_outdated_rejects(tx, resumed_at, grown["file"].to_list(), batch.packed.rows[REJECTS.name])
    outcomes = land_rows(run, tx, batch.packed)
    totals = pl.concat([outcomes.drop("table"), before.select("file", *_COUNTS)]).group_by("file").sum()
    after = files.join(totals, on="file", how="left").with_columns(
        pl.col(_COUNTS).fill_null(0), landed_at=run.now
    )
    tx.replace(FILES, before, after)
    return outcomes


def land_rows(run: Run, tx: Transaction, packed: Packed) -> pl.DataFrame:
    """Writes what is new, and returns what became of the records: counts by table and file."""
    outcomes, parsed = [], packed.rows
    erased = _erased_keys(run, tx, parsed)
    for table in (SPANS, FEEDBACK, JUDGEMENTS):
        rows = parsed[table.name]
        kept = _drop_erased(run, table, rows, erased)
        new = drop_duplicates(tx, table, kept)
        if new.height < kept.height:
            _note_repeats(tx, kept, new)
        if table is SPANS:
            _land_spans(tx, packed, new, erased)
        else:
            tx.append(table, new)
        outcomes += [
            _tally(table, rows, erased=1),
            _tally(table, kept, erased=-1, duplicates=1),
            _tally(table, new, duplicates=-1, landed=1),
            _tally(table, new.select("source_file").filter(new["time_inferred"]), untimed=1),
        ]
    rejects = parsed[REJECTS.name].unique("reject_id", maintain_order=True)
    set_aside(tx, without_erased_ids(rejects, erased), run.now)
    outcomes.append(_tally(REJECTS, rejects.select(source_file="file"), rejected=1))
    return pl.concat(outcomes)


def _land_spans(tx: Transaction, packed: Packed, new: pl.DataFrame, erased: pl.Series) -> None:
    if new["as_sent"].null_count() == packed.rows[SPANS.name].height:
        # All are new, and none can change another.
        tx.append_files(SPANS, packed.span_files)
        return touch_conversations(tx, new.lazy())
    outdated, written = link_traces(tx, packed.whole_spans(new))
    if erased.len():  # Linking may have tied spans to a forgotten conversation.
        written = written.filter(~pl.col("conversation_key").is_in(erased.implode()))
    tx.delete(SPANS, outdated.select(SPANS.key), Window.covering(outdated["start_time"]))
    tx.append(SPANS, written)
    return touch_conversations(tx, pl.concat([outdated, written]).lazy())


def _note_repeats(tx: Transaction, records: pl.DataFrame, new: pl.DataFrame) -> None:
    pairs = [
        rows.select("conversation_key", file="source_file").drop_nulls().unique() for rows in (records, new)
    ]
    repeats = pairs[0].join(pairs[1], on=REPEATS.key, how="anti")
    known = tx.scan_conversations(REPEATS, repeats["conversation_key"]).collect()
    tx.append(REPEATS, repeats.join(known, on=REPEATS.key, how="anti"))


def _erased_keys(run: Run, tx: Transaction, parsed: Parsed) -> pl.Series:
    """What was forgotten, and any further conversation that a forgotten user turns up in."""
    erased = tx.scan(ERASURES).collect()["erasure_key"]
    if erased.is_empty():
        return erased
    theirs = of_erased_users(parsed[SPANS.name], erased)["conversation_key"].drop_nulls().unique()
    remember_erasures(tx, theirs, run.now)
    return pl.concat([erased, theirs])


def _drop_erased(run: Run, table: Table, rows: pl.DataFrame, erased: pl.Series) -> pl.DataFrame:
    if days := run.settings.retention_days:
        rows = rows.filter(pl.col(str(table.time)) >= run.now - timedelta(days=days))
    if erased.is_empty():
        return rows
    rows = rows.filter(~pl.col("conversation_key").is_in(erased.implode()).fill_null(False))
    return rows.join(of_erased_users(rows, erased), on=table.key, how="anti", maintain_order="left")


def _tally(table: Table, rows: pl.DataFrame, **signs: int) -> pl.DataFrame:
    return (
        rows.group_by(file="source_file")
        .len()
        .select(
            "file",
            *((pl.col("len").cast(INT) * signs.get(name, 0)).alias(name) for name in _COUNTS),
            table=pl.lit(table.name, TEXT),
        )
    )
