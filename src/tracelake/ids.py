"""Ids derived from content, so that any run over the same traces gives the same ones."""

from hashlib import blake2b
from uuid import UUID

import msgspec


def _digest(parts: tuple[object, ...], size: int) -> bytes:
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=size).digest()


def derive_uuid(*parts: object) -> str:
    return str(UUID(bytes=_digest(parts, 16), version=5))


def derive_key(*parts: object) -> int:
    """A signed 64-bit hash: cheap to join and prune on, and it gives away no text."""
    return int.from_bytes(_digest(parts, 8), signed=True)


def conversation_key(organization: str, project: str, conversation_id: str) -> int:
    return derive_key(organization, project, conversation_id)
