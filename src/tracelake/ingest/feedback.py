"""Feedback from Python."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from tracelake.errors import TracelakeError
from tracelake.ingest.attribution import Attribution
from tracelake.ingest.readers.native import tidy
from tracelake.ingest.readers.native_events import read_event
from tracelake.ingest.receiving import store_in_inbox
from tracelake.ingest.values import BadRecord, decode, encode
from tracelake.settings import load_settings


def feedback(
    name: str,
    *,
    conversation_id: str,
    value: float | None = None,
    sentiment: Literal["positive", "negative", "neutral"] | None = None,
    comments: str | None = None,
    user_id: str | None = None,
    trace_id: str | None = None,
    span_id: str | None = None,
    properties: Mapping[str, Any] | None = None,
    organization: str | None = None,
    project: str | None = None,
    timestamp: datetime | None = None,
    event_id: str | None = None,
    inbox: str | Path | None = None,
) -> str:
    """Records a user's feedback on a conversation, such as `thumbs_down`, and returns its event id.

    It is written to the inbox (by default that of the settings), and lands with the next tick. Giving the
    same `event_id` again adds nothing, so a call can safely be repeated.
    """
    settings = load_settings(inbox=None if inbox is None else str(inbox))
    event_id = event_id or str(uuid4())
    fields = {
        "eventId": event_id,
        "name": name,
        "value": value,
        "sentiment": sentiment,
        "comments": comments,
        "spanId": span_id,
        "properties": properties and dict(properties),
    }
    trace = {
        "type": "feedback",
        "traceId": trace_id or event_id,
        "sessionId": conversation_id,
        "userId": user_id,
        "timestamp": timestamp or datetime.now(UTC),
        "metadata": {"organization": organization, "project": project},
        "feedback": fields,
    }
    try:
        line = encode(trace)
        read_event(tidy(decode(line)), Attribution(settings.ingest, ""))
    except (BadRecord, TypeError, UnicodeError) as error:
        raise TracelakeError(
            f"Invalid feedback: {str(error).replace('sessionId', 'conversation_id')}."
        ) from None
    store_in_inbox(settings.inbox, line + b"\n")
    return event_id
