"""Writes what is sent to tracelake into the inbox, where it lands like any other file."""

import gzip
import os
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from io import BufferedReader, BytesIO
from pathlib import Path
from uuid import uuid4

from obstore.exceptions import BaseError as StoreError

from tracelake.errors import TracelakeError
from tracelake.ingest.attribution import pinned_folder
from tracelake.ingest.containers import Source, cut_into_blocks
from tracelake.ingest.containers.streams import Buffer, decompressed, is_compressed
from tracelake.ingest.limits import MAX_REQUEST_BYTES
from tracelake.ingest.parsing import Parser
from tracelake.ingest.times import EPOCH
from tracelake.ingest.values import BadRecord
from tracelake.lake.storage import is_remote, open_store, resolve
from tracelake.settings.ingest import IngestSettings


def expand(body: bytes, deflated: bool) -> bytes:
    """A request's body, decompressed, but to no more than one byte past the limit."""
    if deflated:
        inflater = zlib.decompressobj()
        with suppress(zlib.error):
            content = inflater.decompress(body, MAX_REQUEST_BYTES + 1)
            if inflater.eof or len(content) > MAX_REQUEST_BYTES:
                return content
        raise BadRecord("The deflate data is damaged or cut short")
    stream = decompressed(Buffer(iter([body])))
    content = stream.take(MAX_REQUEST_BYTES + 1)
    if stream.fault:
        raise BadRecord(str(stream.fault))
    return content


def preview(content: bytes, settings: IngestSettings) -> tuple[int, list[str]]:
    """How many records would land, and why each of the others would not."""
    if is_compressed(content):
        return 0, ["The body is compressed twice"]
    parser = Parser(settings)
    for block in cut_into_blocks(Source("", "", EPOCH), BufferedReader(BytesIO(content))):
        parser.read(block)
    problems = [f"Line {reject['line'] or 1}: {reject['reason']}" for reject in parser.rejects]
    return parser.count_records(), problems


def store_in_inbox(
    inbox: str, content: bytes, organization: str | None = None, project: str | None = None
) -> None:
    """Returns once the JSON is safely stored. A scope given here overrules any that the content names."""
    uri = resolve(inbox)
    name = f"{datetime.now(UTC):%Y-%m-%d/%H%M%S.%f}-{uuid4().hex[:12]}.json.gz"
    path = f"{pinned_folder(organization, project)}/{name}"
    try:
        open_store(uri, create=True).put(path, gzip.compress(content, compresslevel=3))
        if not is_remote(uri) and os.name == "posix":
            for written in (Path(uri, path), Path(uri, path).parent):
                _flush(written)
    except (StoreError, OSError) as error:
        raise TracelakeError(f"Cannot write to the inbox: {str(error).partition(chr(10))[0]}") from error


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
