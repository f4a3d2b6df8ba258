"""Listens, and tells the operator how to sign in."""

import secrets
import socket
from collections.abc import Callable
from ipaddress import ip_address

import uvicorn
from pydantic import SecretStr

from tracelake.errors import TracelakeError
from tracelake.settings import Settings
from tracelake.web.app import create_app


def run_server(settings: Settings, announce: Callable[[str], None]) -> None:
    made_token = None if settings.token else secrets.token_urlsafe(32)
    if made_token:
        settings = settings.model_copy(update={"token": SecretStr(made_token)})
    with _listen(settings.server.host, settings.server.port) as listener:
        app = create_app(settings)
        host, port = listener.getsockname()[:2]
        address = ip_address(host)
        name = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
        url = f"http://{name}:{port}"
        announce(f"Serving {app.state.lake.uri}")
        if not app.state.lake.published().number:
            announce("This lake is empty. `tracelake run` fills it from the inbox; --lake names another.")
        # A token from the settings stays out of logs.
        announce(f"Sign in:  {url}/?token={made_token or '<your token>'}")
        announce(f"API docs: {url}/docs")
        if not address.is_loopback:
            announce("Other machines can connect, over plain HTTP. Put a TLS proxy in front.")
        # An access log would hold the sign-in link, and ids from traces.
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise TracelakeError(
            f"Cannot listen on {host} port {port}: {error.strerror}. See --port and --host."
        ) from None
    # Connections inherit this. Without it, each answer waits some 40 ms between its head and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
