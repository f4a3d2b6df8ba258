"""The project, filters and window that a page's address selects, and links that keep them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import polars as pl
from fastapi import Depends, Request

from tracelake.errors import TracelakeError
from tracelake.lake import Snapshot, Window
from tracelake.query.facets import extent_of, list_cohorts
from tracelake.query.scope import Scope
from tracelake.query.windows import parse_window
from tracelake.web.access import Grant, Published, ReadScope
from tracelake.web.pages import wording

_FILTERS = ("runtime_group", "environment")
_WINDOW = ("lookback", "start", "end")
_KEPT = ("organization", "project", *_FILTERS, *_WINDOW)
_POSITIONS = ("page", "next")
_LOOKBACKS = {"24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days"}
_DEFAULT_LOOKBACK, _ALL = "30d", "all"
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_YEARS = range(1900, 3000)
_MOST_CHOICES = 200


@dataclass(frozen=True)
class Menu:
    title: str
    current: str
    choices: list[tuple[str, str]]
    """A label and its link."""


@dataclass(frozen=True)
class Selection:
    snapshot: Snapshot
    granted: Scope
    scope: Scope
    path: str
    given: Mapping[str, str]
    """The address's parameters, without the empty ones that a form sends."""
    filters: dict[str, str]
    window: Window
    extent: tuple[datetime, datetime] | None
    """The oldest and newest activity under these filters, whatever the window."""

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        """The window with both sides closed, as a metrics request needs it."""
        first, last = self.extent or (datetime.now(UTC),) * 2
        end = self.window.end or _end_of(_DAY, max(last, self.window.start or last))
        return self.window.start or min(_end_of(_DAY, first), end) - _DAY, end

    def to(self, path: str, **parameters: object) -> str:
        """A link to another page, with the same project, filters and window."""
        return _link(path, {name: self.given.get(name) for name in _KEPT} | parameters)

    def here(self, **changes: object) -> str:
        """A link to the start of this page, with some parameters changed. None removes one."""
        return _link(self.path, self.fields(*_POSITIONS) | changes)

    def fields(self, *without: str) -> dict[str, Any]:
        return {name: value for name, value in self.given.items() if name not in (*without, *_POSITIONS)}

    def to_pattern(self, pattern_id: str, environment: str | None = None) -> str:
        path = f"/patterns/{quote(pattern_id, safe='')}"
        return self.to(path, environment=environment or self.given.get("environment"))

    def to_replay(
        self, project: Mapping[str, str], conversation_id: str, observation: str | None = None
    ) -> str:
        # In the query, since a browser would rewrite a path that held an id such as `..`.
        place = {name: project[name] for name in ("organization", "project")}
        link = self.to("/replay", **place, conversation_id=conversation_id, observation=observation)
        return f"{link}#evidence" if observation else link

    @property
    def pinned(self) -> str:
        """This page with its window fixed, so that it shows the same days after new data arrives."""
        start, end = (f"{bound.replace(tzinfo=None).isoformat()}Z" for bound in self.bounds)
        return self.here(lookback=None, start=start, end=end)

    @property
    def several_projects(self) -> bool:
        return self._cohorts(self.scope).select("organization", "project").n_unique() > 1

    @property
    def menus(self) -> list[Menu]:
        """One for each level that offers a choice."""
        menus = [self._project_menu(), *map(self._filter_menu, _FILTERS)]
        return [menu for menu in menus if len(menu.choices) > 2 or menu.current != "All"]

    @property
    def window_menu(self) -> Menu:
        labels = {name: f"Latest {length}" for name, length in _LOOKBACKS.items()} | {_ALL: "All time"}
        lookback = self.given.get("lookback", _DEFAULT_LOOKBACK)
        fixed = "start" in self.given or "end" in self.given
        choices = [(label, self.here(lookback=name, start=None, end=None)) for name, label in labels.items()]
        return Menu("Window", "Fixed" if fixed else labels.get(lookback, f"Latest {lookback}"), choices)

    @property
    def dates(self) -> str:
        start, end = self.bounds
        if all(_end_of(_DAY, bound) - bound == _DAY for bound in (start, end)):
            last = end - _DAY
            year = f", {start.year}" * (start.year != last.year)
            return f"{wording.day(start)}{year} to {wording.day(last)}, {last.year}, UTC"
        return f"{wording.minute(start)} to {wording.moment(end)}"

    def _cohorts(self, scope: Scope) -> pl.DataFrame:
        return list_cohorts(self.snapshot, self.granted).filter(scope.holds())

    def _project_menu(self) -> Menu:
        projects = self._cohorts(self.granted).select("organization", "project").unique().sort(pl.all())
        several = projects["organization"].n_unique() > 1

        def choice(label: str, organization: str | None, project: str | None) -> tuple[str, str]:
            cleared = dict.fromkeys((*_FILTERS, "a", "b"))
            return label, self.here(organization=organization, project=project, **cleared)

        choices = [
            choice(f"{o} / {p}" if several else p, o, p) for o, p in projects.head(_MOST_CHOICES).rows()
        ]
        names = [self.scope.organization if several or not self.scope.project else None, self.scope.project]
        everything = [] if self.granted.limits else [choice("All", None, None)]
        return Menu("Project", " / ".join(filter(None, names)) or "All", [*everything, *choices])

    def _filter_menu(self, name: str) -> Menu:
        values = self._cohorts(self.scope)[name].drop_nulls().unique().sort().head(_MOST_CHOICES)
        choices = [(value or "All", self.here(**{name: value})) for value in (None, *values)]
        return Menu(name.replace("_", " ").capitalize(), self.filters.get(name, "All"), choices)


def read_selection(request: Request, snapshot: Published, granted: Grant, scope: ReadScope) -> Selection:
    given = {name: value for name, value in request.query_params.items() if value and name != "token"}
    filters = {name: given[name] for name in _FILTERS if name in given}
    extent = extent_of(list_cohorts(snapshot, granted).filter(scope.holds(), **filters), datetime.now(UTC))
    window = _window(given, extent[1] if extent else datetime.now(UTC))
    return Selection(snapshot, granted, scope, quote(request.scope["path"]), given, filters, window, extent)


Selected = Annotated[Selection, Depends(read_selection)]


def _window(given: Mapping[str, str], newest: datetime) -> Window:
    """A lookback counts back from the newest data, so that an import of old traces shows at once."""
    lookback, start, end = (given.get(name) for name in _WINDOW)
    if not (lookback or start or end):
        lookback = _DEFAULT_LOOKBACK
    if lookback == _ALL:
        lookback = None
    whole = _DAY if lookback and lookback.strip().lower().endswith(("d", "w")) else _HOUR
    window = parse_window(lookback, start, end or (_end_of(whole, newest) if lookback else None))
    if any(bound and bound.year not in _YEARS for bound in (window.start, window.end)):
        raise TracelakeError(f"The window must lie within the years {_YEARS[0]} to {_YEARS[-1]}.")
    if window.start and window.start == window.end:
        raise TracelakeError("The end of a window is excluded, so it must come after the start.")
    return window


def _end_of(period: timedelta, time: datetime) -> datetime:
    return time - (time - datetime(1970, 1, 1, tzinfo=UTC)) % period + period


def _link(path: str, parameters: Mapping[str, object]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None}, safe=":")
    return f"{path}?{query}" if query else path
