"""Options and paging for the commands that list events and conversations."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracelake.cli.columns import print_json, print_table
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


def print_lines(
    reader: Reader,
    listing: Listing,
    limit: int | None,
    as_records: Callable[[pl.DataFrame], list[dict[str, Any]]],
) -> None:
    """One JSON object a line, read in batches so that memory stays bounded."""
    for page in _pages(reader, listing, limit):
        for record in as_records(page.rows):
            print_json(record)


def print_first_rows(
    reader: Reader, listing: Listing, limit: int | None, columns: Sequence[str], noun: str
) -> None:
    page = reader.read(listing.page, limit or _TABLE_ROWS)
    shown = [name for name in columns if page.rows[name].null_count() < page.rows.height]
    if page.total_count:
        print_table(page.rows.select(shown).to_dicts())
    more = f" These are the first {page.rows.height:,}: --limit or --json gives more." if page.next else ""
    say(f"{noun.capitalize()} that match: {page.total_count:,}.{more}")


def _pages(reader: Reader, listing: Listing, limit: int | None) -> Iterator[Page]:
    cursor, left = None, limit or sys.maxsize
    while left:
        page = reader.read(listing.page, min(left, _BATCH_ROWS), cursor)
        yield page
        reader, cursor, left = reader.at(page.as_of), page.next, left - page.rows.height if page.next else 0
