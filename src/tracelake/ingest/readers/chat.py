"""Chat logs in the OpenAI and Anthropic shapes: lists of messages, or request and response pairs.

A line may repeat the lines before it. So each message is named by the hash of the history up to it, and a
repeat gets the span that it had before.
"""

from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import Any

from msgspec.structs import replace

from tracelake.ingest.readers import Reading
from tracelake.ingest.readers.messages import read_input, read_output, read_tool_definitions
from tracelake.ingest.readers.names import NAMES
from tracelake.ingest.readers.threads import Thread, find_conversation
from tracelake.ingest.readers.usage import read_usage
from tracelake.ingest.records import Span
from tracelake.ingest.settling.as_sent import seal
from tracelake.ingest.times import to_microseconds
from tracelake.ingest.values import (
    BadRecord,
    Json,
    as_count,
    as_json,
    as_name,
    as_number,
    as_object,
    as_text,
    content_key,
    first,
    key_as_id,
)

_TIMES = ("timestamp", "created_at", "created", "start_time", "time")
_READ = ("messages", "request", "response", "tools", "system")


def read(record: Any, reading: Reading) -> Iterator[Span]:
    line = {"messages": record} if type(record) is list else record
    request, response = (_body(line.get(name)) for name in ("request", "response"))
    is_pair = bool(request) or not response.keys().isdisjoint(("choices", "content", "output"))
    request = request or line
    if type(request.get("messages", [])) is not list:
        raise BadRecord("`messages` must be a list")
    inputs = read_input(request)
    outputs = read_output(response or line.get("response"))
    metadata = as_object(request.get("metadata")) | as_object(line.get("metadata"))
    stated = reading.attribution.stated(NAMES, line, metadata, {"user_id": request.get("user")})
    time = to_microseconds(first(line, *_TIMES) or first(response, *_TIMES), "timestamp")
    template = Span(
        type="other",
        time=time,
        metadata=as_json(metadata or None),
        attributes=as_json({name: value for name, value in line.items() if name not in _READ} or None),
    )
    call = replace(
        template,
        type="llm_call",
        provider=as_name(line.get("provider")),
        request_model=as_name(request.get("model")),
        temperature=as_number(request.get("temperature")),
        tool_definitions=read_tool_definitions(first(request, "tools", "functions")),
    )
    thread = Thread(inputs + outputs)
    if "conversation_id" not in stated:
        stated["conversation_id"] = find_conversation(thread, stated.get("user_id"), is_pair, reading)
    if is_pair:
        call.input_messages, call.output_messages = as_json(inputs), as_json(outputs or None)
        spans = _pair(thread, len(Thread(inputs).messages), template, _with_response(call, line, response))
    else:
        spans = _history(thread, template, call, line.get("usage"))
    for span in spans:
        span.trace_id = key_as_id(content_key([stated["conversation_id"], span.trace_id]))
        seal(span, stated, reading.attribution)
        if is_pair or span.record_key not in reading.keys:
            reading.keys.add(span.record_key or 0)
            yield span


def _body(message: Any) -> Json:
    """Batch files and proxies keep the body beside the status and headers."""
    return as_object(as_object(message).get("body")) or as_object(message)


def _with_response(call: Span, line: Json, response: Json) -> Span:
    call.response_model, call.response_id = as_name(response.get("model")), as_name(response.get("id"))
    if (latency := as_number(first(line, "latency_ms", "duration_ms", "latencyMs"))) is not None:
        call.duration_ns = round(latency * 1e6)
    read_usage(call, response.get("usage") or line.get("usage"))
    status = as_count(first(line | as_object(line.get("response")), "status_code", "status")) or 0
    if (error := response.get("error") or line.get("error")) or status >= 400:
        call.status = "Error"
        call.status_message = as_text(as_object(error).get("message") or error) or f"HTTP {status}"
    return call


def _pair(thread: Thread, sent: int, template: Span, call: Span) -> Iterator[Span]:
    """One model call. A tool call starts in one pair's response, and is whole in the next one's request."""
    is_answer = [message["role"] == "assistant" for message in thread.messages[:sent]]
    # In the Responses API, one answer is several messages in a row.
    answers = takewhile(is_answer.__getitem__, dropwhile(lambda at: not is_answer[at], reversed(range(sent))))
    for position in sorted(answers):
        yield from (tool for tool in _tools(thread, position, template) if not tool.part)
    call.trace_id = thread.turn_ids[sent - 1] if sent else ""
    call.span_id = key_as_id(
        content_key([thread.hashes[-1:], call.response_id, call.time, call.status_message])
    )
    yield call
    for position in range(sent, len(thread.messages)):
        yield from _tools(thread, position, template)


def _history(thread: Thread, template: Span, call: Span, usage: Any) -> Iterator[Span]:
    """A span for each message. None has a time of its own, so a later line may bring it with another."""
    template, call = replace(template, time_inferred=True), replace(call, time_inferred=True)
    system = thread.system
    for position, message in enumerate(thread.messages):
        ids = {"trace_id": thread.turn_ids[position], "span_id": key_as_id(thread.hashes[position])}
        texts = [part["content"] for part in message["parts"] if part["type"] == "text"]
        if message["role"] == "user":
            if texts:
                yield replace(template, type="user_message", text="\n".join(texts), **ids)
        elif message["role"] != "tool":
            answer = replace(
                call, input_messages=as_json(system or None), output_messages=as_json([message]), **ids
            )
            if position == len(thread.messages) - 1:
                read_usage(answer, usage)
            yield answer
            yield from _tools(thread, position, template)
            system = []


def _tools(thread: Thread, position: int, template: Span) -> Iterator[Span]:
    for number, (call, result) in enumerate(thread.tool_calls.get(position, ())):
        failed = result.get("is_error") if result else None
        yield replace(
            template,
            type="tool_call",
            trace_id=thread.turn_ids[position],
            # Not by position: a later request may have trimmed its history.
            span_id=key_as_id(
                content_key(
                    [call["id"] or [thread.hashes[position], number], call["name"], call["arguments"]]
                )
            ),
            tool_name=call["name"],
            tool_call_id=call["id"],
            tool_arguments=as_text(call["arguments"]),
            tool_result=result["response"] if result else None,
            status=None if failed is None else "Error" if failed else "Ok",
            part=None if result else "start",
        )
