"""Who may read what. Routes reach the lake only through these dependencies, so none skips the check."""

import hmac
from collections.abc import Mapping
from hashlib import sha256
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import Depends, HTTPException, Request
from fastapi.responses import RedirectResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as Connection

from tracelake.errors import TracelakeError
from tracelake.lake import Lake, Snapshot
from tracelake.query.reader import Reader
from tracelake.query.scope import EVERYTHING, Scope
from tracelake.settings import Settings

_bearer = HTTPBearer(auto_error=False, description="`TRACELAKE_TOKEN`, or the token that `serve` printed.")


class Keyring:
    """Holds no token: only the session key of each, which is what a browser's cookie holds too."""

    def __init__(self, settings: Settings) -> None:
        scoped = {
            t.token.get_secret_value(): Scope(t.organization, t.project) for t in settings.server.tokens
        }
        main = settings.token.get_secret_value() if settings.token else ""
        if not main:
            raise TracelakeError("The server needs a token. Set TRACELAKE_TOKEN.")
        if main in scoped:
            raise TracelakeError("The main token sees everything, so it cannot be in server.tokens too.")
        self._scopes = {session_key(token): scope for token, scope in {main: EVERYTHING, **scoped}.items()}

    def scope_of(self, key: str) -> Scope | None:
        matches = (
            scope
            for known, scope in self._scopes.items()
            if hmac.compare_digest(known.encode(), key.encode())
        )
        return next(matches, None)


def session_key(token: str) -> str:
    return hmac.new(token.encode(), b"tracelake session", sha256).hexdigest()


def granted_scope(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Scope:
    """All that the caller's token may see. A cookie only reads, so no other site can write with it."""
    cookie = request.cookies.get(_cookie_name(request), "") if request.method in ("GET", "HEAD") else ""
    keyring: Keyring = request.app.state.keyring
    scope = keyring.scope_of(session_key(bearer.credentials) if bearer else cookie)
    if scope is None:
        advice = "Send `Authorization: Bearer <token>`, or open the link that `tracelake serve` printed."
        raise HTTPException(401, f"A valid token is needed. {advice}", {"WWW-Authenticate": "Bearer"})
    return scope


Grant = Annotated[Scope, Depends(granted_scope)]


def requested_scope(request: Request, granted: Grant) -> Scope:
    """The token's scope, narrowed by `?organization=` and `?project=`."""
    return narrow(granted, request.query_params)


def narrow(granted: Scope, wanted: Mapping[str, str]) -> Scope:
    asked = {level: wanted[level] for level in ("organization", "project") if wanted.get(level)}
    for level, value in granted.limits.items():
        if asked.get(level, value) != value:
            raise HTTPException(403, f"This token is for another {level}.")
    return Scope(**asked | granted.limits)


def opened_lake(request: Request, _: Grant) -> Lake:
    lake: Lake = request.app.state.lake
    return lake


ReadScope = Annotated[Scope, Depends(requested_scope)]
OpenedLake = Annotated[Lake, Depends(opened_lake)]


def published_snapshot(lake: OpenedLake) -> Snapshot:
    return lake.published()


Published = Annotated[Snapshot, Depends(published_snapshot)]


def scoped_reader(request: Request, lake: OpenedLake, scope: ReadScope) -> Reader:
    return Reader(lake, request.app.state.settings, scope)


ScopedReader = Annotated[Reader, Depends(scoped_reader)]


class SignIn:
    """Trades `?token=` on any page for a cookie, and takes the token out of the address bar."""

    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._keyring = app, keyring

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        is_get = connection["type"] == "http" and connection["method"] == "GET"
        answer = self._sign_in(Request(connection)) if is_get else None
        await (answer or self._app)(connection, receive, send)

    def _sign_in(self, request: Request) -> Response | None:
        token = request.query_params.get("token")
        if not token or self._keyring.scope_of(key := session_key(token)) is None:
            return None
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        # With two leading slashes, the path would name another host.
        path = "/" + quote(request.scope["path"].lstrip("/"))
        answer = RedirectResponse(f"{path}?{query}" if query else path, 303, {"Cache-Control": "no-store"})
        answer.set_cookie(
            _cookie_name(request), key, httponly=True, secure=request.scope["scheme"] == "https"
        )
        return answer


def _cookie_name(request: Request) -> str:
    # Browsers share cookies between the ports of a host.
    return f"tracelake-{(request.scope.get('server') or ('', 0))[1]}"
