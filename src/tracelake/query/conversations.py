"""Lists of conversations, and their summaries in the protocol's shape."""

from functools import lru_cache
from typing import Any, Literal

import msgspec
import polars as pl
from pydantic import Field

from tracelake.ids import conversation_key
from tracelake.lake import ALL_TIME, Snapshot, Window
from tracelake.lake.tables.derived import CONVERSATIONS
from tracelake.query.conditions import as_text, filter_sql
from tracelake.query.database import Parameters, run_sql
from tracelake.query.errors import Ambiguous, InvalidRequest, NotFound
from tracelake.query.fields import METADATA_PREFIX, SHARED_FIELDS
from tracelake.query.filters import ListFilters, one_of, shared_columns
from tracelake.query.paging import Listing
from tracelake.query.scope import EVERYTHING, Scope

_SORTS = {
    "created": "timestamp",
    "duration": "duration_ms",
    "turns": "turn_count",
    "tokens": "total_tokens",
    "cost": "cost_usd",
}
_COLUMNS = ", ".join(
    [
        *("analysis_status AS status" if name == "status" else name for name in CONVERSATIONS.columns),
        shared_columns("runtime_group_id", "runtime_id", "experiment_id", "owner_key"),
        "total_tokens, analysis_status",
    ]
)
# The protocol's filters have more words than observations do.
_RESOLUTIONS = {
    "unresolved": "resolution = 'abandoned' OR (resolution IS NULL AND analysis_status = 'analysed')",
    "pending": "analysis_status <> 'analysed'",
}
_SENTIMENTS = {
    "neutral": "sentiment IS NULL AND analysis_status = 'analysed'",
    "mixed": """conversation_key IN (
        SELECT conversation_key FROM lake_observations WHERE sentiment IS NOT NULL
        GROUP BY conversation_key HAVING min(sentiment) <> max(sentiment))""",
}


class ConversationFilters(ListFilters):
    sort: Literal["created", "duration", "turns", "tokens", "cost"] = "created"
    conversation_ids: list[str] = Field(default=[], max_length=500)
    service_names: list[str] = Field(default=[], max_length=500)
    model: str | None = None
    agent_name: str | None = None
    status: Literal["Ok", "Error", "Unset"] | None = None
    resolution: Literal["resolved", "blocked", "abandoned", "unresolved", "pending"] | None = None
    sentiment: Literal["positive", "negative", "mixed", "neutral"] | None = None
    metadata: list[str] = Field(default=[], max_length=20, description="`key:value` pairs.")


def list_conversations(filters: ConversationFilters, window: Window = ALL_TIME) -> Listing:
    """Rows of `conversations` that began in the window. Read them with `.read` or `.page`."""
    parameters = Parameters()
    conditions = filters.shared_conditions(parameters)
    lists = {"conversation_id": filters.conversation_ids, "service_name": filters.service_names}
    conditions += [one_of(name, values, parameters) for name, values in lists.items() if values]
    for column, member in (("models", filters.model), ("agent_names", filters.agent_name)):
        if member is not None:
            conditions.append(f"list_contains({column}, {parameters.bind(member)})")
    for name, wider in (("status", {}), ("resolution", _RESOLUTIONS), ("sentiment", _SENTIMENTS)):
        if value := getattr(filters, name):
            conditions.append(wider.get(value) or one_of(name, [value], parameters))
    if filters.trace_id is not None:
        trace = parameters.bind(filters.trace_id)
        conditions.append(
            f"conversation_key IN (SELECT conversation_key FROM lake_spans WHERE trace_id = {trace})"
        )
    for pair in filters.metadata:
        key, colon, value = pair.partition(":")
        if not (key and colon):
            raise InvalidRequest.at(("metadata",), "Give each as key:value.")
        field = SHARED_FIELDS[f"{METADATA_PREFIX}*"]
        conditions.append(filter_sql(METADATA_PREFIX + key, field, "eq", [value], parameters))
    sort = _SORTS[filters.sort]
    return Listing("conversations", _COLUMNS, window, conditions, parameters, sort, filters.direction)


def find_conversation(snapshot: Snapshot, scope: Scope, conversation_id: str) -> pl.DataFrame:
    """Its one row of `list_conversations`."""
    # Files are sorted by key, so trying each project's key is much quicker than comparing every id.
    projects = _projects(snapshot).filter(scope.holds()).iter_rows()
    keys = [conversation_key(organization, project, conversation_id) for organization, project in projects]
    found = list_conversations(ConversationFilters()).of_conversations(keys).read(snapshot, scope)
    if found.height > 1:
        scopes = found.select("organization", "project").iter_rows()
        raise Ambiguous(f"The conversation id {conversation_id!r}", scopes)
    if found.is_empty():
        raise NotFound(f"There is no conversation {conversation_id!r}. A new one shows after the next tick.")
    return found


@lru_cache(maxsize=4)
def _projects(snapshot: Snapshot) -> pl.DataFrame:
    sql = "SELECT DISTINCT organization, project FROM lake_conversations"
    return run_sql(snapshot, EVERYTHING, ALL_TIME, sql, Parameters())


def summarize(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of `list_conversations` in the protocol's shape, but for `metadata`, which stays JSON text.

    Clients read different spellings, so both are there. Their amounts may not be null, so `known` says
    whether a 0 is one.
    """
    input_tokens = pl.col("input_tokens").fill_null(0)
    return rows.select(
        object=pl.lit("conversation"),
        id="conversation_id",
        created_at="started_at",
        updated_at="last_activity_at",
        task_title="title",
        agents=pl.col("agent_names").list.eval(pl.struct(id=pl.element(), name=pl.element())),
        usage=pl.struct(
            pl.col("output_tokens", "total_tokens").fill_null(0),
            input_tokens=input_tokens,
            total_input_tokens=input_tokens,
            known=pl.col("total_tokens").is_not_null(),
        ),
        cost=pl.struct(usd=pl.col("cost_usd").fill_null(0), known=pl.col("cost_usd").is_not_null()),
        metrics=pl.struct(
            *("duration_ms", "trace_count", "span_count", "llm_call_count", "failed_llm_call_count"),
            max_turn="turn_count",
            tool_use_count="tool_call_count",
            failed_tool_use_count="failed_tool_call_count",
            has_errors=pl.col("error_count") > 0,
        ),
        runtime=pl.struct(id="runtime_id", group_id="runtime_group_id", group="runtime_group"),
        experiment=pl.struct(id="experiment_id", name="experiment"),
        recipe=pl.struct(git_commit_sha="recipe_git_commit_sha"),
        owner=pl.struct(key="owner_key"),
        analysis_status="analysis_status",
        **{
            name: name
            for name in (
                *("environment", "service_name", "runtime_id", "runtime_group_id", "experiment_id"),
                *("recipe_git_commit_sha", "owner_key", "organization", "project", "resolution"),
                *("sentiment", "metadata"),
            )
        },
    )


def conversation_records(rows: pl.DataFrame) -> list[dict[str, Any]]:
    records = summarize(rows).to_dicts()
    for record in records:
        pairs = msgspec.json.decode(record["metadata"] or "{}").items()
        record["metadata"] = {key: as_text(value) for key, value in pairs if value is not None}
    return records
