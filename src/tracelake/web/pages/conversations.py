"""The conversations behind a figure of the overview, or the one with a given id."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from tracelake.lake import ALL_TIME
from tracelake.query.conversations import ConversationFilters, list_conversations
from tracelake.query.paging import Cursor
from tracelake.web.access import OpenedLake
from tracelake.web.pages.rendering import render
from tracelake.web.pages.selection import Selected

router = APIRouter()

_PAGE_SIZE = 50
_FILTERS = ("resolution", "sentiment", "status", "recipe_git_commit_sha", "conversation_id", "sort")


@router.get("/conversations")
def conversations(selection: Selected, lake: OpenedLake) -> HTMLResponse:
    given = selection.given
    filters = ConversationFilters.parse(
        selection.filters | {name: given[name] for name in _FILTERS if name in given}
    )
    listing = list_conversations(filters, ALL_TIME if filters.conversation_id else selection.window)
    after = Cursor.parse(given["next"]) if "next" in given else None
    snapshot = lake.published(after.as_of) if after else selection.snapshot
    page = listing.page(snapshot, selection.scope, _PAGE_SIZE, after)
    return render("conversations.html", selection=selection, filters=filters, page=page)
