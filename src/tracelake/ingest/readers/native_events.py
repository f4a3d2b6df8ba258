"""The native types `feedback` and `judgement`. Their fields are in a block of that name, or at the top."""

from typing import Any

from tracelake.ingest.attribution import Attribution
from tracelake.ingest.readers.native import read_owner
from tracelake.ingest.records import Feedback, Judgement
from tracelake.ingest.values import (
    MAX_AMOUNT,
    BadRecord,
    Json,
    as_json,
    as_name,
    as_number,
    as_text,
    content_key,
    key_as_id,
    take,
)


def read_event(trace: Json, attribution: Attribution) -> Feedback | Judgement:
    """From a trace that `tidy` has been over. What is left of it after reading is kept in `attributes`."""
    owner = read_owner(trace.get("metadata"), attribution)
    key = content_key([trace, owner["organization"], owner["project"]])
    kind = trace.pop("type")
    trace.pop("metadata", None)
    fields = trace if trace.get(kind) is None else trace[kind]
    if type(fields) is not dict:
        raise BadRecord(f"`{kind}` must be an object")
    common: Json = owner | {
        **identify(as_name(take(fields, "eventId")), key, owner),
        "trace_id": trace.pop("traceId"),
        "span_id": as_name(take(fields, "spanId")),
        "conversation_id": trace.pop("sessionId"),
        "time": trace.pop("timestamp"),
        "user_id": trace.pop("userId") or owner.get("user_id"),
    }
    event = read_feedback(fields, common) if kind == "feedback" else read_judgement(fields, common)
    event.attributes = as_json({name: rest for name, rest in trace.items() if rest or name != kind} or None)
    return event


def identify(event_id: str | None, key: int, owner: Json) -> Json:
    """An event with an id is a duplicate when that repeats, and one without when its content does."""
    if event_id:
        key = content_key([owner["organization"], owner["project"], event_id])
    return {"record_key": key, "event_id": event_id or key_as_id(key)}


def read_feedback(fields: Json, common: Json) -> Feedback:
    value = take(fields, "value")
    number = float(value) if type(value) is bool else as_number(value, least=-MAX_AMOUNT)
    if value is not None and number is None:
        raise BadRecord("The feedback's `value` must be a number")
    return Feedback(
        name=as_name(take(fields, "name")) or "feedback",
        value=number,
        sentiment=_choice(take(fields, "sentiment"), "sentiment", ("positive", "negative", "neutral")),
        comments=as_text(take(fields, "comments", "comment")),
        anonymous_id=as_name(take(fields, "anonymousId")),
        previous_response_id=as_name(take(fields, "previousResponseId")),
        agent_name=as_name(take(fields, "agentName")),
        agent_id=as_name(take(fields, "agentId")),
        properties=as_json(_properties(take(fields, "properties"))),
        **common,
    )


def read_judgement(fields: Json, common: Json) -> Judgement:
    return Judgement(
        judge_id=as_name(take(fields, "judgeId", "judge_id")),
        result=_choice(take(fields, "result"), "result", ("pass", "fail", "not_applicable")),
        reasoning=as_text(take(fields, "reasoning")),
        definition_hash=as_name(take(fields, "definitionHash", "definition_hash")),
        judge_model=as_name(take(fields, "judgeModel")),
        experiment_arm_id=as_name(take(fields, "experimentArmId")),
        **common,
    )


def _properties(value: Any) -> Json | None:
    if value is not None and type(value) is not dict:
        raise BadRecord("The feedback's `properties` must be an object")
    return value or None


def _choice(value: Any, name: str, choices: tuple[str, ...]) -> str | None:
    if value is None:
        return None
    if (choice := str(value).strip().lower()) not in choices:
        raise BadRecord(f"`{name}` must be one of {', '.join(choices)}")
    return choice
