"""The part of a lake that a read may see."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Scope:
    """None leaves a level open, so `Scope()` covers the whole lake."""

    organization: str | None = None
    project: str | None = None

    @property
    def limits(self) -> dict[str, str]:
        """The value that each narrowed column must have."""
        levels = {"organization": self.organization, "project": self.project}
        return {column: value for column, value in levels.items() if value is not None}

    def holds(self) -> pl.Expr:
        """A filter for any table with `organization` and `project` columns."""
        return pl.all_horizontal(pl.lit(True), *(pl.col(c) == value for c, value in self.limits.items()))


EVERYTHING = Scope()
