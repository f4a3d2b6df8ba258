"""tracelake's own format: one trace is one span, one piece of feedback or one judgement.

Each known field is taken out of the trace as it is read. What is left is kept in `attributes`.
"""

from typing import Any

from tracelake.ingest.records import BadRecord, Feedback, Judgement, Record, Span, as_text, content_key
from tracelake.ingest.times import to_microseconds

_SPAN_TYPES = ("user_message", "agent_response", "llm_call", "tool_call", "error")
_TYPES = (*_SPAN_TYPES, "feedback", "judgement")
_BLOCKS = ("llm", "response", "tool", "feedback", "judgement")
_MAX_AMOUNT = 10**12

Json = dict[str, Any]


def read(trace: Json) -> list[Record]:
    kind = trace["type"] = _required(trace, "type").strip().lower()
    if kind not in _TYPES:
        raise BadRecord(f"`type` must be one of {', '.join(_TYPES)}")
    trace["timestamp"] = to_microseconds(trace.get("timestamp"), "timestamp")
    key = content_key(trace)
    del trace["type"]
    metadata = _block(trace, "metadata")
    trace.pop("metadata", None)
    common: Json = {
        "record_key": key,
        "trace_id": _required(trace, "traceId"),
        "conversation_id": _required(trace, "sessionId"),
        "time": trace.pop("timestamp"),
        "user_id": _name(trace, "userId"),
        "organization": _name(metadata, "organization") or "default",
        "project": _name(metadata, "project") or "default",
        "runtime_group": _name(metadata, "runtime_group"),
        "recipe_git_commit_sha": _name(metadata, "recipe_git_commit_sha"),
        "environment": _name(metadata, "environment"),
        "experiment": _name(metadata, "experiment"),
        "metadata": as_text(metadata or None),
    }
    derived_id = f"{key + 2**63:016x}"
    record: Record
    if kind == "feedback":
        record = _feedback(_block(trace, kind) or trace, derived_id, common)
    elif kind == "judgement":
        record = _judgement(_block(trace, kind) or trace, derived_id, common)
    else:
        record = _span(trace, Span(type=kind, span_id=derived_id, **common))  # type: ignore[arg-type]
    record.attributes = as_text({k: v for k, v in trace.items() if v or k not in _BLOCKS} or None)
    return [record]


def _span(trace: Json, span: Span) -> Span:
    if response := _block(trace, "response"):
        span.text = as_text(response.pop("text", None))
        span.duration_ns = _duration(response)
    if llm := _block(trace, "llm"):
        span.provider = _required(llm, "provider")
        span.request_model = span.response_model = _required(llm, "model")
        span.input_messages = _messages(llm.pop("inputMessages", None))
        if (output := as_text(llm.pop("outputMessage", None))) is not None:
            span.output_messages = _messages([{"role": "assistant", "content": output}])
        span.input_tokens = _count(llm, "inputTokens")
        span.output_tokens = _count(llm, "outputTokens")
        span.temperature = _amount(llm, "temperature")
        span.duration_ns = _duration(llm, span.duration_ns)
    if tool := _block(trace, "tool"):
        span.tool_name = _name(tool, "name")
        span.tool_arguments = as_text(tool.pop("arguments", None))
        span.tool_result = as_text(tool.pop("result", None))
        span.duration_ns = _duration(tool, span.duration_ns)
        if (success := tool.pop("success", None)) is not None:
            if type(success) is not bool:
                raise BadRecord("`success` must be true or false")
            span.status = "Ok" if success else "Error"
    span.retrieved_context = as_text(trace.pop("retrievedContext", None))
    span.tool_definitions = as_text(trace.pop("availableTools", None))
    if span.type == "llm_call":
        span.operation = "chat"
    elif span.type == "tool_call":
        span.operation = "execute_tool"
    elif span.type == "error":
        span.status, span.status_message = "Error", span.text
    return span


def _feedback(fields: Json, event_id: str, common: Json) -> Feedback:
    return Feedback(
        event_id=event_id,
        name=_name(fields, "name") or "feedback",
        value=_amount(fields, "value", least=-_MAX_AMOUNT),
        sentiment=_choice(fields, "sentiment", ("positive", "negative", "neutral")),
        comments=as_text(fields.pop("comments", None)),
        properties=as_text(fields.pop("properties", None)),
        **common,
    )


def _judgement(fields: Json, event_id: str, common: Json) -> Judgement:
    return Judgement(
        event_id=event_id,
        judge_id=_name(fields, "judgeId"),
        result=_choice(fields, "result", ("pass", "fail", "not_applicable")),
        reasoning=as_text(fields.pop("reasoning", None)),
        definition_hash=_name(fields, "definitionHash"),
        **common,
    )


def _messages(messages: Any) -> str | None:
    if messages is None:
        return None
    if type(messages) is not list or any(type(message) is not dict for message in messages):
        raise BadRecord("`inputMessages` must be a list of objects with `role` and `content`")
    for message in messages:
        message["parts"] = [{"type": "text", "content": as_text(message.pop("content", None))}]
    return as_text(messages)


def _block(trace: Json, name: str) -> Json:
    block = trace.get(name)
    if block is None:
        return {}
    if type(block) is not dict:
        raise BadRecord(f"`{name}` must be an object")
    return block


def _name(fields: Json, name: str) -> str | None:
    value = fields.pop(name, None)
    if value is None or type(value) is str:
        return value or None
    if type(value) is int:
        return str(value)
    raise BadRecord(f"`{name}` must be a string")


def _required(fields: Json, name: str) -> str:
    if (value := _name(fields, name)) is None:
        raise BadRecord(f"`{name}` is missing")
    return value


def _choice(fields: Json, name: str, choices: tuple[str, ...]) -> str | None:
    value = _name(fields, name)
    if value is not None and (value := value.lower()) not in choices:
        raise BadRecord(f"`{name}` must be one of {', '.join(choices)}")
    return value


def _amount(fields: Json, name: str, least: int = 0) -> float | None:
    value: float | None = fields.pop(name, None)
    if value is not None and (type(value) not in (int, float) or not least <= value <= _MAX_AMOUNT):
        raise BadRecord(f"`{name}` must be a number from {least} to {_MAX_AMOUNT}")
    return value


def _count(fields: Json, name: str) -> int | None:
    value = _amount(fields, name)
    if value is not None and value % 1:
        raise BadRecord(f"`{name}` must be a whole number")
    return None if value is None else int(value)


def _duration(fields: Json, otherwise: int | None = None) -> int | None:
    milliseconds = _amount(fields, "latencyMs")
    return otherwise if milliseconds is None else round(milliseconds * 1_000_000)
