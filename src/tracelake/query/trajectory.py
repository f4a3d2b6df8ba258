"""A conversation in the trajectory format, for training and evaluation tools."""

from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from tracelake.conversations.transcript import Turn, build_transcript

_ROLES = {"user": "user", "agent": "assistant", "thought": "reasoning"}


def build_trajectory(spans: pl.DataFrame) -> list[dict[str, Any]]:
    """From spans in order. The format has no place for system prompts or errors. Empty if no turn has one."""
    activity = spans.filter(pl.col("type") != "other")
    turns = build_transcript([activity.to_dicts()])[0]
    records = [record for number, turn in enumerate(turns) for record in _records(turn, number)]
    model = activity["gen_ai.response.model"].drop_nulls().first()
    return [{"role": "meta", "source": "tracelake", "model": model}, *records] if records else []


def _records(turn: Turn, number: int) -> Iterator[dict[str, Any]]:
    when = {"timestamp": turn.time.isoformat().replace("+00:00", "Z")}
    if turn.role == "tool":
        # One span may hold several calls, so its id alone would not pair a call with its result.
        call = {
            "id": f"{turn.span_id}-{number}",
            "name": turn.tool or "unknown",
            "args": _as_json(turn.arguments),
        }
        yield {"role": "assistant", "content": None, "tool_calls": [call], **when}
        outcome = {} if turn.ok is None else {"ok": turn.ok}
        yield {"role": "tool", "tool_call_id": call["id"], "content": turn.text, **outcome, **when}
    elif turn.role in _ROLES and turn.text:
        yield {"role": _ROLES[turn.role], "content": turn.text, **when}


def _as_json(arguments: str | None) -> str:
    try:
        msgspec.json.decode(arguments or "{}", type=msgspec.Raw)
    except msgspec.DecodeError, RecursionError:
        return msgspec.json.encode(arguments).decode()
    return arguments or "{}"
