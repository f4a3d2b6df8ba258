"""Errors in the protocol's shape."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from tracelake.errors import TracelakeError
from tracelake.lake import HistoryExpired
from tracelake.query.errors import Ambiguous, InvalidRequest, NotFound, TooCostly
from tracelake.web.api.formats import json_response

_KINDS: dict[type[TracelakeError], tuple[int, str]] = {
    InvalidRequest: (422, "invalid_request"),
    TooCostly: (422, "query_too_costly"),
    NotFound: (404, "not_found"),
    Ambiguous: (409, "ambiguous_id"),
    HistoryExpired: (410, "history_expired"),
}


def describe_failure(error: Exception) -> tuple[int, str, str]:
    """The status, code and message for an error that a caller caused."""
    if isinstance(error, HTTPException):
        code = (
            "insufficient_scope" if error.status_code == 403 else HTTPStatus(error.status_code).name.lower()
        )
        return error.status_code, code, error.detail
    status, code = next(
        (kind for cls, kind in _KINDS.items() if isinstance(error, cls)), (400, "bad_request")
    )
    return status, code, str(error)


def failure_response(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = InvalidRequest(error.errors())
    status, code, message = describe_failure(error)
    detail: object = message
    if status == 422:
        detail = getattr(error, "problems", [{"type": code, "loc": [], "msg": message}])
    # Given a list as `detail`, clients show `message`.
    body = {"detail": detail, "code": code, "message": message}
    return json_response(body, status, getattr(error, "headers", None))


def add_failure_handlers(app: FastAPI) -> None:
    for kind in (TracelakeError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, failure_response)
