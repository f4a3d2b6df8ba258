"""Answers, and the choice of their format by `Accept`."""

from collections.abc import Mapping

import msgspec
from fastapi import HTTPException, Request
from fastapi.responses import Response

JSON = "application/json"
ARROW = "application/vnd.apache.arrow.stream"
TRAJECTORY = "application/vnd.letta.trajectory+json"

_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def negotiate(request: Request, *offered: str) -> str:
    """The caller's favourite among `offered`. The first is the default."""
    choices = []
    for entry in (request.headers.get("accept") or "*/*").lower().replace(" ", "").split(","):
        kind, *options = entry.split(";")
        weight = (
            next((option[2:] for option in options if option.startswith("q=")), "1").rstrip("0").rstrip(".")
        )
        if weight not in ("", "0") and (kind in offered or kind in ("*/*", "application/*")):
            choices.append((weight, kind in offered, kind if kind in offered else offered[0]))
    if not choices:
        raise HTTPException(406, f"This route answers as {' or '.join(offered)}.")
    return max(choices, key=lambda choice: choice[:2])[2]


def body_response(
    content: bytes, media_type: str, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(content, status, {**_PRIVATE, **(headers or {})}, media_type)


def json_response(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return body_response(msgspec.json.encode(body), JSON, status, headers)
