from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from tracelake.query.errors import InvalidRequest
from tracelake.query.events import (
    EventFilters,
    event_coverage,
    event_records,
    get_event,
    list_events,
    nest_payload,
)
from tracelake.web.access import OpenedLake, Published, ReadScope
from tracelake.web.api.formats import json_response
from tracelake.web.api.lists import ALSO_ARROW, PageQuery, ScopeOnly, page_response

router = APIRouter(prefix="/v1/events", tags=["events"])


class EventQuery(EventFilters, PageQuery):
    pass


@router.get("", responses=ALSO_ARROW)
def events(
    request: Request, query: Annotated[EventQuery, Query()], lake: OpenedLake, scope: ReadScope
) -> Response:
    """A page of one family of events, newest first."""
    if len(set(request.query_params.getlist("event_name"))) > 1:
        raise InvalidRequest.at(("query", "event_name"), "Ask for one family at a time.")
    snapshot = query.snapshot_of(lake)
    page = list_events(query, query.window).page(snapshot, scope, query.limit, query.cursor)
    coverage = None if query.next else event_coverage(snapshot, scope, query, query.window)
    facts = {"as_of": snapshot.number, **(asdict(coverage) if coverage else {})}
    return page_response(request, page, event_records, nest_payload, facts)


@router.get("/{event_id:path}")
def event(event_id: str, _: ScopeOnly, snapshot: Published, scope: ReadScope) -> Response:
    """One event of any family."""
    return json_response(get_event(snapshot, scope, event_id))
