"""The catalogue: which fields each view has. Validation, discovery and the docs all read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tracelake.lake.table import BOOL, FLOAT, INT, Table
from tracelake.lake.tables.derived import CONVERSATIONS, OBSERVATIONS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.lake.tables.patterns import CLUSTERING_RUNS, PATTERNS

ViewName = Literal["spans", "conversations", "events", "judgements", "observations", "patterns"]
Kind = Literal["text", "integer", "number", "boolean", "any"]

METADATA_PREFIX = "metadata."


@dataclass(frozen=True)
class Field:
    kind: Kind
    description: str
    sql: str


Fields = Mapping[str, Field]


@dataclass(frozen=True)
class View:
    grain: str
    dated_by: str
    own_fields: Fields
    counts: str = "*"
    """What `count` counts, in SQL."""

    @property
    def fields(self) -> Fields:
        return {**SHARED_FIELDS, **self.own_fields}


def _columns(table: Table, *names: str) -> dict[str, Field]:
    kinds: dict[object, Kind] = {INT: "integer", FLOAT: "number", BOOL: "boolean"}
    columns = {name: table.columns[name] for name in names}
    return {name: Field(kinds.get(t, "text"), about, f'"{name}"') for name, (t, about) in columns.items()}


def _described(kind: Kind, **descriptions: str) -> dict[str, Field]:
    return {name: Field(kind, description, f'"{name}"') for name, description in descriptions.items()}


def _aliased(fields: Fields, aliases: Mapping[str, str]) -> Fields:
    others = {
        alias: Field(fields[to].kind, f"Same as `{to}`.", fields[to].sql) for alias, to in aliases.items()
    }
    return {**fields, **others}


def _uuid(description: str, name_sql: str) -> Field:
    return Field("text", description, f"protocol_id(organization, project, {name_sql})")


SHARED_FIELDS: Fields = {
    **_columns(SPANS, "organization", "project", "conversation_id", "runtime_group", "recipe_git_commit_sha"),
    **_columns(SPANS, "environment", "experiment", "service_name", "user_id"),
    "owner_key": Field("text", "`user:` and the user id.", "'user:' || user_id"),
    "runtime_group_id": _uuid("A UUID for the runtime group.", "runtime_group"),
    "runtime_id": _uuid(
        "A UUID for the runtime group at one commit.",
        "runtime_group || '@' || coalesce(recipe_git_commit_sha, '')",
    ),
    "experiment_id": _uuid("A UUID for the experiment.", "experiment"),
    f"{METADATA_PREFIX}*": Field(
        "any", "One of your own metadata keys, such as `metadata.plan`.", "metadata"
    ),
}

_SPAN_FIELDS = _aliased(
    {
        **_columns(SPANS, "trace_id", "span_id", "parent_span_id", "type", "name", "status", "duration_ns"),
        "duration_ms": Field("number", "The same in milliseconds.", "duration_ns / 1e6"),
        "has_error": Field("boolean", "Its `avg` is the error rate.", "status IS NOT DISTINCT FROM 'Error'"),
        **_columns(SPANS, "time_inferred", "gen_ai.operation.name", "gen_ai.agent.name"),
        **_columns(SPANS, "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.request.temperature"),
        **_columns(SPANS, "gen_ai.response.model", "gen_ai.tool.name", "gen_ai.usage.input_tokens"),
        **_columns(SPANS, "gen_ai.usage.output_tokens", "gen_ai.cost.usd"),
        "gen_ai.usage.total_tokens": Field(
            "integer",
            "Input and output together.",
            'coalesce("gen_ai.usage.input_tokens" + "gen_ai.usage.output_tokens", '
            '"gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")',
        ),
    },
    {"model": "gen_ai.response.model", "tool": "gen_ai.tool.name", "cost_usd": "gen_ai.cost.usd"},
)

_CONVERSATION_FIELDS = _aliased(
    {
        **_columns(CONVERSATIONS, "resolution", "sentiment"),
        "analysis_status": Field("text", CONVERSATIONS.columns["status"][1], "analysis_status"),
        **_described("text", status="`Error` if any span failed, else `Ok`."),
        "has_errors": Field("boolean", "Its `avg` is the share with a failed span.", "error_count > 0"),
        "model": Field(
            "text", "The models asked for, joined by commas.", "nullif(array_to_string(models, ','), '')"
        ),
        "agent_name": Field(
            "text", "The agents, joined by commas.", "nullif(array_to_string(agent_names, ','), '')"
        ),
        **_columns(CONVERSATIONS, "duration_ms", "span_count", "trace_count", "turn_count", "segment_count"),
        **_columns(CONVERSATIONS, "llm_call_count", "failed_llm_call_count", "tool_call_count"),
        **_columns(CONVERSATIONS, "failed_tool_call_count", "error_count", "commit_count"),
        **_columns(CONVERSATIONS, "input_tokens", "output_tokens", "cost_usd"),
        **_described("integer", total_tokens="Input and output together."),
    },
    {
        "total_cost_usd": "cost_usd",
        "tool_use_count": "tool_call_count",
        "failed_tool_use_count": "failed_tool_call_count",
    },
)

_OBSERVATION_FIELDS: Fields = {
    **_columns(OBSERVATIONS, "observation_id", "lens", "label", "summary", "severity", "confidence"),
    **_columns(OBSERVATIONS, "resolution", "sentiment", "segment", "trace_id", "observer"),
    **_described(
        "text",
        pattern_id="Its pattern.",
        pattern_name="That pattern's name.",
        assignment_method="`classified`, `patterned` or `manual`.",
    ),
    **_described("number", assignment_score="Cosine similarity to the pattern's centroid."),
}

_PATTERN_FIELDS = _aliased(
    {
        **_OBSERVATION_FIELDS,
        **_columns(PATTERNS, "description", "status", "action", "muted", "run_id"),
        **_columns(PATTERNS, "replacement_pattern_id", "derived_from_pattern_id"),
    },
    {"name": "pattern_name"},
)

_JUDGEMENT_FIELDS: Fields = {
    "judgement_id": Field("text", "The verdict's id.", "id"),
    **_columns(JUDGEMENTS, "judge_id", "result", "definition_hash", "judge_model", "trace_id", "span_id"),
    "passed": Field(
        "boolean",
        "Missing unless the result is `pass` or `fail`, so its `avg` is the pass rate.",
        "CASE result WHEN 'pass' THEN true WHEN 'fail' THEN false END",
    ),
    **_described("text", experiment_arm="The arm under test.", experiment_arm_id="A UUID for that arm."),
}

_EVENT_FIELDS: Fields = {
    **_described(
        "text",
        event_name="The family, such as `introspection.feedback`.",
        id="The event's id.",
        trace_id="The trace that it is about.",
        span_id="The span that it is about.",
        name="Of feedback, such as `thumbs_down`, or of a pattern.",
        sentiment="Of feedback or an observation.",
        status="Of a pattern or a clustering run.",
        lens="Of an observation, a pattern or a clustering run.",
        observation_id="Of an observation or an assignment.",
        pattern_id="Of an observation, a pattern or an assignment.",
        pattern_name="Of an observation or a pattern.",
        method="Of an assignment.",
        run_id="Of a pattern, an assignment or a clustering run.",
    ),
    **_described("number", score="Of an assignment."),
    **_columns(FEEDBACK, "value", "comments", "anonymous_id", "agent_name", "agent_id"),
    **_columns(OBSERVATIONS, "label", "severity", "confidence", "resolution"),
    **{name: _JUDGEMENT_FIELDS[name] for name in ("judge_id", "result", "passed", "definition_hash")},
    **_columns(CLUSTERING_RUNS, "trigger", "observation_count", "pattern_count", "noise_count"),
}

VIEWS: Mapping[ViewName, View] = {
    "spans": View("One span.", "its start", _SPAN_FIELDS),
    "conversations": View("One conversation.", "its start", _CONVERSATION_FIELDS),
    "observations": View("One current observation.", "the start of its segment", _OBSERVATION_FIELDS),
    "patterns": View(
        "One observation that is in a pattern. `count` is distinct conversations.",
        "the start of the observation's segment",
        _PATTERN_FIELDS,
        counts="DISTINCT conversation_key",
    ),
    "judgements": View("One verdict.", "its timestamp", _JUDGEMENT_FIELDS),
    "events": View("One event of any family.", "its envelope's timestamp", _EVENT_FIELDS),
}


def find_field(fields: Fields, name: str) -> Field | None:
    if name.startswith(METADATA_PREFIX) and name not in (METADATA_PREFIX, f"{METADATA_PREFIX}*"):
        return fields[f"{METADATA_PREFIX}*"]
    return None if name.endswith("*") else fields.get(name)


def describe_views() -> dict[str, dict[str, Any]]:
    """The catalogue as JSON."""
    return {
        name: {
            "grain": view.grain,
            "dated_by": view.dated_by,
            "fields": [
                {"name": n, "type": f.kind, "description": f.description} for n, f in view.fields.items()
            ],
        }
        for name, view in VIEWS.items()
    }
