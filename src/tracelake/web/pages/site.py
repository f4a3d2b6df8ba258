"""Puts the pages on the application, and answers a browser's failed request with a page too."""

from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from tracelake.errors import TracelakeError
from tracelake.query.errors import InvalidRequest
from tracelake.query.trends import UnknownPattern
from tracelake.web.failures import describe_failure, failure_response
from tracelake.web.pages import compare, conversations, overview, pattern, patterns, replay
from tracelake.web.pages.rendering import render


def add_pages(app: FastAPI) -> None:
    for page in (overview, patterns, pattern, conversations, replay, compare):
        app.include_router(page.router, include_in_schema=False)
    # The sign-in page needs its styles, so these take no token. An editable install links to them.
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static", follow_symlink=True))
    for kind in (TracelakeError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _failure)


def _failure(request: Request, error: Exception) -> Response:
    if request.url.path.startswith("/v1/") or "text/html" not in request.headers.get("accept", ""):
        return failure_response(request, error)
    if isinstance(error, RequestValidationError):
        error = InvalidRequest({**problem, "loc": problem["loc"][1:]} for problem in error.errors())
    status, _, message = describe_failure(error)
    if status == HTTPStatus.UNAUTHORIZED:
        kept = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
        response = render("sign_in.html", status, kept=kept, refused="token" in request.query_params)
    else:
        known = HTTPStatus(404 if isinstance(error, UnknownPattern) else status)
        message = "There is no page at this address." if message == known.phrase else message
        response = render("failure.html", known, message=message)
    response.headers.update(getattr(error, "headers", None) or {})
    return response
