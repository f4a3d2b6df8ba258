"""Gives what was set aside another try, after a change of settings or an upgrade."""

import polars as pl

from tracelake.ingest.landing import LandingReport, land, land_rows
from tracelake.ingest.packed import Packed
from tracelake.ingest.parsing import parse_rejects
from tracelake.lake import Transaction
from tracelake.lake.storage import resolve
from tracelake.lake.tables.inbox import FILES, REJECTS
from tracelake.run import Run

_BATCH_REJECTS = 20_000


def retry_rejects(run: Run) -> LandingReport:
    """A record is read from its kept text, so its file need not exist. A whole file is read again."""
    run.lake.transact(_mark_files_unread)
    kept = (
        run.lake.current(REJECTS)
        .scan(REJECTS)
        .filter(pl.col("raw").is_not_null())
        .select("reject_id")
        .collect()
    )
    report = land(run)
    for ids in kept.iter_slices(_BATCH_REJECTS):

        def retry(tx: Transaction, ids: pl.DataFrame = ids) -> pl.DataFrame:
            rejects = tx.scan(REJECTS).join(ids.lazy(), on="reject_id", how="semi").collect()
            parsed = parse_rejects(rejects, resolve(run.settings.inbox), run.settings.ingest)
            tx.delete(
                REJECTS, rejects.select("reject_id").join(parsed[REJECTS.name], on="reject_id", how="anti")
            )
            return land_rows(run, tx, Packed.of(parsed))

        report.add(run.lake.transact(retry))
    return report


def _mark_files_unread(tx: Transaction) -> None:
    tx.delete(FILES, tx.scan(REJECTS).filter(pl.col("raw").is_null()).select("file").unique().collect())
