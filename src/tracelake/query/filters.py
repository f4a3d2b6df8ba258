"""The filters that lists of events and of conversations share."""

from collections.abc import Iterable
from uuid import UUID

from tracelake.query.conditions import filter_sql
from tracelake.query.database import Parameters
from tracelake.query.fields import SHARED_FIELDS, Field
from tracelake.query.paging import Direction
from tracelake.query.validation import RequestModel


class ListFilters(RequestModel):
    direction: Direction = "desc"
    conversation_id: str | None = None
    trace_id: str | None = None
    service_name: str | None = None
    environment: str | None = None
    owner_key: str | None = None
    runtime_group: str | None = None
    runtime_group_id: UUID | None = None
    runtime_id: UUID | None = None
    experiment: str | None = None
    experiment_id: UUID | None = None
    recipe_git_commit_sha: str | None = None

    def shared_conditions(self, parameters: Parameters) -> list[str]:
        """The filters on fields that every view has."""
        given = {
            name: getattr(self, name, None) for name in SHARED_FIELDS if name in ListFilters.model_fields
        }
        return [one_of(name, [value], parameters) for name, value in given.items() if value is not None]


def one_of(name: str, values: Iterable[object], parameters: Parameters) -> str:
    """A condition on a shared field, or on a text column of a view."""
    field = SHARED_FIELDS.get(name) or Field("text", "", f'"{name}"')
    return filter_sql(name, field, "in", [str(value) for value in values], parameters)


def shared_columns(*names: str) -> str:
    return ", ".join(f"{SHARED_FIELDS[name].sql} AS {name}" for name in names)
