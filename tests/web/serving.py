"""A real server on loopback."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from tests.query.world import BANK, SHOP
from tracelake.settings import Settings
from tracelake.web.app import create_app

MAIN, SHOP_TOKEN, BANK_TOKEN = "main-token", "shop-token", "bank-token"


def app_for(pipeline, **server):
    tokens = [{"token": SHOP_TOKEN, **SHOP}, {"token": BANK_TOKEN, **BANK}]
    return create_app(Settings(**pipeline.settings, token=MAIN, server={"tokens": tokens, **server}))


@contextmanager
def serving(app):
    """Gives the base URL. The socket listens before the server starts, so there is nothing to wait for."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def client_for(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)
