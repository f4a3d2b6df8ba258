from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from tracelake.query.errors import InvalidRequest
from tracelake.query.events import (
    EventFilters,
    event_coverage,
    event_records,
    list_events,
    nest_payload,
)
from tracelake.web.access import ScopedReader
from tracelake.web.api.formats import json_response
from tracelake.web.api.lists import ALSO_ARROW, PageQuery, ScopeOnly, page_response

router = APIRouter(prefix="/v1/events", tags=["events"])


class EventQuery(EventFilters, PageQuery):
    pass


@router.get("", responses=ALSO_ARROW)
def events(request: Request, query: Annotated[EventQuery, Query()], reader: ScopedReader) -> Response:
    """A page of one family of events, newest first."""
    if len(set(request.query_params.getlist("event_name"))) > 1:
        raise InvalidRequest.at(("query", "event_name"), "Ask for one family at a time.")
    page = reader.at(query.as_of).read(list_events(query, query.window).page, query.limit, query.cursor)
    coverage = None if query.next else reader.at(page.as_of).read(event_coverage, query, query.window)
    return page_response(request, page, event_records, nest_payload, coverage)


@router.get("/{event_id:path}")
def event(event_id: str, _: ScopeOnly, reader: ScopedReader) -> Response:
    """One event of any family."""
    return json_response(reader.event(event_id))
