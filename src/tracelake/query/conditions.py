"""Fields and filters as SQL."""

import json
from collections.abc import Sequence
from typing import Literal

from tracelake.query.database import Parameters
from tracelake.query.fields import METADATA_PREFIX, Field, Kind

Comparison = Literal["eq", "neq", "gt", "gte", "lt", "lte"]
Operator = Literal["eq", "neq", "gt", "gte", "lt", "lte", "contains", "in", "nin", "exists"]
Scalar = str | bool | int | float

COMPARISONS: dict[str, str] = {"eq": "=", "neq": "<>", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}

_MISSING = ""
"""How an answer spells a missing value, and so how a filter asks for one."""


def field_sql(name: str, field: Field, parameters: Parameters) -> str:
    if field.kind != "any":
        return f"({field.sql})"
    # A dot may be part of a key, or a step into an object.
    pointer = "/" + name.removeprefix(METADATA_PREFIX).replace("~", "~0").replace("/", "~1")
    paths = dict.fromkeys([pointer, pointer.replace(".", "/")])
    found = ", ".join(f"json_extract_string({field.sql}, {parameters.bind(path)})" for path in paths)
    return f"nullif(coalesce({found}), '')"


def as_text(value: Scalar) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def convert(value: Scalar, kind: Kind) -> Scalar:
    """A filter's value in its field's type. Any value that an answer shows can be given back."""
    if value == _MISSING or (kind == "any" and isinstance(value, str)):
        return value
    if kind == "text" or (kind == "any" and isinstance(value, bool)):
        return as_text(value)
    if kind == "boolean":
        if as_text(value).lower() not in ("true", "false"):
            raise ValueError("this field is true or false")
        return as_text(value).lower() == "true"
    try:
        number = value if isinstance(value, int) else float(value)
    except ValueError:
        number = float("nan")
    if isinstance(value, bool) or not -1e300 < number < 1e300:
        raise ValueError("this field is compared with a number")
    return number if abs(number) < 2**63 else float(number)


def filter_sql(
    name: str, field: Field, operator: Operator, given: Sequence[Scalar], parameters: Parameters
) -> str:
    """`neq` and `nin` are the exact opposites of `eq` and `in`, so they keep rows with no value."""
    column = field_sql(name, field, parameters)
    if operator == "exists":
        return f"{column} IS NOT NULL"
    if operator == "contains":
        return f"contains(lower({column}::VARCHAR), lower({parameters.bind(as_text(given[0]))}))"
    values = [convert(value, field.kind) for value in given]

    def like(value: Scalar) -> str:
        return f"as_number({column})" if field.kind == "any" and not isinstance(value, str) else column

    if operator in ("gt", "gte", "lt", "lte"):
        return f"{like(values[0])} {COMPARISONS[operator]} {parameters.bind(values[0])}"
    options: dict[str, list[str]] = {}
    for value in values:
        if value != _MISSING:
            options.setdefault(like(value), []).append(parameters.bind(value))
    matches = [f"{side} IN ({', '.join(bound)})" for side, bound in options.items()]
    matches += [f"{column} IS NULL"] if _MISSING in values else []
    matched = " OR ".join(matches) or "false"
    return matched if operator in ("eq", "in") else f"({matched}) IS NOT TRUE"
