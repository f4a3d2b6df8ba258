"""Events: observations and patterns as they stand now, and the other families as streams."""

from collections.abc import Sequence
from typing import Any, Literal
from uuid import UUID

import msgspec
import polars as pl
from pydantic import Field

from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.observe.findings import Lens, Severity
from tracelake.query.coverage import Coverage, measure_coverage
from tracelake.query.database import Parameters
from tracelake.query.errors import Ambiguous, InvalidRequest, NotFound
from tracelake.query.families import FAMILIES, FEEDBACK, JSON_KEYS, OBSERVATION, PATTERN, Family, find_family
from tracelake.query.filters import ListFilters, one_of, shared_columns
from tracelake.query.paging import Listing
from tracelake.query.scope import Scope

_SHARED = (
    *("conversation_id", "service_name", "environment", "recipe_git_commit_sha", "runtime_group_id"),
    *("runtime_id", "experiment_id", "organization", "project", "runtime_group", "experiment"),
)
_ENVELOPE = ("id", "timestamp", "event_name", "trace_id", "span_id", *_SHARED)
_MAX_CANDIDATES = 100
_OF_ONE_FAMILY = sorted({"name", *(name for family in FAMILIES for name in family.filters)})


class EventFilters(ListFilters):
    event_name: str = Field(description="The family, such as `introspection.observation`.")
    sort: Literal["timestamp", "observed_at", "created_at", "updated_at", "last_detected_at"] = "timestamp"
    event_id: list[str] = Field(default=[], max_length=500)
    conversation_ids: list[str] = Field(default=[], max_length=500)
    span_id: str | None = None
    lens: Lens | None = None
    label: str | None = None
    pattern_id: UUID | None = None
    severities: list[Severity] = Field(default=[])
    include_superseded: bool = False
    runtime_group_unattributed: bool = False
    status: Literal["active", "retired"] | None = None
    judge_id: str | None = None
    name: list[str] = Field(default=[], max_length=20)

    @property
    def family(self) -> Family:
        return find_family(self.event_name)


def list_events(filters: EventFilters, window: Window = ALL_TIME) -> Listing:
    """Rows hold the envelope, then the payload's keys. Read them with `.read` or `.page`."""
    family = filters.family
    _check_applies(filters, family)
    parameters = Parameters()
    conditions = filters.shared_conditions(parameters)
    if filters.owner_key and filters.owner_key.startswith("anon:") and family is FEEDBACK:
        conditions = filters.model_copy(update={"owner_key": None}).shared_conditions(parameters)
        conditions.append(one_of("anonymous_id", [filters.owner_key.removeprefix("anon:")], parameters))
    for name in ("trace_id", "span_id", "lens", "label", "pattern_id", "status", "judge_id"):
        if (value := getattr(filters, name)) is not None:
            conditions.append(one_of(name, [value], parameters))
    lists: dict[str, Sequence[str]] = {
        "id": filters.event_id,
        "conversation_id": filters.conversation_ids,
        "severity": filters.severities,
    }
    conditions += [one_of(name, values, parameters) for name, values in lists.items() if values]
    conditions += ["runtime_group IS NULL"] if filters.runtime_group_unattributed else []
    conditions += [] if family.stored else ["false"]
    columns = [
        f'id, "timestamp", {parameters.bind(family.name)} AS event_name, trace_id, span_id',
        shared_columns(*_SHARED),
        *(f'{sql} AS "{key}"' for key, sql in family.payload.items()),
    ]
    view = "observation_history" if filters.include_superseded else family.view
    sort = family.sorts.get(filters.sort, "timestamp")
    index = "memberships" if filters.pattern_id and len(conditions) == 1 else None
    return Listing(view, ", ".join(columns), window, conditions, parameters, sort, filters.direction, index)


def get_event(snapshot: Snapshot, scope: Scope, event_id: str) -> dict[str, Any]:
    for family in FAMILIES:
        filters = EventFilters.parse(
            {"event_name": family.name, "event_id": [event_id], "include_superseded": family is OBSERVATION}
        )
        found = list_events(filters).read(snapshot, scope, _MAX_CANDIDATES)
        if (scopes := found.select("organization", "project").unique()).height > 1:
            raise Ambiguous(f"The event id {event_id!r}", scopes.iter_rows())
        if found.height:
            return event_records(found)[0]
    raise NotFound(f"There is no event {event_id!r}.")


def event_coverage(
    snapshot: Snapshot, scope: Scope, filters: EventFilters, window: Window
) -> Coverage | None:
    """For observations and patterns: how many of the window's conversations they speak for."""
    if filters.family not in (OBSERVATION, PATTERN):
        return None
    parameters = Parameters()
    conditions = filters.shared_conditions(parameters)
    conditions += [one_of("conversation_id", ids, parameters)] if (ids := filters.conversation_ids) else []
    conditions += ["runtime_group IS NULL"] if filters.runtime_group_unattributed else []
    return measure_coverage(snapshot, scope, window, conditions, parameters)


def nest_payload(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(*_ENVELOPE, payload=pl.struct(pl.exclude(_ENVELOPE)))


def event_records(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Rows of `list_events` in the protocol's shape."""
    records = nest_payload(rows).to_dicts()
    for record in records:
        for key in JSON_KEYS:
            if text := record["payload"].get(key):
                record["payload"][key] = msgspec.json.decode(text)
    return records


def _check_applies(filters: EventFilters, family: Family) -> None:
    for name in _OF_ONE_FAMILY:
        if getattr(filters, name) and name not in family.filters:
            raise InvalidRequest.at((name,), f"This filter does not apply to {family.name}.")
    if filters.sort != "timestamp" and filters.sort not in family.sorts:
        choices = " or ".join(["timestamp", *family.sorts])
        raise InvalidRequest.at(("sort",), f"{family.name} sorts by {choices}.")
