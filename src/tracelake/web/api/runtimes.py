"""For clients that read only through a runner. Any runtime's name leads back to this server."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from tracelake.ids import derive_uuid
from tracelake.web.access import Grant
from tracelake.web.api.formats import json_response

router = APIRouter(prefix="/v1/runtimes", tags=["runtimes"])


@router.get("")
def runtimes(scope: Grant, runtime: Annotated[str, Query(max_length=500)] = "tracelake") -> Response:
    """A page with the one runtime asked for."""
    record = {
        "id": derive_uuid("runtime", scope.organization, scope.project, runtime),
        "org_id": derive_uuid("organization", scope.organization),
        "project_id": derive_uuid("project", scope.organization, scope.project),
        "name": runtime,
        "slug": runtime,
        "is_active": True,
    }
    return json_response({"records": [record], "count": 1, "total_count": 1, "next": None})


@router.post("/{runtime}/run")
def run(request: Request, runtime: str, _: Grant) -> Response:
    """A session that reads from this server with the caller's own token."""
    return json_response(
        {
            "session_id": uuid4(),
            "session_token": request.headers["authorization"].partition(" ")[2].strip(),
            "expires_at": datetime.now(UTC) + timedelta(days=1),
            "runtime_context": {},
            "deployment": {
                "endpoint": str(request.base_url).rstrip("/"),
                "slug": "tracelake",
                "region": "local",
            },
        }
    )
