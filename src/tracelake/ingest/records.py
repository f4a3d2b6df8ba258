"""What readers produce. Fields are the columns of `spans`, `feedback` and `judgements`."""

from typing import Literal

from msgspec import Struct, field

SpanType = Literal["user_message", "agent_response", "llm_call", "tool_call", "error", "agent", "other"]


class Record(Struct, kw_only=True, omit_defaults=True, gc=False):
    record_key: int | None = None
    organization: str | None = None
    project: str | None = None
    conversation_id: str | None = None
    time: int | None = None
    """Microseconds since the epoch. None takes the file's time."""
    trace_id: str | None = None
    span_id: str | None = None
    runtime_group: str | None = None
    recipe_git_commit_sha: str | None = None
    environment: str | None = None
    experiment: str | None = None
    service_name: str | None = None
    user_id: str | None = None
    metadata: str | None = None
    attributes: str | None = None
    time_inferred: bool | None = None
    # Parsing fills in the rest.
    source_line: int | None = None
    source_index: int | None = None


class Span(Record, kw_only=True):
    type: SpanType
    parent_span_id: str | None = None
    name: str | None = None
    duration_ns: int | None = None
    status: Literal["Ok", "Error"] | None = None
    status_message: str | None = None
    text: str | None = None
    retrieved_context: str | None = None
    operation: str | None = field(default=None, name="gen_ai.operation.name")
    agent_name: str | None = field(default=None, name="gen_ai.agent.name")
    provider: str | None = field(default=None, name="gen_ai.provider.name")
    request_model: str | None = field(default=None, name="gen_ai.request.model")
    temperature: float | None = field(default=None, name="gen_ai.request.temperature")
    response_model: str | None = field(default=None, name="gen_ai.response.model")
    response_id: str | None = field(default=None, name="gen_ai.response.id")
    input_messages: str | None = field(default=None, name="gen_ai.input.messages")
    output_messages: str | None = field(default=None, name="gen_ai.output.messages")
    input_tokens: int | None = field(default=None, name="gen_ai.usage.input_tokens")
    output_tokens: int | None = field(default=None, name="gen_ai.usage.output_tokens")
    cache_read_tokens: int | None = field(default=None, name="gen_ai.usage.cache_read.input_tokens")
    cache_write_tokens: int | None = field(default=None, name="gen_ai.usage.cache_creation.input_tokens")
    cost_usd: float | None = field(default=None, name="gen_ai.cost.usd")
    tool_name: str | None = field(default=None, name="gen_ai.tool.name")
    tool_call_id: str | None = field(default=None, name="gen_ai.tool.call.id")
    tool_arguments: str | None = field(default=None, name="gen_ai.tool.call.arguments")
    tool_result: str | None = field(default=None, name="gen_ai.tool.call.result")
    tool_definitions: str | None = field(default=None, name="gen_ai.tool.definitions")
    part: Literal["start", "end"] | None = None
    as_sent: str | None = None


class Feedback(Record, kw_only=True):
    event_id: str
    name: str
    value: float | None = None
    sentiment: str | None = None
    comments: str | None = None
    anonymous_id: str | None = None
    previous_response_id: str | None = None
    agent_name: str | None = None
    agent_id: str | None = None
    properties: str | None = None


class Judgement(Record, kw_only=True):
    event_id: str
    judge_id: str | None = None
    result: str | None = None
    reasoning: str | None = None
    definition_hash: str | None = None
    judge_model: str | None = None
    experiment_arm_id: str | None = None


class Rejected(Struct):
    """One part of a record that holds many, such as one span of an OTLP request."""

    reason: str
    record: object
    """A whole record that holds only this part, so that it can be retried."""
