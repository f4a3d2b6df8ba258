"""How a table is declared. Schemas, checks and docs all derive from the declaration."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

TEXT = pl.String()
INT = pl.Int64()
FLOAT = pl.Float64()
BOOL = pl.Boolean()
TIME = pl.Datetime("us", "UTC")

Columns = Mapping[str, tuple[pl.DataType, str]]

SCOPE: Columns = {
    "organization": (TEXT, "`default` unless the trace names one."),
    "project": (TEXT, "`default` unless the trace names one."),
}
CONVERSATION: Columns = {
    **SCOPE,
    "conversation_id": (TEXT, "The conversation's id within its project."),
    "conversation_key": (INT, "64-bit hash of organization, project and conversation id. Join on this."),
}
VERSION: Columns = {
    "runtime_group": (TEXT, "The agent, or lineage of agents."),
    "recipe_git_commit_sha": (TEXT, "The version of the agent's recipe."),
    "environment": (TEXT, "Such as `production`."),
    "experiment": (TEXT, "The experiment or its arm."),
}
ATTRIBUTION: Columns = {
    **VERSION,
    "service_name": (TEXT, "The service that sent the trace."),
    "user_id": (TEXT, "The end user."),
    "metadata": (TEXT, "JSON object of your own metadata keys."),
}


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    grain: str
    key: tuple[str, ...]
    columns: Columns
    time: str | None = None
    """The never-null column that windows apply to. It alone has Delta statistics."""
    daily: bool = False
    """Whether files are partitioned by `day`, the UTC date of `time`."""
    order: tuple[str, ...] = ()
    """The sort order within a file, which lets look-ups skip row groups."""
    rows_per_group: int = 20_000
    rows_per_file: int = 200_000

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: dtype for name, (dtype, _) in self.columns.items()})

    def frame(self, rows: list[dict[str, object]] | None = None) -> pl.DataFrame:
        """Rows as a frame of this table's shape. Columns left out are null."""
        return pl.DataFrame(rows or [], schema=self.schema)

    def conform(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Exactly this table's columns, in its order and types. A missing column is an error."""
        return rows.select(pl.col(name).cast(dtype) for name, dtype in self.schema.items())
