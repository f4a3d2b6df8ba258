"""tracelake's own format: one trace is one span.

Most of what lands comes through here, so a trace in the usual spelling goes straight from bytes to a typed
struct, and the structs become columns in bulk. Any other spelling is first brought to the usual one.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args

import msgspec
import polars as pl
from msgspec import Meta, Raw, Struct
from xxhash import xxh3_64_intdigest

from tracelake.ingest.attribution import Attribution
from tracelake.ingest.framing import is_too_deep
from tracelake.ingest.limits import MAX_RECORD_BYTES
from tracelake.ingest.readers.messages import read_messages, read_output, read_tool_definitions
from tracelake.ingest.times import EPOCH, MICROSECOND, YEAR_2200, to_microseconds
from tracelake.ingest.values import (
    MAX_AMOUNT,
    BadRecord,
    Json,
    as_json,
    as_name,
    as_text,
    content_key,
    decode,
    encode,
)
from tracelake.lake.table import BOOL, FLOAT, INT, TEXT

_SpanType = Literal["user_message", "agent_response", "llm_call", "tool_call", "error"]
EVENT_TYPES = ("feedback", "judgement")
_TYPES = (*get_args(_SpanType), *EVENT_TYPES)
_FROM_METADATA = (
    "organization",
    "project",
    "runtime_group",
    "recipe_git_commit_sha",
    "environment",
    "experiment",
)
_METADATA_NAMES = {name: (name,) for name in _FROM_METADATA}
_OWNER = dict.fromkeys((*_FROM_METADATA, "user_id", "metadata"), TEXT)

_Name = Annotated[str, Meta(min_length=1)]
_Count = Annotated[int, Meta(ge=0, le=MAX_AMOUNT)]
_Amount = Annotated[float, Meta(ge=0, le=MAX_AMOUNT)]


class _Fields(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class _Response(_Fields):
    text: Any = None
    latency_ms: _Amount | None = None


class _Llm(_Fields):
    provider: _Name
    model: _Name
    input_messages: Any = None
    output_message: Any = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    latency_ms: _Amount | None = None
    temperature: _Amount | None = None


class _Tool(_Fields):
    name: str | None = None
    arguments: Any = None
    result: Any = None
    success: bool | None = None
    latency_ms: _Amount | None = None


class _Trace(_Fields):
    trace_id: _Name
    session_id: _Name
    type: _SpanType
    user_id: _Name | None = None
    timestamp: datetime | int | float | None = None
    metadata: Raw = Raw()
    response: _Response | None = None
    llm: _Llm | None = None
    tool: _Tool | None = None
    retrieved_context: Any = None
    available_tools: Any = None


_decode_trace = msgspec.json.Decoder(_Trace).decode
_BLOCKS: dict[str, type[_Fields]] = {"response": _Response, "llm": _Llm, "tool": _Tool}
_NOTHING = Raw()
_FLAT = (str, type(None))


class NativeSpans:
    """Gathers native traces, and turns them into rows of `spans` all at once."""

    def __init__(self) -> None:
        self._traces: list[_Trace] = []
        self._facts: list[Any] = []
        """Five for each trace, in one flat list: tuples would keep the garbage collector busy."""
        self._extras: dict[int, Json] = {}
        self._owners: list[dict[str, str | None]] = []

    def __len__(self) -> int:
        return len(self._traces)

    def start_file(self, attribution: Attribution) -> None:
        self._attribution = attribution
        self._known_metadata: dict[bytes, tuple[int, int]] = {}

    def add_usual(self, raw: bytes, line: int, position: int) -> bool:
        """Adds a trace in the usual spelling. False for anything else, even a valid trace."""
        try:
            trace = _decode_trace(raw)
            if len(raw) > MAX_RECORD_BYTES or (_may_nest(trace) and is_too_deep(raw)):
                return False
            self._add(trace, None, line, position)
        except ValueError, RecursionError, BadRecord:
            return False
        return True

    def add(self, fields: Json, line: int, position: int) -> None:
        """Adds a trace that `tidy` has been over."""
        fields["metadata"] = Raw(encode(fields.get("metadata")))
        time = fields.pop("timestamp")
        unknown = _take_unknown(fields, _Trace)
        for name, block in _BLOCKS.items():
            if type(fields.get(name)) is dict and (rest := _take_unknown(fields[name], block)):
                unknown[name] = rest
        try:
            trace = msgspec.convert(fields, _Trace, strict=False)
        except msgspec.ValidationError as error:
            raise BadRecord(str(error).replace("`$.", "`")) from None
        trace.timestamp = None if time is None else EPOCH + time * MICROSECOND
        self._add(trace, unknown, line, position)

    def _add(self, trace: _Trace, unknown: Json | None, line: int, position: int) -> None:
        time: Any = trace.timestamp
        if not (
            type(time) is datetime
            and time.tzinfo
            and 0 <= (time := (time - EPOCH) // MICROSECOND) < YEAR_2200
        ):
            time = to_microseconds(trace.timestamp, "timestamp")
        metadata = bytes(trace.metadata)
        owner, seed = self._known_metadata.get(metadata) or self._add_owner(metadata)
        trace.timestamp, trace.metadata = time, _NOTHING
        if tool := trace.tool:  # Encoded once, for both the key and the column.
            if type(tool.arguments) not in _FLAT:
                tool.arguments = Raw(encode(tool.arguments))
            if type(tool.result) not in _FLAT:
                tool.result = Raw(encode(tool.result))
        if unknown:
            self._extras[len(self._traces)] = unknown
            seed = xxh3_64_intdigest(encode(unknown), seed)
        self._traces.append(trace)
        self._facts += xxh3_64_intdigest(encode(trace), seed), time, owner, line, position

    def _add_owner(self, raw: bytes) -> tuple[int, int]:
        metadata = decode(raw) if raw else None
        owner = read_owner(metadata, self._attribution)
        # The scope is part of the key, since it may come from the file's path.
        seed = content_key([metadata or None, owner["organization"], owner["project"]]) + 2**63
        self._known_metadata[raw] = known = len(self._owners), seed
        self._owners.append(owner)
        return known

    def to_frame(self) -> pl.DataFrame:
        traces = self._traces
        keys, times, owners, lines, positions = (self._facts[start::5] for start in range(5))
        no_response, no_llm, no_tool = _Response(), _Llm(None, None), _Tool()  # type: ignore[arg-type]
        responses = [trace.response or no_response for trace in traces]
        llms = [trace.llm or no_llm for trace in traces]
        tools = [trace.tool or no_tool for trace in traces]
        attributes: list[str | None] = [None] * len(traces)
        inputs = [None if llm.input_messages is None else self._inputs(i, llm) for i, llm in enumerate(llms)]
        for row, extras in self._extras.items():
            attributes[row] = as_json(extras)
        columns: dict[str, tuple[Any, pl.DataType]] = {
            "time": (times, INT),
            "source_line": (lines, INT),
            "source_index": (positions, INT),
            "attributes": (attributes, TEXT),
            "trace_id": ([trace.trace_id for trace in traces], TEXT),
            "conversation_id": ([trace.session_id for trace in traces], TEXT),
            "type": ([trace.type for trace in traces], TEXT),
            "own_user_id": ([trace.user_id for trace in traces], TEXT),
            "retrieved_context": (_texts([trace.retrieved_context for trace in traces]), TEXT),
            "gen_ai.tool.definitions": (
                [None if (on := trace.available_tools) is None else _definitions(on) for trace in traces],
                TEXT,
            ),
            "text": (_texts([response.text for response in responses]), TEXT),
            "response_ms": ([response.latency_ms for response in responses], FLOAT),
            "gen_ai.provider.name": ([llm.provider for llm in llms], TEXT),
            "gen_ai.request.model": ([llm.model for llm in llms], TEXT),
            "gen_ai.request.temperature": ([llm.temperature for llm in llms], FLOAT),
            "gen_ai.input.messages": (inputs, TEXT),
            "gen_ai.output.messages": (
                [None if (output := llm.output_message) is None else _outputs(output) for llm in llms],
                TEXT,
            ),
            "gen_ai.usage.input_tokens": ([llm.input_tokens for llm in llms], INT),
            "gen_ai.usage.output_tokens": ([llm.output_tokens for llm in llms], INT),
            "llm_ms": ([llm.latency_ms for llm in llms], FLOAT),
            "gen_ai.tool.name": ([tool.name or None for tool in tools], TEXT),
            "gen_ai.tool.call.arguments": (_texts([tool.arguments for tool in tools]), TEXT),
            "gen_ai.tool.call.result": (_texts([tool.result for tool in tools]), TEXT),
            "success": ([tool.success for tool in tools], BOOL),
            "tool_ms": ([tool.latency_ms for tool in tools], FLOAT),
        }
        rows = pl.DataFrame([pl.Series(name, values, dtype) for name, (values, dtype) in columns.items()])
        unsigned = pl.Series(keys, dtype=pl.UInt64)
        return (
            rows.hstack(pl.DataFrame(self._owners, schema=_OWNER)[pl.Series(owners, dtype=pl.UInt32)])
            .with_columns(
                record_key=unsigned.reinterpret(signed=True),
                span_id=pl.Series([key.to_bytes(8) for key in keys], dtype=pl.Binary).bin.encode("hex"),
            )
            .with_columns(_DERIVED)
        )

    def _inputs(self, row: int, llm: _Llm) -> str | None:
        messages = llm.input_messages
        if type(messages) is not list or not all(map(_is_plain, messages)):
            # The common shape has no place for all that these may hold.
            self._extras.setdefault(row, {}).setdefault("llm", {})["inputMessages"] = messages
            return as_json(read_messages(messages, "user"))
        return as_json([_plain(message["role"], message["content"]) for message in messages])


_FAILED = pl.col("type") == "error"
_DERIVED = (
    pl.coalesce("own_user_id", "user_id").alias("user_id"),
    (pl.coalesce("tool_ms", "llm_ms", "response_ms") * 1e6).round().cast(INT).alias("duration_ns"),
    pl.when(_FAILED | ~pl.col("success"))
    .then(pl.lit("Error"))
    .when("success")
    .then(pl.lit("Ok"))
    .alias("status"),
    pl.when(_FAILED).then("text").alias("status_message"),
    pl.col("gen_ai.request.model").alias("gen_ai.response.model"),
    pl.when(type="llm_call")
    .then(pl.lit("chat"))
    .when(type="tool_call")
    .then(pl.lit("execute_tool"))
    .alias("gen_ai.operation.name"),
)


def tidy(fields: Json) -> Json:
    """Checks the fields that every trace has, and brings them to their usual spelling."""
    for name in ("traceId", "sessionId", "type", "userId"):
        value = fields.get(name)
        if value is not None and type(value) not in (str, int, float):
            raise BadRecord(f"`{name}` must be a string")
        fields[name] = value or None if type(value) is str else as_name(value)
        if fields[name] is None and name != "userId":
            raise BadRecord(f"`{name}` is missing")
    fields["type"] = fields["type"].strip().lower().replace("judgment", "judgement")
    if fields["type"] not in _TYPES:
        raise BadRecord(f"`type` must be one of {', '.join(_TYPES)}")
    fields["timestamp"] = to_microseconds(fields.get("timestamp"), "timestamp")
    return fields


def read_owner(metadata: Any, attribution: Attribution) -> dict[str, str | None]:
    """The columns that a trace's `metadata` fills."""
    if type(metadata := {} if metadata is None else metadata) is not dict:
        raise BadRecord("`metadata` must be an object")
    for name in _FROM_METADATA:
        if type(metadata.get(name)) in (dict, list, bool):
            raise BadRecord(f"`metadata.{name}` must be a string")
    stated = attribution.stated(_METADATA_NAMES, metadata)
    stated.pop("conversation_id", None)
    own_keys = {name: value for name, value in metadata.items() if name not in _METADATA_NAMES}
    return {**attribution.defaults, **stated, "metadata": as_json(own_keys or None)}


def _may_nest(trace: _Trace) -> bool:
    """Whether it has free-form JSON. `metadata` is checked when it is decoded."""
    if trace.retrieved_context is not None or trace.available_tools is not None or trace.tool is not None:
        return True
    if (llm := trace.llm) and (llm.input_messages is not None or type(llm.output_message) not in _FLAT):
        return True
    return trace.response is not None and type(trace.response.text) not in _FLAT


def _take_unknown(fields: Json, shape: type[_Fields]) -> Json:
    return {name: fields.pop(name) for name in fields.keys() - shape.__struct_encode_fields__}


def _texts(values: list[Any]) -> list[str | None]:
    return [value if value is None or type(value) is str else encode(value).decode() for value in values]


def _is_plain(message: Any) -> bool:
    return (
        type(message) is dict
        and len(message) == 2
        and type(message.get("content")) is str
        and message.get("role") in ("user", "assistant", "system")
    )


def _plain(role: str, text: str | None) -> Json:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _outputs(output: Any) -> str | None:
    messages = None if type(output) is str else read_output(output)
    return as_json(messages or [_plain("assistant", as_text(output))])


def _definitions(tools: Any) -> str | None:
    named = type(tools) is list and all(type(tool) is dict and "name" in tool for tool in tools)
    return as_json(tools) if named else read_tool_definitions(tools) or as_json(tools)
