"""The web application that `tracelake serve` runs."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from tracelake.lake import Lake
from tracelake.query.database import limit_queries
from tracelake.settings import Settings
from tracelake.web.access import Keyring, SignIn
from tracelake.web.api import conversations, events, metrics, receivers, runtimes
from tracelake.web.failures import add_failure_handlers
from tracelake.web.pages import add_pages


def create_app(settings: Settings) -> FastAPI:
    """`settings.token` must be set. The lake is made if it is missing, so that traces can be sent first."""
    # FastAPI's own documentation page would load its scripts from another host.
    app: FastAPI = FastAPIOffline(
        title="tracelake",
        summary="Metrics, events and conversations from an agent's traces.",
        version=version("tracelake"),
        redoc_url=None,
        static_url="/docs-static",
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.settings = settings
    app.state.keyring = Keyring(settings)
    app.state.lake = Lake(settings.lake, create=True)
    limit_queries(settings.server)
    app.add_middleware(SignIn, keyring=app.state.keyring)
    add_failure_handlers(app)

    @app.get("/health", tags=["server"])
    async def health() -> dict[str, str]:
        """Answers while the server is up. It needs no token."""
        return {"status": "ok"}

    for routes in (metrics, events, conversations, runtimes, receivers):
        app.include_router(routes.router)
    add_pages(app)
    return app
