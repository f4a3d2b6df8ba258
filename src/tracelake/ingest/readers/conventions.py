"""What a span's attributes mean, under the GenAI, OpenLLMetry, OpenInference and Vercel AI conventions.

One trace often mixes them, so each field is looked for under all of its names. What is read is taken out.
"""

from tracelake.ingest.readers.messages import read_input, read_output, read_tool_definitions, text_of
from tracelake.ingest.readers.names import METADATA_PREFIXES
from tracelake.ingest.readers.span_messages import take_call_messages, take_documents, take_event, take_tools
from tracelake.ingest.readers.usage import set_usage
from tracelake.ingest.records import Span, SpanType
from tracelake.ingest.values import Json, as_json, as_name, as_number, as_object, as_text, first, take, unwrap

_KIND_NAMES = (
    "gen_ai.operation.name",
    "openinference.span.kind",
    "llm.request.type",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "langsmith.span.kind",
)
KINDS: dict[str, SpanType] = {
    **dict.fromkeys(
        ("chat", "generate_content", "text_completion", "completion", "call_llm", "llm", "generation"),
        "llm_call",
    ),
    **dict.fromkeys(("execute_tool", "tool"), "tool_call"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "chain", "workflow", "task"), "agent"),
    **dict.fromkeys(("retrieval", "retriever"), "agent"),
    **dict.fromkeys(("embeddings", "embedding", "rerank", "reranker", "create_agent"), "other"),
}
_REQUEST_MODEL = ("gen_ai.request.model", "ai.model.id", "llm.model_name", "langfuse.observation.model.name")
_INPUT_TOKENS = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
)
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_COST = ("gen_ai.cost.usd", "gen_ai.usage.cost", "operation.cost", "llm.cost.total")
TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
TOOL_CALL_ID = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool_call.id", "tool.id")
_INPUT = ("input.value", "traceloop.entity.input", "langfuse.observation.input")
_OUTPUT = ("output.value", "traceloop.entity.output", "langfuse.observation.output")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    *_INPUT,
)
_RESULT = (
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    *_OUTPUT,
)


def read_metadata(attributes: Json) -> Json:
    """The user's own keys."""
    metadata = dict(as_object(attributes.get("metadata")))
    for name, value in attributes.items():
        if name.startswith(METADATA_PREFIXES):
            prefix = next(prefix for prefix in METADATA_PREFIXES if name.startswith(prefix))
            metadata[name.removeprefix(prefix)] = value
    return metadata


def without_false_conversation_id(attributes: Json) -> Json:
    """Microsoft's Agent Framework puts the previous response's id there, which changes with each call."""
    if str(attributes.get("gen_ai.conversation.id")).startswith("resp_"):
        return attributes | {"gen_ai.conversation.id": None}
    return attributes


def classify(attributes: Json) -> SpanType | None:
    """None if no convention says what the span is."""
    if attributes.get("logfire.span_type") == "pending_span":  # A copy, sent as the real span starts.
        return "other"
    if type(operation := attributes.get("ai.operationId")) is str:
        if operation.endswith((".doGenerate", ".doStream")):
            return "llm_call"
        if operation.startswith(("ai.generate", "ai.stream")):
            return "agent"
        return "tool_call" if operation == "ai.toolCall" else "other"
    for name in _KIND_NAMES:
        if type(kind := attributes.get(name)) is str and kind.lower() in KINDS:
            return KINDS[kind.lower()]
    if first(attributes, *TOOL_NAME[:2]) and "gen_ai.operation.name" not in attributes:
        return "tool_call"
    model = as_name(first(attributes, *_REQUEST_MODEL, "gen_ai.response.model"))
    if model and "embed" in model.lower():
        return "other"
    has_usage = first(attributes, *_INPUT_TOKENS, *_OUTPUT_TOKENS) is not None
    has_messages = first(
        attributes, "gen_ai.input.messages", "gen_ai.prompt.0.role", "gcp.vertex.agent.llm_request"
    )
    if model and (has_usage or has_messages) and "gen_ai.operation.name" not in attributes:
        return "llm_call"
    return "agent" if has_usage or has_messages or first(attributes, "pydantic_ai.all_messages") else None


def read_conventions(span: Span, attributes: Json, events: list[Json]) -> None:
    attributes |= take_event(events, "gen_ai.client.inference.operation.details")
    span.type = classify(attributes) or "other"
    span.operation = as_name(attributes.get("gen_ai.operation.name"))
    span.agent_name = as_name(first(attributes, "gen_ai.agent.name", "agent.name"))
    _read_failure(span, attributes, events)
    if span.type == "tool_call":
        _read_tool(span, attributes, events)
    elif span.type != "other":
        _read_call(span, attributes, events)


def _read_failure(span: Span, attributes: Json, events: list[Json]) -> None:
    thrown: Json = next(
        (event["attributes"] for event in reversed(events) if event.get("name") == "exception"), {}
    )
    failed = attributes.get("error.type") or attributes.get("gen_ai.tool.status") == "error"
    # An exception on a span that went on to succeed, or that encloses others, may have been handled.
    if span.status is None and (failed or (thrown and span.type in ("llm_call", "tool_call"))):
        span.status = "Error"
    if span.status == "Error" and not span.status_message:
        described = filter(
            None, (as_text(thrown.get(name)) for name in ("exception.type", "exception.message"))
        )
        span.status_message = ": ".join(described) or as_text(attributes.get("error.type"))


def _read_tool(span: Span, attributes: Json, events: list[Json]) -> None:
    asked, answered = take_event(events, "gen_ai.tool.message"), take_event(events, "gen_ai.choice")
    span.tool_name = as_name(take(attributes, *TOOL_NAME)) or (
        span.name and span.name.removeprefix("execute_tool ")
    )
    span.tool_call_id = as_name(take(attributes, *TOOL_CALL_ID))
    span.tool_arguments = as_text(take(attributes, *_ARGUMENTS)) or as_text(asked.get("content"))
    span.tool_result = as_text(take(attributes, *_RESULT)) or text_of(unwrap(answered.get("message")))


def _read_call(span: Span, attributes: Json, events: list[Json]) -> None:
    """A model call, or a step that encloses some and may repeat their fields."""
    provider = first(
        attributes, "gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider"
    )
    settings = as_object(attributes.get("llm.invocation_parameters"))
    span.provider = as_name(provider)
    span.request_model = as_name(take(attributes, *_REQUEST_MODEL))
    span.response_model = as_name(take(attributes, "gen_ai.response.model", "ai.response.model"))
    span.response_id = as_name(take(attributes, "gen_ai.response.id", "ai.response.id"))
    span.temperature = as_number(first(settings | attributes, "gen_ai.request.temperature", "temperature"))
    set_usage(
        span,
        *(first(attributes, *names) for names in (_INPUT_TOKENS, _OUTPUT_TOKENS, _CACHE_READ, _CACHE_WRITE)),
    )
    span.cost_usd = as_number(first(attributes, *_COST))
    span.tool_definitions = read_tool_definitions(take_tools(attributes))
    if (documents := take_documents(attributes)) is not None:
        query = first(attributes, "gen_ai.retrieval.query.text", *_INPUT)
        span.retrieved_context = as_json({"query": query, "documents": documents})
        return
    inputs, outputs = take_call_messages(attributes, events)
    crew_task = (
        as_object(attributes.get("output.value")).get("description") if "task_id" in attributes else None
    )
    span.input_messages = as_json(inputs or read_input(crew_task or first(attributes, *_INPUT)) or None)
    span.output_messages = as_json(outputs or read_output(first(attributes, *_OUTPUT)) or None)
