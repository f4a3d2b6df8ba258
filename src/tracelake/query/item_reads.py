"""Reads of a conversation's items: a page, one, or all as a file."""

import msgspec

from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.query.arrow import to_arrow_stream
from tracelake.query.conversations import find_conversation
from tracelake.query.errors import InvalidRequest, NotFound
from tracelake.query.items import (
    Include,
    ItemFilters,
    Json,
    build_items,
    item_list,
    matching_places,
    read_conversation_spans,
)
from tracelake.query.paging import Cursor
from tracelake.query.scope import Scope
from tracelake.query.trajectory import build_trajectory

_EXTRAS: list[Include] = ["gen_ai.system_instructions", "gen_ai.tool.definitions", "span_attributes"]
_LANDING_COLUMNS = ("conversation_key", "record_key", "source_file", "source_line", "source_index")


def page_items(
    snapshot: Snapshot,
    scope: Scope,
    conversation_id: str,
    filters: ItemFilters,
    window: Window,
    limit: int,
    after: Cursor | None,
) -> Json:
    """Newest first."""
    found = find_conversation(snapshot, scope, conversation_id)
    spans, key = read_conversation_spans(snapshot, found), found["conversation_key"].item()
    places = matching_places(spans, filters, window)[::-1]
    if after:
        if after.listing != key or not isinstance(after.last_value, float):
            raise InvalidRequest.at(("next",), "This cursor is from another list.")
        places = [place for place in places if place < after.last_value]
    shown = places[:limit]
    following = str(Cursor(snapshot.number, key, spans.height, shown[-1], "")) if places != shown else None
    return item_list(build_items(spans, shown, filters.include), following) | {"as_of": snapshot.number}


def get_item(
    snapshot: Snapshot, scope: Scope, conversation_id: str, span_id: str, include: list[Include]
) -> Json:
    """With all the messages that the span was sent."""
    spans = read_conversation_spans(snapshot, find_conversation(snapshot, scope, conversation_id))
    if not (places := matching_places(spans, ItemFilters.parse({"span_id": span_id}))):
        raise NotFound(f"The conversation has no span {span_id!r}.")
    return build_items(spans, places[-1:], [*include, "gen_ai.input.messages"])[0]


def export_conversation(
    snapshot: Snapshot,
    scope: Scope,
    conversation_id: str,
    form: str,
    filters: ItemFilters,
    window: Window = ALL_TIME,
) -> bytes:
    """`json` is the item list, newest first. `arrow` (spans) and `trajectory` (turns) are oldest first."""
    spans = read_conversation_spans(snapshot, find_conversation(snapshot, scope, conversation_id))
    places = matching_places(spans, filters, window)
    if form == "arrow":
        return to_arrow_stream(spans.gather(places).drop(_LANDING_COLUMNS))
    if form == "json":
        return msgspec.json.encode(item_list(build_items(spans, places[::-1], [*_EXTRAS, *filters.include])))
    if trajectory := build_trajectory(spans.gather(places)):
        return msgspec.json.encode(trajectory)
    raise NotFound("The conversation has no turns to export.")
