"""Whose a record is: from its own fields, or else from where its file lies."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from tracelake.ingest.values import Json, as_name
from tracelake.settings.ingest import IngestSettings

RECEIVED = "received"
"""The folder of the inbox that the receivers and `feedback()` write to."""

_PINNED = re.compile(rf"(?:^|/){RECEIVED}/(?:organization=([^/]+)/)?(?:project=([^/]+)/)?")

Names = Mapping[str, tuple[str, ...]]
"""For each column, the fields that may hold it, best first."""


def pinned_folder(organization: str | None, project: str | None) -> str:
    """Whatever lies in this folder belongs to this scope, no matter what it says itself."""
    scope = {"organization": organization, "project": project}
    # Object stores escape a percent sign again, so `+` stands in for it.
    parts = (f"{name}={quote(value, safe='').replace('%', '+')}" for name, value in scope.items() if value)
    return "/".join([RECEIVED, *parts]).replace("~", "+7E")


class Attribution:
    """The rules for one file."""

    def __init__(self, settings: IngestSettings, path: str) -> None:
        self._own_names: Names = {column: names for column, names in settings.attributes if names}
        self.defaults = {"organization": "default", "project": "default"}
        for rule in sorted(settings.paths, key=lambda rule: len(rule.prefix)):
            if path.startswith(rule.prefix.replace("\\", "/").removeprefix("./").lstrip("/")):
                self.defaults |= {column: value for column, value in rule if value and column != "prefix"}
        scope = (
            zip(("organization", "project"), match.groups(), strict=True)
            if (match := _PINNED.search(path))
            else ()
        )
        self.pinned = {column: unquote(value.replace("+", "%")) for column, value in scope if value}

    def stated(self, names: Names, *sources: Json) -> dict[str, str]:
        """What the sources say. The user's names beat the format's, and an earlier source a later one."""
        found: dict[str, str] = {}
        for candidates in (self._own_names, names):
            for column, options in candidates.items():
                if column not in found and (value := _look_up(options, sources)):
                    found[column] = value
        return found | self.pinned


def _look_up(names: tuple[str, ...], sources: tuple[Json, ...]) -> str | None:
    for source in sources:
        for name in names:
            value = source.get(name)
            if value is None and "." in name:
                head, _, rest = name.partition(".")
                if type(inner := source.get(head)) is dict:
                    value = _look_up((rest,), (inner,))
            if value is not None and (text := as_name(value)):
                return text.strip()
    return None
