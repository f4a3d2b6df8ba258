"""Langfuse: a trace downloaded from the UI or the API, and the rows of a blob-storage export."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tracelake.ingest.readers import Reading
from tracelake.ingest.readers.conventions import (
    KINDS,
    TOOL_CALL_ID,
    TOOL_NAME,
    classify,
    without_false_conversation_id,
)
from tracelake.ingest.readers.messages import read_input, read_output, read_tool_definitions, text_of
from tracelake.ingest.readers.names import NAMES
from tracelake.ingest.readers.usage import set_usage
from tracelake.ingest.records import Rejected, Span
from tracelake.ingest.settling.as_sent import seal
from tracelake.ingest.times import duration_ns, to_microseconds
from tracelake.ingest.values import (
    BadRecord,
    Json,
    as_count,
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

_FROM_OTEL = ("attributes", "resourceAttributes", "scope")
_ABOUT_THE_TRACE = ("session_id", "user_id", "release", "environment", "metadata")


def read(record: Json, reading: Reading) -> Iterator[Span | Rejected]:
    if "id" not in record and "observations" not in record:  # A page of the API.
        for row in as_list(record.get("data")):
            yield from _read_row(as_object(row), {}, reading)
        return
    trace = _in_snake_case(as_object(record.get("trace")) or record)
    observations = [
        row for row in as_list(record.get("observations") or trace.get("observations")) if type(row) is dict
    ]
    about = {name: trace.get(name) for name in _ABOUT_THE_TRACE}
    for row in observations:
        yield from _read_row({"traceId": trace.get("id")} | row, about, reading)
    if not observations:
        yield from _read_row(trace, {}, reading)


def _read_row(row: Json, trace: Json, reading: Reading) -> Iterator[Span | Rejected]:
    try:
        yield _span(_in_snake_case(row), trace, reading)
    except BadRecord as error:
        yield Rejected(str(error), {"trace": trace, "observations": [row]})


def _span(row: Json, trace: Json, reading: Reading) -> Span:
    """From an observation, or from a trace's own row, which then speaks for its observations."""
    if not (span_id := as_name(take(row, "id"))):
        raise BadRecord("A Langfuse row has no `id`")
    trace_id = as_name(take(row, "trace_id"))
    start = to_microseconds(take(row, "start_time", "timestamp"), "startTime")
    end = to_microseconds(take(row, "end_time"), "endTime")
    kind = str(row.get("type")).lower()
    span = Span(
        type="agent",
        trace_id=trace_id or span_id,
        span_id=span_id if trace_id else f"trace-{span_id}",
        parent_span_id=as_name(take(row, "parent_observation_id")),
        name=as_text(take(row, "name")),
        time=start,
        duration_ns=duration_ns(start, end),
        # An export may catch it still running, and a later one then has all of it.
        part="start" if trace_id and end is None and kind != "event" else None,
    )
    if str(row.get("level")).upper() == "ERROR":
        span.status, span.status_message = "Error", as_text(take(row, "status_message"))
    own = dict(as_object(take(row, "metadata")))
    attributes, resource = (as_object(own.pop(name, None)) for name in _FROM_OTEL[:2])
    metadata = {
        name: value
        for name, value in (as_object(trace.get("metadata")) | own).items()
        if name not in _FROM_OTEL
    }
    span.metadata, span.service_name = as_json(metadata or None), as_name(resource.get("service.name"))
    stated = reading.attribution.stated(
        NAMES, row, trace, metadata, without_false_conversation_id(attributes), resource
    )
    if kind in KINDS:
        span.type = KINDS[kind]
    elif kind in ("event", "evaluator", "guardrail"):
        span.type = "other"
    elif classify(attributes) == "tool_call":
        span.type = "tool_call"
    _read_content(span, row, attributes, retrieves=kind == "retriever")
    rest = {name: value for name, value in row.items() if value not in (None, "", {}, [])}
    span.attributes = as_json(attributes | rest)
    return seal(span, stated, reading.attribution)


def _read_content(span: Span, row: Json, attributes: Json, retrieves: bool) -> None:
    if span.type == "tool_call":
        span.tool_name = as_name(first(attributes, *TOOL_NAME)) or span.name
        span.tool_call_id = as_name(first(attributes, *TOOL_CALL_ID))
        span.tool_arguments = as_text(unwrap(take(row, "input")))
        output = unwrap(take(row, "output"))
        if type(output) is dict and "tool_call_id" in output:  # LangChain's ToolMessage
            span.tool_call_id, output = as_name(output["tool_call_id"]), output.get("content")
        span.tool_result = text_of(output)
    elif retrieves:
        documents = as_object(row.get("output")).get("documents", unwrap(row.get("output")))
        span.retrieved_context = as_json({"query": unwrap(row.get("input")), "documents": documents})
    elif span.type != "other":
        span.tool_definitions = read_tool_definitions(as_object(row.get("input")).get("tools"))
        # A step's input may be any object, of which the messages are only a part.
        get = take if span.type == "llm_call" else first
        span.input_messages = as_json(read_input(get(row, "input")) or None)
        output = get(row, "output")
        fallback = read_output([as_text(unwrap(output))]) if span.type == "llm_call" else None
        span.output_messages = as_json(read_output(output) or fallback or None)
        span.provider = as_name(first(attributes, "gen_ai.provider.name", "gen_ai.system"))
        span.request_model = as_name(take(row, "model", "provided_model_name"))
        span.temperature = as_number(as_object(row.get("model_parameters")).get("temperature"))
        _read_usage(span, row)


def _read_usage(span: Span, row: Json) -> None:
    """The details split tokens into kinds that do not overlap, so `input` may leave out the cached ones."""
    details = as_object(first(row, "usage_details", "usage"))
    counts = {name: as_count(count) or 0 for name, count in details.items() if "cost" not in name.lower()}

    def total(*words: str) -> int | None:
        return (
            sum(found)
            if (found := [n for name, n in counts.items() if all(w in name for w in words)])
            else None
        )

    written = total("cache", "creation") or total("cache", "write")
    set_usage(
        span,
        row.get("input_usage") or total("input") or row.get("prompt_tokens"),
        row.get("output_usage") or total("output") or row.get("completion_tokens"),
        total("cache", "read") or total("cached"),
        written,
    )
    cost = first(row, "total_cost", "calculated_total_cost") or as_object(row.get("cost_details")).get(
        "total"
    )
    span.cost_usd = as_number(cost) or None


def _in_snake_case(row: Json) -> dict[str, Any]:
    return {_snake(name): value for name, value in row.items()}


@lru_cache(1024)
def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
