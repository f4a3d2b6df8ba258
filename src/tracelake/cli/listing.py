"""Options and output for the commands that list events and conversations."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracelake.cli.columns import print_columns
from tracelake.cli.options import say

if TYPE_CHECKING:
    import polars as pl

    from tracelake.query.paging import Listing, Page
    from tracelake.query.reader import Reader

LookbackOption = Annotated[str | None, typer.Option(help="Such as 24h or 7d.", show_default="all time")]
StartOption = Annotated[str | None, typer.Option("--start", "--start-date", metavar="TIME", help="Included.")]
EndOption = Annotated[str | None, typer.Option("--end", "--end-date", metavar="TIME", help="Included.")]
LimitOption = Annotated[
    int | None, typer.Option(min=1, help="At most this many.", show_default="50, or all with --json")
]
DirectionOption = Annotated[str | None, typer.Option("--direction", "--order", help="desc (default) or asc.")]
FilterOption = Annotated[str | None, typer.Option(rich_help_panel="Filters")]
RepeatedFilterOption = Annotated[
    list[str] | None, typer.Option(help="Repeatable.", rich_help_panel="Filters")
]

_TABLE_ROWS = 50
_BATCH_ROWS = 20_000


def given_filters(options: Mapping[str, Any], names: Mapping[str, object]) -> dict[str, Any]:
    """The options that were given, among those that a filter model has."""
    return {name: value for name, value in options.items() if name in names and value not in (None, (), [])}


def as_json_line(record: object) -> str:
    """ASCII only, so that no character of a trace acts on a terminal or breaks a line."""
    return json.dumps(record, default=_rfc3339)


def print_lines(
    reader: "Reader",
    listing: "Listing",
    limit: int | None,
    as_records: Callable[["pl.DataFrame"], list[dict[str, Any]]],
) -> None:
    """One JSON object a line, read in batches so that memory stays bounded."""
    for page in _pages(reader, listing, limit):
        for record in as_records(page.rows):
            print(as_json_line(record))


def print_first_rows(
    reader: "Reader", listing: "Listing", limit: int | None, columns: Sequence[str], noun: str
) -> None:
    page = reader.read(listing.page, limit or _TABLE_ROWS)
    shown = [name for name in columns if page.rows[name].null_count() < page.rows.height]
    if page.total_count:
        print_table(page.rows.select(shown).to_dicts())
    more = f" These are the first {page.rows.height:,}: --limit or --json gives more." if page.next else ""
    say(f"{noun.capitalize()} that match: {page.total_count:,}.{more}")


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    print_columns([list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)])


def _pages(reader: "Reader", listing: "Listing", limit: int | None) -> Iterator["Page"]:
    cursor, left = None, limit or sys.maxsize
    while left:
        page = reader.read(listing.page, min(left, _BATCH_ROWS), cursor)
        yield page
        reader, cursor, left = reader.at(page.as_of), page.next, left - page.rows.height if page.next else 0


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _rfc3339(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")
