"""Rewrites the reference half of tables.md from the declarations: python docs/write_tables.py"""

from pathlib import Path

import polars as pl

from tracelake.lake.table import ATTRIBUTION, CONVERSATION, Columns
from tracelake.lake.tables import TABLES

PAGE = Path(__file__).with_name("tables.md")
MARK = "<!-- Written by docs/write_tables.py from here on. -->"
SHARED = {"conversation": CONVERSATION, "attribution": ATTRIBUTION}
TYPES = {pl.String: "text", pl.Int64: "integer", pl.Boolean: "boolean", pl.Datetime: "time"}


def type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.List):
        return f"list of {type_name(dtype.inner)}"
    return "float" if dtype.is_float() else TYPES[dtype.base_type()]


def column_table(columns: Columns) -> str:
    rows = (f"| `{name}` | {type_name(dtype)} | {meaning} |" for name, (dtype, meaning) in columns.items())
    return "\n".join(["| Column | Type | Meaning |", "|---|---|---|", *rows])


def render() -> str:
    parts = [PAGE.read_text().partition(MARK)[0] + MARK]
    parts += [f"## The {name} columns\n\n{column_table(columns)}" for name, columns in SHARED.items()]
    for table in TABLES.values():
        shared = {name: group for name, group in SHARED.items() if group.items() <= table.columns.items()}
        own = {name: c for name, c in table.columns.items() if not any(name in g for g in shared.values())}
        facts = [table.grain, f"Key: {', '.join(f'`{name}`' for name in table.key)}."]
        if table.daily:
            facts.append(f"Partitioned by `day`, the UTC date of `{table.time}`.")
        if shared:
            links = " and ".join(f"[{name}](#the-{name}-columns)" for name in shared)
            facts.append(f"It has the {links} columns, and:")
        parts.append(f"## `{table.name}`\n\n{' '.join(facts)}\n\n{column_table(own)}")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
