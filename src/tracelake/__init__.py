"""Turns an AI agent's trace files into named, trackable patterns in Delta tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracelake.errors import TracelakeError
    from tracelake.ingest.feedback import feedback
    from tracelake.query.reader import Reader
    from tracelake.query.reader import open_reader as open

__all__ = ["Reader", "TracelakeError", "feedback", "open"]

# Loaded on first use, so that importing the package, and `tracelake --help`, stay instant.
_HOMES = {
    "open": ("tracelake.query.reader", "open_reader"),
    "feedback": ("tracelake.ingest.feedback", "feedback"),
    "Reader": ("tracelake.query.reader", "Reader"),
    "TracelakeError": ("tracelake.errors", "TracelakeError"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _HOMES[name]
    return getattr(import_module(module), attribute)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
