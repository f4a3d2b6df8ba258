"""The SQL that DuckDB runs."""

from functools import cache
from importlib.resources import files


@cache
def read_sql(name: str) -> str:
    """The text of a file in this package, such as `read_sql("views/spans")`."""
    return files(__name__).joinpath(f"{name}.sql").read_text(encoding="utf-8")
