"""What the routes that list things share: their parameters, and the page."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import polars as pl
from fastapi import Query, Request
from fastapi.responses import Response
from pydantic import Field

from tracelake.errors import TracelakeError
from tracelake.lake import Window
from tracelake.query.arrow import to_arrow_stream
from tracelake.query.coverage import Coverage
from tracelake.query.errors import InvalidRequest
from tracelake.query.paging import Cursor, Page
from tracelake.query.validation import RequestModel
from tracelake.query.windows import including_end, parse_window
from tracelake.web.api.formats import ARROW, JSON, body_response, json_response, negotiate

ALSO_ARROW: dict[int | str, dict[str, Any]] = {200: {"content": {ARROW: {}}}}


class ScopeQuery(RequestModel):
    """`ReadScope` applies these. They are declared for the OpenAPI description."""

    organization: str | None = Field(default=None, description="Only this organization.")
    project: str | None = Field(default=None, description="Only this project.")


ScopeOnly = Annotated[ScopeQuery, Query()]


class WindowQuery(ScopeQuery):
    start_date: str | None = Field(
        default=None, description="Included.", json_schema_extra={"format": "date-time"}
    )
    end_date: str | None = Field(
        default=None, description="Included.", json_schema_extra={"format": "date-time"}
    )

    @property
    def window(self) -> Window:
        # An offset's `+` that was not escaped arrives as a space.
        start, end = (
            f"{text[:-6]}+{text[-5:]}" if text and len(text) > 19 and text[-6] == " " else text
            for text in (self.start_date, self.end_date)
        )
        try:
            return including_end(parse_window(start=start, end=end))
        except TracelakeError as error:
            raise InvalidRequest.at(("query",), str(error)) from None


class PageQuery(WindowQuery):
    limit: int = Field(default=100, ge=1, le=1000)
    next: str | None = Field(default=None, description="The cursor that the previous page gave.")

    @property
    def cursor(self) -> Cursor | None:
        return Cursor.parse(self.next) if self.next else None

    @property
    def as_of(self) -> int | None:
        return self.cursor.as_of if self.cursor else None


def page_response(
    request: Request,
    page: Page,
    as_records: Callable[[pl.DataFrame], list[dict[str, Any]]],
    as_table: Callable[[pl.DataFrame], pl.DataFrame],
    coverage: Coverage | None = None,
) -> Response:
    facts = {"as_of": page.as_of, **(asdict(coverage) if coverage else {})}
    following = page.next and str(page.next)
    if negotiate(request, JSON, ARROW) == JSON:
        counts = {"count": page.rows.height, "total_count": page.total_count}
        return json_response({"records": as_records(page.rows), **counts, "next": following, **facts})
    values = {
        "result_count": page.rows.height,
        "total_count": page.total_count,
        "next_cursor": following,
        **facts,
    }
    headers = {f"X-{name.replace('_', '-').title()}": str(v) for name, v in values.items() if v is not None}
    return body_response(to_arrow_stream(as_table(page.rows)), ARROW, headers=headers)
