"""The families of events: where each comes from, what its payload holds and how it may be asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tracelake.query.errors import InvalidRequest, suggest

_PREFIX = "introspection."
_NO_TEXT = "NULL::VARCHAR"


@dataclass(frozen=True)
class Family:
    name: str
    view: str
    payload: Mapping[str, str]
    """Each key, and the SQL of its value."""
    filters: tuple[str, ...] = ()
    """Those that not every family takes."""
    sorts: Mapping[str, str] = field(default_factory=dict)
    """Beside `timestamp`, each with its column."""
    stored: bool = True


def _payload(*columns: str, **computed: str) -> dict[str, str]:
    return {name: f'"{name}"' for name in columns} | computed


OBSERVATION = Family(
    f"{_PREFIX}observation",
    "observations",
    _payload(
        *("observation_id", "lens", "label", "summary", "severity", "confidence", "segment", "sentiment"),
        *("resolution", "replaces_observation_id", "pattern_id", "pattern_name", "assignment_score"),
        *("assignment_method", "metadata"),
        evidence_refs="evidence",
        prompt_version="observer",
    ),
    filters=("lens", "label", "pattern_id", "severities", "include_superseded", "runtime_group_unattributed"),
    sorts={"observed_at": "timestamp"},
)
PATTERN = Family(
    f"{_PREFIX}pattern",
    "pattern_states",
    _payload(
        *("pattern_id", "action", "name", "description", "lens", "status", "muted", "created_at"),
        *("updated_at", "retired_at", "last_detected_at", "reason", "replacement_pattern_id"),
        *("derived_from_pattern_id", "run_id"),
    ),
    filters=("lens", "status"),
    sorts={"updated_at": "timestamp", "created_at": "created_at", "last_detected_at": "last_detected_at"},
)
ASSIGNMENT = Family(
    f"{_PREFIX}pattern.assignment",
    "assignments",
    _payload("observation_id", "pattern_id", "method", "run_id", "score"),
)
CLUSTERING_RUN = Family(
    f"{_PREFIX}observation_clustering.run",
    "clustering_runs",
    _payload(
        *("run_id", "lens", "status", "trigger", "observation_count", "pattern_count", "noise_count"),
        *("params", "replaces_run_id", "error"),
    ),
)
FEEDBACK = Family(
    f"{_PREFIX}feedback",
    "feedback",
    _payload(
        *("name", "comments", "value", "user_id", "anonymous_id", "sentiment", "previous_response_id"),
        *("agent_name", "agent_id", "properties"),
    ),
)
JUDGEMENT = Family(
    f"{_PREFIX}judgement",
    "judgements",
    _payload(
        *("judge_id", "result", "reasoning", "definition_hash", "judge_model", "experiment_arm_id"),
        judgement_id="id",
        kind="'verdict'",
    ),
    filters=("judge_id",),
)

FAMILIES = (OBSERVATION, PATTERN, ASSIGNMENT, CLUSTERING_RUN, FEEDBACK, JUDGEMENT)
JSON_KEYS = ("metadata", "params", "properties")
"""Payload keys that hold an object, which frames and Arrow carry as JSON text."""

_NOT_STORED = ("track", "annotation", "issue", "automation", "repository")


def find_family(event_name: str) -> Family:
    """By its name, with or without `introspection.`. The protocol's other families are always empty."""
    name = _PREFIX + event_name.strip().lower().removeprefix(_PREFIX)
    for family in FAMILIES:
        if family.name == name:
            return family
    if name.split(".")[1] in _NOT_STORED:
        payload = {"name": _NO_TEXT, "properties": _NO_TEXT}
        return Family(name, FEEDBACK.view, payload, filters=("name",), stored=False)
    hint = suggest(name, [family.name for family in FAMILIES])
    raise InvalidRequest.at(("event_name",), f"There is no such family. {hint}")
