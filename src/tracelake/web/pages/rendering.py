"""Templates to responses. Every value is escaped, and the policy lets no script run in any case."""

from datetime import UTC, datetime
from importlib.metadata import version

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from tracelake.query.trends.states import RISING
from tracelake.web.pages import wording
from tracelake.web.pages.charts import request_text, sparkline
from tracelake.web.pages.payloads import laid_out

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Keeps trace text out of the browser's cache on disk.
    "Cache-Control": "no-store",
}

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(wording.FILTERS, request_text=request_text, laid_out=laid_out)
_templates.globals.update(
    LENSES=wording.LENSES, RISING=RISING, sparkline=sparkline, release=version("tracelake")
)


def render(template: str, status: int = 200, **context: object) -> HTMLResponse:
    page = _templates.get_template(template).render(context, status=status, now=datetime.now(UTC))
    return HTMLResponse(page, status, _HEADERS)
