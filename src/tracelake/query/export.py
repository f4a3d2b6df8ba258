"""A whole conversation as one file."""

import msgspec

from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.query.arrow import to_arrow_stream
from tracelake.query.conversations import find_conversation
from tracelake.query.errors import NotFound
from tracelake.query.items import (
    Include,
    ItemFilters,
    build_items,
    item_list,
    matching_places,
    read_conversation_spans,
)
from tracelake.query.scope import Scope
from tracelake.query.trajectory import build_trajectory

_EXTRAS: list[Include] = ["gen_ai.system_instructions", "gen_ai.tool.definitions", "span_attributes"]
_LANDING_COLUMNS = ("conversation_key", "record_key", "source_file", "source_line", "source_index")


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
