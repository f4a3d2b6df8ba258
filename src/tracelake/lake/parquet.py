"""A table's rows as the contents of its Parquet files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO

import polars as pl

from tracelake.lake.table import Table


@dataclass(frozen=True)
class Encoded:
    """A file that is not stored yet. Any process can make one, since that needs no lake."""

    content: bytes
    rows: int
    earliest: datetime | None
    latest: datetime | None


def encode_files(table: Table, rows: pl.DataFrame) -> Iterator[Encoded]:
    for part in _split(table, table.conform(rows)):
        earliest, latest = None, None
        if table.time:
            earliest, latest = part.select(first=pl.min(table.time), last=pl.max(table.time)).row(0)
        buffer = BytesIO()
        part.write_parquet(
            buffer, compression="zstd", compression_level=1, row_group_size=table.rows_per_group
        )
        yield Encoded(buffer.getvalue(), part.height, earliest, latest)


def decode_files(table: Table, files: Sequence[Encoded]) -> pl.DataFrame:
    return pl.concat([table.frame(), *(pl.read_parquet(file.content) for file in files)])


def _split(table: Table, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    if rows.is_empty():
        return
    day = [pl.col(str(table.time)).dt.date().alias("day")] if table.daily else []
    if day or table.order:
        # Sorting copies every column, and many are null throughout.
        filled = [column.name for column in rows if column.null_count() < rows.height]
        order = rows.select(pl.arg_sort_by(*day, *table.order)).to_series()
        rows = rows.with_columns(rows[filled][order])
    start = 0
    for size in rows.select(day[0].rle().struct.field("len")).to_series() if day else [rows.height]:
        yield from rows.slice(start, size).iter_slices(table.rows_per_file)
        start += size
