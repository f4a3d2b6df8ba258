"""JSON as traces write it, and the plain values inside."""

import json
import re
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from tracelake.ingest.framing import is_too_deep
from tracelake.ingest.limits import MAX_RECORD_BYTES, TOO_DEEP, TOO_LARGE

Json = dict[str, Any]

MAX_AMOUNT = 10**12

# Sorted, so that a record is stored and hashed the same whichever copy of it comes first.
encode = msgspec.json.Encoder(order="sorted").encode

_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2})|.)", re.IGNORECASE)


class BadRecord(Exception):
    """A record that cannot be landed. The message names the field, and never quotes trace text."""


class BadJson(BadRecord):
    pass


def decode(raw: bytes) -> Any:
    if len(raw) > MAX_RECORD_BYTES:
        raise BadRecord(TOO_LARGE)
    try:
        try:
            value = msgspec.json.decode(raw)
        except ValueError:
            value = _decode_loosely(raw)
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    if is_too_deep(raw):
        raise BadRecord(TOO_DEEP)
    return value


def _decode_loosely(raw: bytes) -> Any:
    """Takes what JavaScript and Python write beyond the standard: half an emoji, and NaN."""
    try:
        text = _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], raw).decode()
        return json.loads(text, parse_constant=lambda _: None)
    except UnicodeDecodeError:
        raise BadJson("The record is not valid UTF-8. Save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if error.lineno > 1 else f"column {error.colno}"
        raise BadJson(f"Not valid JSON: {error.msg.removesuffix(' at')} at {place} of the record") from None
    except ValueError:
        raise BadJson("The record has a number with too many digits") from None


def unwrap(value: Any) -> Any:
    """The object or list inside a string, however often it was encoded. Anything else stays as it is."""
    while type(value) is str and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = decode(value.encode())
        except BadRecord:
            break
    return value


def content_key(content: object, seed: int = 0) -> int:
    """A signed 64-bit hash of JSON content, whatever its key order and spacing."""
    return xxh3_64_intdigest(encode(content), seed) - 2**63


def key_as_id(key: int) -> str:
    return f"{key + 2**63:016x}"


def as_text(value: Any) -> str | None:
    """A string as it is, and anything else as JSON."""
    return value if value is None or type(value) is str else encode(value).decode()


def as_json(value: Any) -> str | None:
    return None if value is None else encode(value).decode()


def as_name(value: Any) -> str | None:
    """An id or a label. Empty is unknown."""
    if type(value) is str:
        return value if value.strip() else None
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    return str(value) if type(value) is float else None


def as_number(value: Any, least: float = 0) -> float | None:
    try:
        number = float(value) if type(value) in (int, float, str) else None
    except ValueError, OverflowError:
        return None
    return number if number is not None and least <= number <= MAX_AMOUNT else None


def as_count(value: Any) -> int | None:
    return None if (number := as_number(value)) is None else round(number)


def as_object(value: Any) -> Json:
    value = unwrap(value)
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    value = unwrap(value)
    return value if type(value) is list else []


def first(fields: Json, *names: str) -> Any:
    """The value of the first of these fields that has one."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return value
    return None


def take(fields: Json, *names: str) -> Any:
    """As `first`, and removes that field."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return fields.pop(name)
    return None
