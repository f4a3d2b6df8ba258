"""A folder or a bucket prefix, behind one interface."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from obstore.store import LocalStore, from_url

from tracelake.errors import TracelakeError

if TYPE_CHECKING:
    from obstore.store import ClientConfig, ObjectStore

_SCHEME = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
_ALLOW_HTTP = ("AWS_ALLOW_HTTP", "AZURE_ALLOW_HTTP", "GOOGLE_ALLOW_HTTP")
_REMOTE_SCHEMES = ("s3", "gs", "az")


def resolve(location: str | Path) -> str:
    """The one spelling of a location: an absolute path, or a URI with no trailing slash."""
    text = str(location)
    match = _SCHEME.match(text)
    if not match:
        return str(Path(text).expanduser().resolve())
    scheme = match[1].lower()
    if scheme == "file":
        return resolve(url2pathname(urlsplit(text).path))
    if scheme not in _REMOTE_SCHEMES:
        raise TracelakeError(f"Cannot use {scheme}:// locations. Give a folder, s3://, gs:// or az://.")
    return f"{scheme}://{text[match.end() :].rstrip('/')}"


def is_remote(uri: str) -> bool:
    return _SCHEME.match(uri) is not None


def open_store(uri: str, *, create: bool = False) -> ObjectStore:
    """The store at a resolved location. Credentials come from the environment."""
    if is_remote(uri):
        options: ClientConfig = {
            # The default 30 s covers a response's whole body, which a large file outlasts.
            "timeout": timedelta(hours=6),
            "read_timeout": timedelta(seconds=30),
            # Giving any client option makes obstore ignore those in the environment.
            "allow_http": any(os.environ.get(name, "").lower() in ("true", "1") for name in _ALLOW_HTTP),
        }
        return from_url(uri, client_options=options)
    if create:
        Path(uri).mkdir(parents=True, exist_ok=True)
    elif not Path(uri).is_dir():
        raise TracelakeError(f"There is no folder at {uri}. Create it, or name another with --inbox.")
    return LocalStore(uri)


def discard(store: ObjectStore, paths: Iterable[str]) -> None:
    """Deletes objects, which another process may have deleted already."""
    for path in paths:
        with suppress(FileNotFoundError):
            store.delete(path)
