"""A conversation id may hold slashes, so the routes with a suffix come first."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Query, Request
from fastapi.responses import Response
from pydantic import Field

from tracelake.lake import Window
from tracelake.query.conversations import (
    ConversationFilters,
    conversation_records,
    find_conversation,
    list_conversations,
    summarize,
)
from tracelake.query.errors import InvalidRequest, NotFound
from tracelake.query.export import export_conversation
from tracelake.query.items import (
    Include,
    ItemFilters,
    build_items,
    item_list,
    matching_places,
    read_conversation_spans,
)
from tracelake.query.paging import Cursor
from tracelake.web.access import OpenedLake, Published, ReadScope
from tracelake.web.api.formats import ARROW, JSON, TRAJECTORY, body_response, json_response, negotiate
from tracelake.web.api.lists import ALSO_ARROW, PageQuery, ScopeOnly, ScopeQuery, WindowQuery, page_response

router = APIRouter(prefix="/v1/conversations", tags=["conversations"])


class ConversationQuery(ConversationFilters, PageQuery):
    pass


class ExportQuery(ItemFilters, WindowQuery):
    lookback_days: int | None = Field(default=None, ge=1, le=365)

    @property
    def window(self) -> Window:
        given = super().window
        if self.lookback_days is None or given.start:
            return given
        return Window(datetime.now(UTC) - timedelta(days=self.lookback_days), given.end)


class ItemsQuery(ExportQuery, PageQuery):
    limit: int = Field(default=200, ge=1, le=1000)


class ItemQuery(ScopeQuery):
    include: list[Include] = Field(default=[])


@router.get("", responses=ALSO_ARROW)
def conversations(
    request: Request, query: Annotated[ConversationQuery, Query()], lake: OpenedLake, scope: ReadScope
) -> Response:
    """A page of summaries."""
    snapshot = query.snapshot_of(lake)
    page = list_conversations(query, query.window).page(snapshot, scope, query.limit, query.cursor)
    return page_response(request, page, conversation_records, _as_table, {"as_of": snapshot.number})


@router.get("/{conversation_id:path}/items")
def items(
    conversation_id: str, query: Annotated[ItemsQuery, Query()], lake: OpenedLake, scope: ReadScope
) -> Response:
    """A page of spans, newest first."""
    snapshot = query.snapshot_of(lake)
    found = find_conversation(snapshot, scope, conversation_id)
    spans, key = read_conversation_spans(snapshot, found), found["conversation_key"].item()
    places = matching_places(spans, query, query.window)[::-1]
    if after := query.cursor:
        if after.listing != key or not isinstance(after.last_value, float):
            raise InvalidRequest.at(("next",), "This cursor is from another list.")
        places = [place for place in places if place < after.last_value]
    shown = places[: query.limit]
    following = str(Cursor(snapshot.number, key, spans.height, shown[-1], "")) if places != shown else None
    return json_response(
        item_list(build_items(spans, shown, query.include), following) | {"as_of": snapshot.number}
    )


@router.get("/{conversation_id:path}/items/{span_id}")
def item(
    conversation_id: str,
    span_id: str,
    query: Annotated[ItemQuery, Query()],
    snapshot: Published,
    scope: ReadScope,
) -> Response:
    """One span, with all the messages that it was sent."""
    spans = read_conversation_spans(snapshot, find_conversation(snapshot, scope, conversation_id))
    if not (places := matching_places(spans, ItemFilters.parse({"span_id": span_id}))):
        raise NotFound(f"The conversation has no span {span_id!r}.")
    return json_response(build_items(spans, places[-1:], [*query.include, "gen_ai.input.messages"])[0])


@router.get("/{conversation_id:path}/export", responses={200: {"content": {ARROW: {}, TRAJECTORY: {}}}})
def export(
    request: Request,
    conversation_id: str,
    query: Annotated[ExportQuery, Query()],
    snapshot: Published,
    scope: ReadScope,
) -> Response:
    """The whole conversation, in the format that `Accept` names."""
    media_type = negotiate(request, JSON, ARROW, TRAJECTORY)
    form = "arrow" if media_type == ARROW else "trajectory" if media_type == TRAJECTORY else "json"
    content = export_conversation(snapshot, scope, conversation_id, form, query, query.window)
    return body_response(content, f"{media_type};version=1" if media_type == TRAJECTORY else media_type)


@router.get("/{conversation_id:path}")
def conversation(conversation_id: str, _: ScopeOnly, snapshot: Published, scope: ReadScope) -> Response:
    """One summary."""
    return json_response(conversation_records(find_conversation(snapshot, scope, conversation_id))[0])


def _as_table(rows: pl.DataFrame) -> pl.DataFrame:
    # Clients expect an object under `metadata`, which no fixed Arrow type gives them.
    return summarize(rows).rename({"metadata": "metadata_json"})
