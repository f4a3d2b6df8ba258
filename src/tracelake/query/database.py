"""Runs SQL over a snapshot in DuckDB.

A statement names what it reads, and this module supplies it, narrowed to the reader's scope:
`lake_x` is table x, `window_x` is its rows in the window, and `view_x` is sql/views/x.sql.
"""

import glob
import re
from collections.abc import Sequence
from functools import cache

import duckdb
import polars as pl

from tracelake.lake import ALL_TIME, Snapshot, Table, Window
from tracelake.lake.storage import is_remote
from tracelake.lake.table import ATTRIBUTION
from tracelake.lake.tables import TABLES
from tracelake.query.errors import TooCostly
from tracelake.query.scope import EVERYTHING, Scope
from tracelake.settings.server import ServerSettings
from tracelake.sql import read_sql

_RELATION = re.compile(r"\b(?:lake|window|view)_[a-z_]+\b")
_PARAMETER = re.compile(r"\$(\w+)")

# Views that are left-joined only to add these columns. DuckDB reads the join's keys even when none is used.
_JOINED_FOR = {
    "view_memberships": ("pattern_id", "pattern_name", "assignment_score", "assignment_method"),
    "view_predecessors": ("replaces_observation_id",),
    "view_inherited": tuple(ATTRIBUTION),
}

_limits = ServerSettings()


class Parameters(dict[str, object]):
    """The values of a statement. Nothing that a user gave is ever part of its text."""

    def bind(self, value: object) -> str:
        name = f"p{len(self)}"
        self[name] = value
        return f"${name}"


def limit_queries(settings: ServerSettings) -> None:
    """Sets the time that one query may take, and the memory that all of this process's share."""
    global _limits
    _limits = settings


def run_sql(
    snapshot: Snapshot,
    scope: Scope,
    window: Window,
    sql: str,
    parameters: Parameters,
    *,
    newest_first: bool = False,
    conversation_keys: Sequence[int] | None = None,
) -> pl.DataFrame:
    """With files in the order of a statement's sort, DuckDB skips those that cannot reach its LIMIT.

    `conversation_keys` narrows every table that has them, which a filter across a join would not.
    """
    limits = _limits
    parameters = Parameters(parameters)
    definitions: dict[str, str] = {}

    def define_relations(text: str) -> None:
        for name in _RELATION.findall(text):
            kind, _, subject = name.partition("_")
            if name in definitions:
                continue
            if kind == "view":
                define_relations(view := _without_unused_joins(read_sql(f"views/{subject}"), sql))
                definitions[name] = view
            else:
                table, within = TABLES[subject], window if kind == "window" else ALL_TIME
                paths = _local_paths(snapshot, table, within)[:: -1 if newest_first else 1]
                definitions[name] = (
                    _files_sql(paths, scope, table, within, parameters)
                    if paths
                    else _streamed_sql(connection, snapshot, scope, table, within)
                )
                if conversation_keys is not None and "conversation_key" in table.columns:
                    keys = ", ".join(map(parameters.bind, conversation_keys)) or "NULL"
                    definitions[name] += f" AND conversation_key IN ({keys})"

    with _shared_database(limits.query_memory_mb).cursor() as connection:
        define_relations(sql)
        relations = ",\n".join(f"{name} AS NOT MATERIALIZED (\n{text})" for name, text in definitions.items())
        statement = f"WITH {relations}\n{sql}"
        used = {name: parameters[name] for name in _PARAMETER.findall(statement)}
        connection.execute(f"SET max_execution_time = {round(limits.query_seconds * 1000)}")
        try:
            rows: pl.DataFrame = connection.sql(statement, params=used).pl()
            return rows
        except duckdb.InterruptException:
            exceeded = f"{limits.query_seconds:g} s", "query_seconds"
        except duckdb.OutOfMemoryException:
            exceeded = f"{limits.query_memory_mb} MB", "query_memory_mb"
    raise TooCostly("The query needs more than {}. Narrow its window, or raise server.{}.".format(*exceeded))


def window_sql(column: str, window: Window, parameters: Parameters) -> list[str]:
    bounds = ((">=", window.start), ("<", window.end))
    return [f'"{column}" {operator} {parameters.bind(bound)}' for operator, bound in bounds if bound]


def all_of(conditions: list[str]) -> str:
    return " AND ".join(f"({condition})" for condition in conditions) or "true"


def open_tables(snapshot: Snapshot, scope: Scope) -> duckdb.DuckDBPyConnection:
    """A connection of the caller's own, with no limits, where each table is a view."""
    connection = _connect()
    for table in TABLES.values():
        if not scope.limits or "project" in table.columns:
            if paths := _local_paths(snapshot, table, ALL_TIME):
                rows = connection.read_parquet(paths, hive_partitioning=False)
                for column, value in scope.limits.items():
                    rows = rows.filter(duckdb.ColumnExpression(column) == duckdb.ConstantExpression(value))
                rows.create_view(table.name)
            else:
                connection.register(table.name, snapshot.scan(table).filter(scope.holds()))
    return connection


def _without_unused_joins(view: str, sql: str) -> str:
    for name, columns in _JOINED_FOR.items():
        if not any(column in sql for column in columns):
            view = re.sub(rf"(LEFT JOIN {name}\b.*? ON ).*", r"\1false", view)
    return view


def _connect(**config: str) -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    connection = duckdb.connect(config={**offline, **config})
    connection.execute("SET GLOBAL TimeZone = 'UTC'")
    return connection


@cache
def _shared_database(memory_mb: int) -> duckdb.DuckDBPyConnection:
    # With no temporary directory, a query over its limit fails, and spills no trace text to disk.
    connection = _connect(memory_limit=f"{memory_mb}MB", temp_directory="")
    connection.execute("SET GLOBAL parquet_metadata_cache = true")
    connection.execute(read_sql("views/macros"))
    return connection


def _files_sql(paths: list[str], scope: Scope, table: Table, window: Window, parameters: Parameters) -> str:
    conditions = [
        f"{column} = {parameters.bind(value)}" for column, value in _scope_for(table, scope).limits.items()
    ]
    conditions += window_sql(table.time, window, parameters) if table.time else []
    files = f"read_parquet({parameters.bind(paths)}, hive_partitioning = false)"
    return f"SELECT * FROM {files} WHERE {all_of(conditions)}"


def _streamed_sql(
    connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, scope: Scope, table: Table, window: Window
) -> str:
    """DuckDB needs an extension to reach a bucket, so Polars streams it the columns that it asks for."""
    if not snapshot.files(table, window):
        return _no_rows_sql(table)
    name = f"remote_{table.name}_{'all' if window == ALL_TIME else 'window'}"
    connection.register(name, snapshot.scan(table, window).filter(_scope_for(table, scope).holds()))
    return f"SELECT * FROM {name} WHERE true"


def _scope_for(table: Table, scope: Scope) -> Scope:
    """A queue has no project. Views only use it to pick rows of a table that has."""
    return scope if "project" in table.columns else EVERYTHING


@cache
def _no_rows_sql(table: Table) -> str:
    with _shared_database(_limits.query_memory_mb).cursor() as connection:
        shape = connection.from_arrow(table.frame().to_arrow())
        nulls = (f'NULL::{kind} AS "{name}"' for name, kind in zip(shape.columns, shape.types, strict=True))
        return f"SELECT {', '.join(nulls)} WHERE false"


def _local_paths(snapshot: Snapshot, table: Table, window: Window) -> list[str]:
    if is_remote(snapshot.uri):
        return []
    return [glob.escape(snapshot.locate(table, file)) for file in snapshot.files(table, window)]
