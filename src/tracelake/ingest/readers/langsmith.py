"""LangSmith runs: whole, as exports and the API give them, or as the SDK's `post` and `patch`."""

import re
from collections.abc import Iterator

from tracelake.ingest.readers import Reading
from tracelake.ingest.readers.conventions import KINDS
from tracelake.ingest.readers.messages import read_input, read_output, read_tool_definitions, text_of
from tracelake.ingest.readers.names import NAMES
from tracelake.ingest.readers.usage import read_usage, set_usage
from tracelake.ingest.records import Rejected, Span
from tracelake.ingest.settling.as_sent import seal
from tracelake.ingest.times import duration_ns, to_microseconds
from tracelake.ingest.values import (
    BadRecord,
    Json,
    as_json,
    as_list,
    as_name,
    as_number,
    as_object,
    as_text,
    first,
    take,
    unwrap,
)

_DOTTED = re.compile(r"([0-9]{8}T[0-9]{6})([0-9]{0,9})Z(.+)")
_FRAMEWORK_KEYS = ("ls_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_", "usage_metadata")


def read(record: Json, reading: Reading) -> Iterator[Span | Rejected]:
    runs = [record]
    if "run_type" not in record and "dotted_order" not in record:
        runs = [as_object(run) for name in ("post", "runs") for run in as_list(record.get(name))]
        runs += [as_object(run) | {"operation": "patch"} for run in as_list(record.get("patch"))]
    for run in runs:
        runs += [child for child in as_list(run.pop("child_runs", None)) if type(child) is dict]
        try:
            yield _span(dict(run), reading)
        except BadRecord as error:
            yield Rejected(str(error), {"run_type": None} | run)


def _span(run: Json, reading: Reading) -> Span:
    # Each step of `dotted_order` is a start time and an id, from the root down to this run.
    path = [step for each in str(run.get("dotted_order")).split(".") if (step := _DOTTED.fullmatch(each))]
    if not (span_id := as_name(take(run, "id", "run_id")) or (path and path[-1][3])):
        raise BadRecord("A LangSmith run has no `id`")
    start = to_microseconds(
        take(run, "start_time") or (f"{path[-1][1]}.{path[-1][2] or 0}" if path else None), "start_time"
    )
    end = to_microseconds(take(run, "end_time"), "end_time")
    kind, parent_id = as_name(run.get("run_type")), as_name(take(run, "parent_run_id"))
    error = as_text(take(run, "error"))
    span = Span(
        type=KINDS.get(str(kind).lower(), "other"),
        trace_id=as_name(take(run, "trace_id")) or (path[0][3] if path else parent_id or span_id),
        span_id=span_id,
        parent_span_id=parent_id or (path[-2][3] if len(path) > 1 else None),
        name=as_text(take(run, "name")),
        time=start,
        duration_ns=duration_ns(start, end),
        status="Error" if error else "Ok" if end else None,
        status_message=error,
        part="end" if take(run, "operation") == "patch" or not kind else None if end else "start",
    )
    extra = as_object(run.get("extra"))
    metadata = as_object(extra.get("metadata")) or as_object(run.get("metadata"))
    span.metadata = as_json(
        {name: value for name, value in metadata.items() if not name.startswith(_FRAMEWORK_KEYS)} or None
    )
    # Not from the run itself: its `session_id` is the LangSmith project.
    stated = reading.attribution.stated(NAMES, metadata, {"thread_id": run.get("thread_id")})
    if kind == "retriever":
        documents = as_object(run.get("outputs")).get("documents")
        span.retrieved_context = as_json(
            {"query": as_object(run.get("inputs")).get("query"), "documents": documents}
        )
    else:
        # A patch does not say what kind of run it ends.
        if span.type == "tool_call" or not kind:
            _read_tool(span, run, extra)
        if span.type in ("llm_call", "agent") or not kind:
            _read_call(span, run, extra, metadata)
    if span.type in ("llm_call", "tool_call") and (span.input_messages or span.tool_arguments):
        run.pop("inputs", None)
    span.attributes = as_json({name: value for name, value in run.items() if value not in (None, "", {}, [])})
    return seal(span, stated, reading.attribution, key_by_scope=False)


def _read_tool(span: Span, run: Json, extra: Json) -> None:
    arguments, result = unwrap(run.get("inputs")), unwrap(run.get("outputs"))
    if type(arguments) is dict and arguments.keys() == {"input"}:
        arguments = arguments["input"]
    if type(result) is dict and result.keys() == {"output"}:
        result = result["output"]
    message = as_object(as_object(result).get("kwargs")) or as_object(result)
    span.tool_call_id = as_name(extra.get("tool_call_id") or message.get("tool_call_id"))
    if "tool_call_id" in message:
        result = message.get("content")
        span.status = "Error" if message.get("status") == "error" else span.status
    span.tool_result = text_of(result)
    if span.type == "tool_call":
        span.tool_name, span.tool_arguments = span.name, as_text(arguments)


def _read_call(span: Span, run: Json, extra: Json, metadata: Json) -> None:
    inputs, outputs = as_object(run.get("inputs")), as_object(run.get("outputs"))
    settings = inputs | as_object(extra.get("invocation_params"))
    span.input_messages = as_json(read_input(inputs) or None)
    span.output_messages = as_json(read_output(outputs) or None)
    summary = as_object(outputs.get("llm_output"))
    if span.type != "agent":
        span.provider = as_name(metadata.get("ls_provider"))
        span.request_model = as_name(metadata.get("ls_model_name") or first(settings, "model", "model_name"))
        span.response_model = as_name(summary.get("model_name") or outputs.get("model"))
        span.temperature = as_number(first(settings | metadata, "ls_temperature", "temperature"))
        span.tool_definitions = read_tool_definitions(settings.get("tools"))
    generation = outputs.get("generations")
    while type(generation) is list and generation:
        generation = generation[0]
    message = as_object(as_object(generation).get("message"))
    holders = (as_object(message.get("kwargs")), message, outputs, metadata, summary)
    usages = (first(holder, "usage_metadata", "usage", "token_usage", "tokenUsage") for holder in holders)
    read_usage(span, next(filter(None, usages), None))
    details = as_object(run.get("prompt_token_details"))
    set_usage(
        span,
        run.get("prompt_tokens"),
        run.get("completion_tokens"),
        details.get("cache_read", span.cache_read_tokens),
        details.get("cache_creation", span.cache_write_tokens),
    )
    span.cost_usd = as_number(run.get("total_cost")) or None
