"""A file's bytes as they come, decompressed, with a window onto what is next."""

import codecs
import json
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from typing import Any

from tracelake.ingest.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION

_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = b"\x2a\x4d\x18"


class Unreadable(Exception):
    """The file cannot be read from here on."""

    def __init__(self, reason: str, *, at_end: bool = False) -> None:
        super().__init__(reason)
        self.at_end = at_end


class Buffer:
    """What is next in a stream. A fault ends the stream, so what came before it can still be used."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.held = bytearray()
        self.fault: Unreadable | None = None

    def fill(self, size: int) -> int:
        """Holds `size` bytes if the stream has them, and says how many of them it does."""
        try:
            while len(self.held) < size and (chunk := next(self._chunks, None)) is not None:
                self.held += chunk
        except Unreadable as fault:
            self.fault = fault
        return min(size, len(self.held))

    def peek(self, size: int) -> bytes:
        self.fill(size)
        with memoryview(self.held) as view:
            return bytes(view[:size])

    def take(self, size: int) -> bytes:
        taken = self.peek(size)
        del self.held[:size]
        return taken

    def drain(self) -> Iterator[bytes]:
        while chunk := self.take(2**20):
            yield chunk
        if self.fault:
            raise self.fault


def is_compressed(head: bytes) -> bool:
    return head.startswith((_GZIP, _ZSTD)) or head[1:4] == _ZSTD_SKIPPABLE


def decompressed(stored: Buffer) -> Buffer:
    head = stored.peek(4)
    if not is_compressed(head):
        return stored
    # The steps are small enough that one of them cannot expand to more than about 64 MiB.
    if head.startswith(_GZIP):
        return Buffer(_inflate(stored, "gzip", lambda: zlib.decompressobj(wbits=31), step=2**16))
    return Buffer(_inflate(stored, "zstd", zstd.ZstdDecompressor, step=2**11))


def _inflate(stored: Buffer, codec: str, start_frame: Callable[[], Any], step: int) -> Iterator[bytes]:
    frame, consumed, produced = None, 0, 0
    while data := stored.take(step):
        consumed += len(data)
        # Appending to a compressed file adds frames, and some writers pad between them.
        while data := data if frame else data.lstrip(b"\0"):
            frame = frame or start_frame()
            try:
                chunk = frame.decompress(data)
            except zlib.error, zstd.ZstdError:
                raise Unreadable(f"The {codec} data is damaged from here on") from None
            produced += len(chunk)
            if produced > max(FREE_EXPANSION_BYTES, consumed * MAX_EXPANSION):
                raise Unreadable(
                    f"The file expands to more than {MAX_EXPANSION} times its size, and the rest was not "
                    "read. If it is genuine, store it uncompressed"
                )
            yield chunk
            frame, data = (None, frame.unused_data) if frame.eof else (frame, b"")
    if frame:
        raise Unreadable(f"The {codec} data is cut short", at_end=True)


def as_utf8(text: Buffer) -> Buffer:
    """Windows PowerShell writes UTF-16."""
    encoding = json.detect_encoding(text.peek(4))
    return text if encoding.startswith("utf-8") else Buffer(_transcode(text, encoding))


def _transcode(text: Buffer, encoding: str) -> Iterator[bytes]:
    # A lone surrogate passes as invalid UTF-8, so that only its own record is set aside.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        for chunk in text.drain():
            yield decoder.decode(chunk).encode(errors="surrogatepass")
    except UnicodeError:
        raise Unreadable(f"The file starts as {encoding.upper()} text but is not") from None
