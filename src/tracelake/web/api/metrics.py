from typing import Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from tracelake.query.fields import describe_views
from tracelake.query.metrics import MetricsRequest
from tracelake.query.metrics.request import MAX_REQUEST_BYTES
from tracelake.web.access import Grant, ScopedReader
from tracelake.web.api.formats import json_response
from tracelake.web.api.lists import ScopeOnly

router = APIRouter(prefix="/v1/metrics", tags=["metrics"])


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    referred = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else {}
    return {key: _inlined(value, definitions) for key, value in (referred | schema).items() if key[0] != "$"}


_SCHEMA = MetricsRequest.model_json_schema()
_EXAMPLE = {
    "view": "observations",
    "metrics": [{"aggregation": "count_distinct", "measure": "conversation_id"}],
    "dimensions": [{"field": "lens"}],
    "from_timestamp": "2026-06-01T00:00:00Z",
    "to_timestamp": "2026-07-01T00:00:00Z",
}
_BODY = {"application/json": {"schema": _inlined(_SCHEMA, _SCHEMA["$defs"]), "example": _EXAMPLE}}


# The body is read here, not by FastAPI, so that the token is checked first and the CLI shares the parser.
@router.post("", openapi_extra={"requestBody": {"required": True, "content": _BODY}})
async def metrics(request: Request, _: ScopeOnly, reader: ScopedReader) -> Response:
    """Aggregates one view over a window."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            break
    return await run_in_threadpool(lambda: json_response(reader.metrics(bytes(body)).to_dict()))


@router.get("/fields")
def fields(_: Grant) -> Response:
    """The fields of each view."""
    return json_response({"views": describe_views()})
