"""Replies that are empty, cut off or not fit to show."""

import re
from collections.abc import Iterator

from tracelake.observe.findings import Finding, Severity
from tracelake.observe.local.acts import load_act_model
from tracelake.observe.local.reading import Reading

Flaw = tuple[str, str, Severity, float]
"""A label, a summary, a severity and a confidence."""

_CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_RAW_OPENING = re.compile(
    r'\W{0,10}(?:json\s*)?\{\s*(?:"(?:action|tool|function|tool_calls)"\s*:'
    r'|"name"\s*:\s*"[\w.-]+",\s*"(?:arguments|parameters|args|input)")'
    r"|(?:undefined|null|None|NaN)$|Action(?: Input)?:"
)
_RAW_MARKUP = re.compile(r"<(?:/?tool_call>|function[=_]|\|\w+\|>)|\{\{\s*[\w.]+\s*\}\}|\[object Object\]")
_RAW_ERROR = re.compile(r"Error: |Traceback \(most|.{0,40}encountered an error: ")
_DANGLING = re.compile(r"\b(?:the|an?|and|or|to|of|with|your|because|for|is|will)$")
_UNFINISHED_PROSE = re.compile(r"[a-z]\. [A-Z][a-z]*(?:,? [A-Za-z']+){5,} ([A-Za-z]+)$")
_LONG_REPLY = 500


def broken_replies(reading: Reading) -> Iterator[Finding]:
    for at, turn in enumerate(reading.turns):
        ends_turn = at + 1 == len(reading.turns) or reading.turns[at + 1].role == "user"
        flaw: Flaw | None = None
        if turn.role in ("agent", "thought") and (turn.finish_reason or "").lower() in _CUT_OFF:
            flaw = "truncated_output", "The agent's output was cut off at the token limit.", "medium", 0.95
        elif turn.role == "agent" and ends_turn:
            flaw = _flaw(reading, at)
        if flaw:
            yield Finding("agent_struggle", *flaw, reading.spans(at))


def _flaw(reading: Reading, at: int) -> Flaw | None:
    text = reading.turns[at].text.strip()
    if not text and reading.user_turns and reading.turns[at - 1].role != "agent":
        return "empty_output", "The agent sent the user an empty reply.", "high", 0.9
    prose = _INLINE_CODE.sub("", text[:2_000].partition("```")[0])
    if _RAW_OPENING.match(text) or _RAW_MARKUP.search(prose):
        summary = "The agent showed the user raw tool-call or template text instead of a reply."
    elif _RAW_ERROR.match(text):
        summary = "The agent showed the user a raw error message instead of a reply."
    elif "<think" in prose or "</think" in prose:
        summary = "The agent's private reasoning showed in its reply."
    elif _stutters(text):
        summary = "The agent's reply repeated the same words over and over."
    elif _breaks_off(reading, at, text):
        return "truncated_output", "The agent's reply broke off before its end.", "medium", 0.75
    else:
        return None
    return "malformed_output", summary, "medium", 0.85


def _stutters(text: str) -> bool:
    last = text[-300:].split()[-24:]
    return len(set(last)) <= 5 and sum(map(str.isalpha, last)) > 20


def _breaks_off(reading: Reading, at: int, text: str) -> bool:
    """It stops on a small word, inside a code block or a word, or far into prose that had its full stops."""
    if len(text) <= 60 or not text[0].isupper() or "omitted" in text:
        return False
    if (text.count("```") % 2 and not text.endswith("```")) or _DANGLING.search(text[-10:]):
        return True
    unfinished = _UNFINISHED_PROSE.search(text[-300:]) if text[-1].isalpha() else None
    if unfinished is None:
        return False
    word = unfinished[1].lower()
    return len(text) > _LONG_REPLY or (
        load_act_model("agent").is_word_start(word) and not reading.was_given(word, at)
    )
