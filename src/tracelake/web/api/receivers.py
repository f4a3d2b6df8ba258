"""OTLP/HTTP and native traces, written into the inbox."""

import logging
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from tracelake.errors import TracelakeError
from tracelake.ingest.limits import MAX_REQUEST_BYTES
from tracelake.query.scope import Scope
from tracelake.settings import Settings
from tracelake.web.access import ReadScope
from tracelake.web.api.formats import json_response

router = APIRouter(tags=["receivers"])
_log = logging.getLogger(__name__)

Signal = Literal["traces", "logs"]

_PROTOBUF = "application/x-protobuf"
_ENCODINGS = ("identity", "gzip", "deflate", "zstd")
_REJECTED = {"traces": "rejectedSpans", "logs": "rejectedLogRecords"}
_TOO_LARGE = f"A request may have at most {MAX_REQUEST_BYTES // 2**20} MiB. Send smaller batches."
_DOCUMENTED: dict[str, Any] = {
    "openapi_extra": {
        "requestBody": {
            "content": {
                "application/json": {"schema": {}},
                _PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
            }
        }
    },
    "responses": {
        400: {"description": "Nothing in the body can be read, and nothing was stored."},
        401: {"description": "No valid token."},
        403: {"description": "The token is for another project."},
        413: {"description": "The body is too large."},
        415: {"description": "The body's compression is not supported."},
        503: {"description": "The inbox cannot be written to. Try again."},
    },
}


@router.post("/v1/traces", **_DOCUMENTED)
async def receive_traces(request: Request, scope: ReadScope) -> Response:
    """Takes OTLP spans as protobuf or JSON, or native traces as JSON. Answers once they are in the inbox."""
    return await _receive(request, scope, "traces")


@router.post("/v1/logs", **_DOCUMENTED)
async def receive_logs(request: Request, scope: ReadScope) -> Response:
    """Takes feedback and judgements as OTLP log records. Answers once they are in the inbox."""
    return await _receive(request, scope, "logs")


async def _receive(request: Request, scope: Scope, signal: Signal) -> Response:
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in _ENCODINGS:
        raise HTTPException(415, f"Content-Encoding must be one of {', '.join(_ENCODINGS)}.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise HTTPException(413, _TOO_LARGE)
    is_protobuf = "protobuf" in request.headers.get("content-type", "").lower()
    settings = request.app.state.settings
    return await run_in_threadpool(_store, settings, scope, signal, bytes(body), encoding, is_protobuf)


def _store(
    settings: Settings, scope: Scope, signal: Signal, body: bytes, encoding: str, is_protobuf: bool
) -> Response:
    # A server that only reads never loads these.
    from tracelake.ingest.containers.otlp_protobuf import decode_request, encode_response
    from tracelake.ingest.receiving import expand, preview, store_in_inbox
    from tracelake.ingest.values import BadRecord, encode

    try:
        content = expand(body, deflated=encoding == "deflate")
        if len(content) > MAX_REQUEST_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        if is_protobuf:
            content = encode(decode_request(content, signal))
    except BadRecord as error:
        raise HTTPException(400, f"{error}.") from None
    readable, problems = preview(content, settings.ingest)
    if problems and not readable:
        raise HTTPException(400, f"{problems[0]}.")
    if readable:
        try:
            store_in_inbox(settings.inbox, content, scope.organization, scope.project)
        except TracelakeError as error:
            _log.error("%s", error)
            raise HTTPException(503, "The inbox cannot be written to.", {"Retry-After": "5"}) from None
    answer = (
        {"partialSuccess": {_REJECTED[signal]: len(problems), "errorMessage": problems[0]}}
        if problems
        else {}
    )
    return (
        Response(encode_response(answer, signal), media_type=_PROTOBUF)
        if is_protobuf
        else json_response(answer)
    )
