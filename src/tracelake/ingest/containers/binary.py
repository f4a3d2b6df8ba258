"""OTLP protobuf, and the length-prefixed messages of the Collector's file exporter, as JSON Lines."""

import re
from collections.abc import Iterator

from tracelake.ingest.containers.streams import Buffer, Unreadable, decompressed, is_compressed
from tracelake.ingest.limits import MAX_RECORD_BYTES, TOO_LARGE
from tracelake.ingest.values import BadRecord, encode

# Field 1 with its length, and within it a resource or a scope with its length, then a field of that.
# A JSON file may start with line feeds, but cannot go on like this.
_PROTOBUF = re.compile(
    rb"\n[\x80-\xff]{0,4}[\x02-\x7f][\n\x12](\0|[\x80-\xff]{0,4}[\x02-\x7f][\n\x10\x12\x1a])"
)
_JSON_TEXT = re.compile(rb"\s*+(\Z|[{\[][\t\n\r -\xff]*+\Z)")
_PREFIX_BYTES = 4


def as_json_lines(content: Buffer) -> Iterator[bytes] | None:
    """None if the content is neither."""
    head = content.peek(64)
    if _is_protobuf(head):
        return _one_message(content)
    size, message = int.from_bytes(head[:_PREFIX_BYTES]), head[_PREFIX_BYTES:]
    if 0 < size <= MAX_RECORD_BYTES and (
        _is_protobuf(message) or is_compressed(message) or message.startswith(b'{"')
    ):
        return _prefixed_messages(content)
    return None


def _is_protobuf(head: bytes) -> bool:
    return bool(_PROTOBUF.match(head)) and not _JSON_TEXT.match(head)


def _one_message(content: Buffer) -> Iterator[bytes]:
    yield _as_line(_whole(content), may_be_cut=True)


def _prefixed_messages(content: Buffer) -> Iterator[bytes]:
    while prefix := content.take(_PREFIX_BYTES):
        if (size := int.from_bytes(prefix)) > MAX_RECORD_BYTES:
            raise Unreadable(f"{TOO_LARGE}, or the file is damaged from here on")
        message = content.take(size)
        if len(prefix) < _PREFIX_BYTES or len(message) < size:
            raise content.fault or Unreadable("The file ends in the middle of a message", at_end=True)
        try:
            yield _as_line(_whole(decompressed(Buffer(iter([message])))), may_be_cut=False)
        except Unreadable as fault:
            # The next length is known, so this message alone is set aside.
            yield encode({"tracelake.unreadable": str(fault)}) + b"\n"
    if content.fault:
        raise content.fault


def _whole(content: Buffer) -> bytes:
    message = content.take(MAX_RECORD_BYTES + 1)
    if len(message) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    if content.fault:
        raise content.fault
    return message


def _as_line(message: bytes, may_be_cut: bool) -> bytes:
    if message.startswith(b"{"):
        return message.replace(b"\n", b" ") + b"\n"
    from tracelake.ingest.containers.otlp_protobuf import decode_request

    try:
        return encode(decode_request(message)) + b"\n"
    except BadRecord as error:
        raise Unreadable(str(error), at_end=may_be_cut) from None
