"""Finds where JSON records start and end, in any layout, and where the next starts after a broken one."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from tracelake.ingest.limits import MAX_DEPTH

Text = bytes | bytearray

BETWEEN_RECORDS = re.compile(rb"\}[ \t\r]*+\n\s*+(?=\{)")
"""With no comma, this cannot occur inside a JSON value."""

_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
_SCALAR = rb"(?:%s|null|true|false|-?[0-9][0-9.eE+-]*+)" % _STRING
# Besides an array's punctuation: byte order marks of joined files, and RFC 7464 and DOS separators.
_GAP = re.compile(rb"(?:[\s,\]\x1e\x1a\0]++|\xef\xbb\xbf)*+")
_ARRAY_OF_RECORDS = re.compile(rb"\[\s*+(?=(?:\[\s*+)?[{\]]|\Z|%s\s*+,\s*+\{)" % _SCALAR)
_STRAY = re.compile(rb"%s(?=\s*+(?:,\s*+[{\n]|\]))|[^\n]++" % _SCALAR)
_OPENING = re.compile(rb'\{[ \t\r]*+(\n)?([ \t]*+)\s*+("\w{1,40}")?')
_ALL_BUT_OPENERS = bytes(set(range(256)) - set(b"{["))
_LINE_BREAK = re.compile(rb"\n")
_ROLE = re.compile(rb'"role"\s*+:')


@cache
def _balanced() -> re.Pattern[bytes]:
    """An object or array whose brackets close within MAX_DEPTH. It never backtracks."""
    inner = rb"(?!)"
    for _ in range(MAX_DEPTH - 1):
        inner = rb'[{\[](?:[^"\\{}\[\]]++|%s|%s)*+[}\]](?!\s*+\{)' % (_STRING, inner)
    # In an object a value follows a colon, so one that lacks its brace stops short of the next record.
    return re.compile(
        rb'(?:\{|(\[))(?:[^"\\{}\[\]:]++|%s|:\s*+(?![{\[])|(?(1)|:\s*+)%s)*+(?(1)\]|\})' % (_STRING, inner)
    )


def is_too_deep(valid_json: bytes) -> bool:
    if len(valid_json) <= 2 * MAX_DEPTH:
        return False
    return len(valid_json.translate(None, _ALL_BUT_OPENERS)) > MAX_DEPTH and not _balanced().match(
        valid_json.lstrip()
    )


def find_records(text: Text, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The start and end of each record, and of each stretch that should have been one."""
    while (start := _end_of(_GAP, text, start, end) or start) < end:
        stop = None
        if inside := _end_of(_ARRAY_OF_RECORDS, text, start, end):
            if not _is_message(text, inside, end):
                start = inside
                continue
        elif text[start] != ord("{"):
            stop = _end_of(_STRAY, text, start, end)
        stop = stop or _end_of(_balanced(), text, start, end)
        if stop is None:
            following = find_next_record(text, start).search(text, start + 1, end)
            stop = following.start() if following else end
        yield start, stop
        start = stop


def find_next_record(text: Text, start: int) -> re.Pattern[bytes]:
    """What marks the end of the broken record at `start`, going by the way that it opens."""
    opening = _OPENING.match(text, start, start + 200)
    if not opening:
        return _LINE_BREAK
    margin = text[max(0, start - 16) : start].rpartition(b"\n")[2]
    indent = len(margin) if margin.isspace() else 0
    layout = "line" if not opening[1] else "indented" if len(opening[2]) > indent else "flush"
    return _next_record(bytes(opening[3] or b""), indent, layout)


@lru_cache(64)
def _next_record(first_key: bytes, indent: int, layout: str) -> re.Pattern[bytes]:
    on_a_new_line = {
        "line": rb'\n[ \t]{0,%d}[^\s"}\]]',
        "indented": rb"\n[ \t]{0,%d}\{",
        "flush": rb"(?<![\[:,\r])\r?\n[ \t]{0,%d}\{",
    }
    marks = [on_a_new_line[layout] % indent]
    if first_key:
        marks.append(rb"\{\s*+%s" % first_key)
    return re.compile(b"|".join(marks))


def _is_message(text: Text, start: int, end: int) -> bool:
    """An array of chat messages is one record, not many."""
    if text[start : start + 1] != b"{" or not (stop := _end_of(_balanced(), text, start, end)):
        return False
    role = _ROLE.search(text, start, stop)
    if not role or text.find(b'"sessionId"', start, stop) >= 0:
        return False
    before = re.sub(_STRING, b"", text[start : role.start()])
    return before.count(b"{") - before.count(b"}") == 1


def _end_of(pattern: re.Pattern[bytes], text: Text, start: int, end: int) -> int | None:
    match = pattern.match(text, start, end)
    return match.end() if match else None
