"""Whether a record was not found because of the identifier that the agent chose."""

import re

from tracelake.observe.local.calls import Call
from tracelake.observe.local.reading import Reading
from tracelake.observe.local.sentences import name_words, word_set

_IDENTIFIER = re.compile(r"(?=.*[\d@_])\S{4,}")
_DATE_OR_QUANTITY = re.compile(r"\d{4}-\d\d-\d\d|\d{1,3}$|\d*\.\d+$")
_PERSONS = word_set("user customer member client account")
_STAND_IN = re.compile(r"(?:latest|last|first|next|recent|current|id|none)\b(?![_-]?\d)", re.I)


def identifier_mistake(reading: Reading, call: Call) -> str | None:
    """It completes "the agent called the tool with"."""
    for test, mistake in (
        (guessed, "an identifier that it had not been given"),
        (_reformatted, "an identifier in the wrong format"),
        (_of_another_kind, "the identifier of something else"),
        (_mismatched, "identifiers that do not belong together"),
    ):
        if test(reading, call):
            return mistake
    return None


def guessed(reading: Reading, call: Call) -> bool:
    if not reading.user_turns:
        return False  # Without the user's words, there is no telling where a value came from.
    ids = [
        value
        for name, value in call.arguments
        if name.lower().endswith(("id", "ids", "email")) or _IDENTIFIER.fullmatch(value)
    ]
    ids = [value for value in ids if not _DATE_OR_QUANTITY.match(value)]
    return "unknown" in map(str.lower, call.values) or any(
        (_STAND_IN.match(value) and "@" not in value)
        or not reading.was_given(value.lstrip("#"), call.position)
        for value in ids
    )


def _reformatted(reading: Reading, call: Call) -> bool:
    """It later worked with the same values, but for their case or punctuation."""

    def bare(values: list[str]) -> str:
        return re.sub(r"[\W_]", "", "".join(values)).lower()

    later = reading.calls[len(reading.calls_before(call.position)) :][:20]
    retries = [other.values for other in later if other.name == call.name and not other.failed]
    return any(values != call.values and bare(values) == bare(call.values) for values in retries)


def _of_another_kind(reading: Reading, call: Call) -> bool:
    """A user's "customer id" or a result's `item_id` went in as an `order_id`."""
    given = reading.given_before(call.position)[-50_000:]
    for kind, value in _named_ids(call):
        sought = re.escape(value.lower())
        said = set(re.findall(rf"(\w+) id(?: is|:) {sought}\b", given))
        listed = set(re.findall(rf'"([a-z]+)_id": ?"?{sought}\b', given))
        if kind not in said | listed and (
            (said and said <= _PERSONS and kind not in _PERSONS)
            or (listed and not {kind, *listed} <= _PERSONS)
        ):
            return True
    return False


def _mismatched(reading: Reading, call: Call) -> bool:
    """Tools had shown that each of them exists."""
    ids = _named_ids(call)
    results = [other.turn.text for other in reading.calls_before(call.position)[-30:] if other.worked]
    return len(dict(ids)) > 1 and all(any(value in result for result in results) for _, value in ids)


def _named_ids(call: Call) -> list[tuple[str, str]]:
    """What each id argument identifies, with its value."""
    named = [(name_words(name), value) for name, value in call.arguments]
    return [(words[-2], value) for words, value in named if len(words) > 1 and words[-1] in ("id", "ids")]
