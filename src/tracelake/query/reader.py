"""The Python API: `tracelake.open`."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Concatenate

import duckdb
import polars as pl

from tracelake.errors import TracelakeError
from tracelake.lake import Lake, Snapshot
from tracelake.lake.tables import TABLES
from tracelake.query import trends
from tracelake.query.conversations import ConversationFilters, list_conversations
from tracelake.query.database import limit_queries, open_tables
from tracelake.query.errors import suggest
from tracelake.query.events import EventFilters, get_event, list_events
from tracelake.query.families import OBSERVATION
from tracelake.query.metrics import MetricsAnswer, parse_request, query_metrics
from tracelake.query.published import read_published
from tracelake.query.replay import Replay, read_replay
from tracelake.query.scope import Scope
from tracelake.query.status import LakeStatus, lake_status
from tracelake.query.windows import Moment, including_end, parse_window
from tracelake.settings import Settings, load_settings


@dataclass(frozen=True)
class Reader:
    """Each read sees the lake as its latest finished job left it, unless `as_of` pins a state."""

    lake: Lake
    settings: Settings
    scope: Scope
    as_of: int | None = None

    def __repr__(self) -> str:
        return f"Reader({self.lake.uri!r}, {self.scope}, as_of={self.as_of})"

    @property
    def snapshot(self) -> Snapshot:
        return self.lake.published(self.as_of)

    def pinned(self) -> Reader:
        """A reader that keeps to the present state, so that several reads agree."""
        return self.at(self.snapshot.number)

    def at(self, as_of: int | None) -> Reader:
        """A reader of the state that an earlier answer named."""
        return self if as_of is None else replace(self, as_of=as_of)

    def read[**P, T](
        self, query: Callable[Concatenate[Snapshot, Scope, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs any function of the query layer on one state of the lake."""
        return read_published(
            self.lake, self.as_of, lambda snapshot: query(snapshot, self.scope, *args, **kwargs)
        )

    def metrics(self, request: Mapping[str, Any] | bytes | None = None, /, **fields: Any) -> MetricsAnswer:
        """One metrics request, as a mapping, JSON or keywords. The answer's `.frame` is a Polars frame."""
        parsed = parse_request(request if isinstance(request, bytes) else {**(request or {}), **fields})
        return self.at(parsed.config.as_of).read(query_metrics, parsed)

    def events(
        self,
        event_name: str,
        *,
        lookback: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        limit: int | None = None,
        **filters: Any,
    ) -> pl.DataFrame:
        """One family's events, newest first, with the payload's keys as columns."""
        window = including_end(parse_window(lookback, start, end))
        listing = list_events(EventFilters.parse({"event_name": event_name, **filters}), window)
        return self.read(listing.read, limit)

    def observations(self, **options: Any) -> pl.DataFrame:
        """Short for `events("introspection.observation", ...)`."""
        return self.events(OBSERVATION.name, **options)

    def event(self, event_id: str) -> dict[str, Any]:
        return self.read(get_event, event_id)

    def conversations(
        self,
        *,
        lookback: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        limit: int | None = None,
        **filters: Any,
    ) -> pl.DataFrame:
        """Conversations that began in the window, newest first. `filters` are the protocol's."""
        listing = list_conversations(
            ConversationFilters.parse(filters), including_end(parse_window(lookback, start, end))
        )
        return self.read(listing.read, limit)

    def conversation(self, conversation_id: str) -> Replay:
        return self.read(read_replay, conversation_id)

    def patterns(
        self,
        *,
        lookback: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        **filters: Any,
    ) -> pl.DataFrame:
        """Ranked, with counts and trends. Filters: `lens`, `runtime_group`, `environment`, `everything`."""
        found = self.read(trends.list_patterns, parse_window(lookback, start, end), **filters)
        if found.patterns.is_empty():
            warnings.warn(" ".join(["No patterns.", *found.notes]), stacklevel=2)
        return found.patterns

    def pattern(
        self,
        pattern_id: str,
        *,
        lookback: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        **options: Any,
    ) -> trends.PatternDetail:
        """One pattern's trend, versions and examples. Options: `environment`, `limit`, `offset`."""
        return self.read(trends.show_pattern, pattern_id, parse_window(lookback, start, end), **options)

    def compare(
        self,
        a: str,
        b: str,
        *,
        lookback: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        **options: Any,
    ) -> list[trends.Comparison]:
        """Which rates changed between two commits. Options: `by`, `runtime_group`, `environment`."""
        return self.read(trends.compare, a, b, parse_window(lookback, start, end), **options)

    def status(self) -> LakeStatus:
        """Freshness and backlog as they are now, even for a pinned reader."""
        return lake_status(self.lake, self.settings.feed, datetime.now(UTC), self.scope)

    def table(self, name: str) -> pl.LazyFrame:
        """A table as it is stored."""
        readable = [t.name for t in TABLES.values() if "project" in t.columns or not self.scope.limits]
        if name not in readable:
            raise TracelakeError(f"This reader has no table {name!r}. {suggest(name, readable)}")
        return self.snapshot.scan(TABLES[name]).filter(self.scope.holds())

    def duckdb(self) -> duckdb.DuckDBPyConnection:
        """A new connection in which each table is a view of the present state."""
        return open_tables(self.snapshot, self.scope)


def open_reader(
    uri: str | Path | None = None,
    *,
    organization: str | None = None,
    project: str | None = None,
    as_of: int | None = None,
) -> Reader:
    """Opens a lake for reading: a folder, s3://, gs:// or az://. By default, the one in the settings."""
    settings = load_settings(lake=None if uri is None else str(uri))
    limit_queries(settings.server)
    return Reader(Lake(settings.lake), settings, Scope(organization, project), as_of)
