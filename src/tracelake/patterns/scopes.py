"""The unit of clustering: one lens of one runtime group of one project."""

from typing import NamedTuple

import polars as pl


class Scope(NamedTuple):
    organization: str
    project: str
    lens: str
    runtime_group: str | None

    def __str__(self) -> str:
        return f"{self.project}/{self.runtime_group or 'no group'}/{self.lens}"

    def holds(self) -> pl.Expr:
        return pl.all_horizontal(pl.col(name).eq_missing(value) for name, value in self._asdict().items())


SCOPE_COLUMNS = list(Scope._fields)


def by_scope(rows: pl.DataFrame) -> dict[Scope, pl.DataFrame]:
    return {Scope(*key): part for key, part in rows.partition_by(SCOPE_COLUMNS, as_dict=True).items()}


def by_outcome(rows: pl.DataFrame) -> dict[tuple[str | None, ...], pl.DataFrame]:
    """A scope's parts. A blocked refund and a resolved one read alike, and must never share a pattern."""
    return rows.partition_by([*SCOPE_COLUMNS, "outcome"], as_dict=True)
