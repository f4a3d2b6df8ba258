"""Frames as Arrow IPC streams that any client can read."""

import polars as pl
import pyarrow as pa


def to_arrow_stream(rows: pl.DataFrame) -> bytes:
    table = rows.to_arrow()
    table = table.cast(pa.schema(list(_portable(pa.struct(table.schema)))))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _portable(kind: pa.DataType) -> pa.DataType:
    """Polars prefers large and view types, which not every Arrow library has."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_portable(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.list_(_portable(kind.value_type))
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) else kind
