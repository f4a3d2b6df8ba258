"""A segment as the model reads it: masked, numbered, and cut to size around its errors and its ending."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from tracelake.conversations.segment import Segment
from tracelake.conversations.transcript import Turn
from tracelake.observe.masking import mask
from tracelake.settings import Settings

FORMAT = """\
`turns` is a conversation between a user and an AI agent. Roles: `user`; `agent` (what the user saw); \
`thought` (model output that the user did not see); `system`; `tool` (a call, with its result in `text`); \
`error`. `retrieved` is context that the agent fetched. `earlier_turns`, if any, is background from before \
a pause: do not report on it. `[...]` and `omitted_turns` mark what we cut for length, which is no fault \
of the agent's."""

_CUT = " [...] "
_ENDING_TURNS = 4
_TURN_OVERHEAD = 50
_CHARACTERS_PER_TOKEN = 3.5
_CHARACTERS_PER_SPAN = 500
_TROUBLE = re.compile(r"error|exception|traceback|fail|denied|timed out|timeout", re.IGNORECASE)


@dataclass(frozen=True)
class Excerpt:
    data: dict[str, Any]
    span_ids: dict[int, str]
    """The span behind each turn number that is shown. Only these can be evidence."""


def has_content(segment: Segment) -> bool:
    """Traces of timings alone give a model nothing to read."""
    return any(turn.text.strip() or turn.arguments for turn in segment.turns)


def estimate_tokens(settings: Settings, spans: int, segments: int) -> int:
    """Of an average excerpt, before any text is read."""
    characters = min(spans / segments * _CHARACTERS_PER_SPAN, settings.llm.max_transcript_characters)
    return round(characters / _CHARACTERS_PER_TOKEN)


def excerpt(segment: Segment, settings: Settings, noted_spans: Collection[str] = ()) -> Excerpt:
    """The turns of `noted_spans` are kept as errors are."""
    room, masked = settings.llm.max_transcript_characters, settings.observer.mask
    data: dict[str, Any] = {}
    if tools := sorted({name for turn in segment.turns for name in turn.available_tools or ()}):
        data["available_tools"] = _clip(", ".join(tools), room // 8, masked)
    if segment.context:
        data["earlier_turns"] = _with_gaps(_fit(segment.context, room // 6, (), masked), numbered=False)
    shown = _fit(segment.turns, room - _size(data), noted_spans, masked)
    data["turns"] = _with_gaps(shown, numbered=True)
    return Excerpt(data, {place + 1: segment.turns[place].span_id for place in sorted(shown)})


def _fit(turns: Sequence[Turn], room: int, noted: Collection[str], masked: bool) -> dict[int, dict[str, Any]]:
    """First shortens the longest texts, and only then leaves turns out."""
    lengths = [
        length
        for turn in turns
        for length in (len(turn.text), len(turn.arguments or ""), sum(map(len, turn.documents or ())))
    ]
    longest, floor = room, min(400, room // 16)
    # A tenth is left for JSON's escapes.
    room_for_text = 0.9 * room - _TURN_OVERHEAD * len(turns)
    while longest > floor and sum(min(length, longest) for length in lengths) > room_for_text:
        longest = max(floor, longest * 3 // 4)
    shown: dict[int, dict[str, Any]] = {}
    for place in dict.fromkeys(_most_needed_first(turns, noted)):
        entry = _entry(turns[place], longest, masked)
        room -= _size(entry) + len(f'"turn":{place},')
        if room < 0 and shown:
            break
        shown[place] = entry
    return shown


def _most_needed_first(turns: Sequence[Turn], noted: Collection[str]) -> Iterator[int]:
    latest_first = range(len(turns) - 1, -1, -1)
    from_user = [place for place in latest_first if turns[place].role == "user"]
    failed = [place for place in latest_first if turns[place].role == "error" or turns[place].ok is False]
    flagged = [place for place in latest_first if turns[place].span_id in noted]
    yield from latest_first[:_ENDING_TURNS]
    yield from from_user[-1:]
    # One of each kind, so that a thousand repeats of an error do not crowd out another.
    kinds = {(turns[p].tool, re.sub(r"\d+", "", turns[p].text[:80])): p for p in [*flagged, *failed]}
    yield from kinds.values()
    yield from [*flagged, *from_user[:20], *failed, *latest_first]


def _entry(turn: Turn, longest: int, masked: bool) -> dict[str, Any]:
    texts = {
        "tool": turn.tool,
        "arguments": turn.arguments,
        "text": turn.text,
        "retrieved": None if turn.documents is None else "\n---\n".join(turn.documents),
        "finish_reason": turn.finish_reason,
    }
    return {
        "role": turn.role,
        **({"failed": True} if turn.ok is False else {}),
        **{name: _clip(text, longest, masked) for name, text in texts.items() if text is not None},
    }


def _clip(text: str, longest: int, masked: bool) -> str:
    """Keeps the start, the end and the first sign of trouble between them."""
    text = mask(text) if masked else text
    if len(text) <= longest:
        return text
    third = max(1, longest // 3 - len(_CUT))
    trouble = _TROUBLE.search(text, third, len(text) - third)
    if trouble is None:
        return text[: 2 * third] + _CUT + text[-third:]
    start = max(third, trouble.start() - third // 4)
    return _CUT.join([text[:third], text[start : min(start + third, len(text) - third)], text[-third:]])


def _with_gaps(shown: dict[int, dict[str, Any]], *, numbered: bool) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    expected = 0
    for place in sorted(shown):
        if place > expected:
            entries.append({"omitted_turns": place - expected})
        entries.append({"turn": place + 1, **shown[place]} if numbered else shown[place])
        expected = place + 1
    return entries


def _size(data: object) -> int:
    return len(msgspec.json.encode(data).decode())
