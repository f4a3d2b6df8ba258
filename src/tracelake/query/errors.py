"""The ways a read can be refused."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from tracelake.errors import TracelakeError

Location = Sequence[str | int]


class InvalidRequest(TracelakeError):
    def __init__(self, problems: Iterable[Mapping[str, Any]]) -> None:
        """`problems` are shaped as Pydantic's errors are. Their inputs are dropped, never echoed."""
        self.problems = [
            {"type": p["type"], "loc": list(p["loc"]), "msg": p["msg"].removeprefix("Value error, ")}
            for p in problems
        ]
        super().__init__("; ".join(_describe(problem["loc"], problem["msg"]) for problem in self.problems))

    @classmethod
    def at(cls, location: Location, message: str) -> InvalidRequest:
        return cls([{"type": "value_error", "loc": location, "msg": message}])


class NotFound(TracelakeError):
    """Nothing in the reader's scope has that id."""


class Ambiguous(TracelakeError):
    def __init__(self, what: str, scopes: Iterable[tuple[str, str]]) -> None:
        candidates = ", ".join(f"{organization}/{project}" for organization, project in sorted(scopes))
        super().__init__(f"{what} is in several projects: {candidates}. Name an organization and project.")


class TooCostly(TracelakeError):
    """A query went past its limit of time or memory."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the valid choices nearest to a wrong one."""
    choices = list(valid)
    wanted = name.lower()[:128]
    containing = [choice for choice in choices if len(wanted) > 2 and wanted in choice]
    nearest = list(dict.fromkeys([*get_close_matches(wanted, choices), *containing]))[:5]
    return f"Did you mean {' or '.join(nearest)}?" if nearest else f"Choose from {', '.join(choices)}."


def _describe(location: Location, message: str) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return f"{path.removeprefix('.')}: {message}" if path else message
