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
from tracelake.query.item_reads import export_conversation, get_item, page_items
from tracelake.query.items import (
    Include,
    ItemFilters,
)
from tracelake.web.access import ScopedReader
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
    request: Request, query: Annotated[ConversationQuery, Query()], reader: ScopedReader
) -> Response:
    """A page of summaries."""
    page = reader.at(query.as_of).read(
        list_conversations(query, query.window).page, query.limit, query.cursor
    )
    return page_response(request, page, conversation_records, _as_table)


@router.get("/{conversation_id:path}/items")
def items(conversation_id: str, query: Annotated[ItemsQuery, Query()], reader: ScopedReader) -> Response:
    """A page of spans, newest first."""
    reader = reader.at(query.as_of)
    return json_response(
        reader.read(page_items, conversation_id, query, query.window, query.limit, query.cursor)
    )


@router.get("/{conversation_id:path}/items/{span_id}")
def item(
    conversation_id: str,
    span_id: str,
    query: Annotated[ItemQuery, Query()],
    reader: ScopedReader,
) -> Response:
    """One span, with all the messages that it was sent."""
    return json_response(reader.read(get_item, conversation_id, span_id, query.include))


@router.get("/{conversation_id:path}/export", responses={200: {"content": {ARROW: {}, TRAJECTORY: {}}}})
def export(
    request: Request,
    conversation_id: str,
    query: Annotated[ExportQuery, Query()],
    reader: ScopedReader,
) -> Response:
    """The whole conversation, in the format that `Accept` names."""
    media_type = negotiate(request, JSON, ARROW, TRAJECTORY)
    form = "arrow" if media_type == ARROW else "trajectory" if media_type == TRAJECTORY else "json"
    content = reader.read(export_conversation, conversation_id, form, query, query.window)
    return body_response(content, f"{media_type};version=1" if media_type == TRAJECTORY else media_type)


@router.get("/{conversation_id:path}")
def conversation(conversation_id: str, _: ScopeOnly, reader: ScopedReader) -> Response:
    """One summary."""
    return json_response(conversation_records(reader.read(find_conversation, conversation_id))[0])


def _as_table(rows: pl.DataFrame) -> pl.DataFrame:
    # Clients expect an object under `metadata`, which no fixed Arrow type gives them.
    return summarize(rows).rename({"metadata": "metadata_json"})
