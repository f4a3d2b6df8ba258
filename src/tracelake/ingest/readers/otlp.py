"""OTLP trace requests in their JSON form, Tempo's variant included."""

import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from tracelake.ingest.readers import Reading
from tracelake.ingest.readers.conventions import (
    read_conventions,
    read_metadata,
    without_false_conversation_id,
)
from tracelake.ingest.readers.names import NAMES
from tracelake.ingest.records import Rejected, Span
from tracelake.ingest.settling.as_sent import seal
from tracelake.ingest.times import YEAR_2200
from tracelake.ingest.values import BadRecord, Json, as_json, as_name, as_text, first

_HEX = re.compile(r"[0-9a-fA-F]+")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{11}|[A-Za-z0-9+/]{22}=)=")
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_SNAKE = re.compile(r"_([a-z])")
_KINDS = ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")


def read(request: Json, reading: Reading) -> Iterator[Span | Rejected]:
    for resource, scope, fields in walk(request, "Spans", "spans"):
        try:
            yield _span(fields, resource, scope, reading)
        except BadRecord as error:
            alone = {"resource": resource.raw, "scopeSpans": [{"scope": scope, "spans": [fields]}]}
            yield Rejected(str(error), {"resourceSpans": [alone]})


class Resource:
    def __init__(self, raw: Any) -> None:
        self.raw = raw
        self.attributes = read_attributes(raw)
        self.service_name = as_name(self.attributes.get("service.name"))


def walk(request: Json, signal: str, items: str) -> Iterator[tuple[Resource, Any, Json]]:
    """Each span or log record, with its resource and instrumentation scope."""
    for group in _objects(_in_camel_case(request), f"resource{signal}", "batches"):
        resource = Resource(group.get("resource"))
        for scoped in _objects(group, f"scope{signal}", f"instrumentationLibrary{signal}"):
            for item in _objects(scoped, items):
                yield resource, first(scoped, "scope", "instrumentationLibrary"), item


def _in_camel_case(request: Json) -> Any:
    """Protobuf's JSON may keep the field names of the schema. Users' own names are values, so are safe."""

    def rename(value: Any) -> Any:
        if type(value) is dict:
            return {_SNAKE.sub(lambda match: match[1].upper(), key): rename(v) for key, v in value.items()}
        return [rename(item) for item in value] if type(value) is list else value

    return rename(request) if any(key.startswith("resource_") for key in request) else request


def _objects(holder: Json, *names: str) -> list[Json]:
    found = first(holder, *names)
    if found is not None and (type(found) is not list or any(type(item) is not dict for item in found)):
        raise BadRecord(f"`{names[0]}` must be a list of objects")
    return found or []


def read_attributes(holder: Any, name: str = "attributes") -> Json:
    if type(holder) is not dict:
        return {}
    return {str(pair.get("key")): read_value(pair.get("value")) for pair in _objects(holder, name)}


def read_value(wrapped: Any) -> Any:
    if type(wrapped) is not dict:
        return wrapped
    for kind, value in wrapped.items():
        if kind == "intValue" and type(value) is str and _INTEGER.fullmatch(value):
            return int(value)
        if kind == "arrayValue" and type(value) is dict:
            return [read_value(item) for item in _objects(value, "values")]
        if value is not None:
            return read_attributes(value, "values") if kind == "kvlistValue" else value
    return None


def read_id(value: Any) -> str | None:
    """In lower-case hex, however it was written. An id of zeros is none."""
    if not (text := as_name(value)):
        return None
    if _BASE64.fullmatch(text):
        text = b64decode(text).hex()
    return (text.lower() if _HEX.fullmatch(text) else text) if text.strip("0") else None


def read_nanoseconds(fields: Json, name: str) -> int | None:
    value = fields.get(name)
    if type(value) is str and _INTEGER.fullmatch(value):
        value = int(value)
    if not value:
        return None
    if type(value) not in (int, float) or not 0 < value < YEAR_2200 * 1_000:
        raise BadRecord(f"`{name}` must be nanoseconds since 1970")
    return int(value)


def _span(fields: Json, resource: Resource, scope: Any, reading: Reading) -> Span:
    trace_id, span_id = read_id(fields.get("traceId")), read_id(fields.get("spanId"))
    if not trace_id or not span_id:
        raise BadRecord(f"A span has no `{'spanId' if trace_id else 'traceId'}`")
    start, end = read_nanoseconds(fields, "startTimeUnixNano"), read_nanoseconds(fields, "endTimeUnixNano")
    span = Span(
        type="other",
        trace_id=trace_id,
        span_id=span_id,
        parent_span_id=read_id(fields.get("parentSpanId")),
        name=as_text(fields.get("name")),
        time=start and start // 1_000,
        duration_ns=end - start if start and end and end >= start else None,
        service_name=resource.service_name,
    )
    if type(status := fields.get("status")) is dict:
        code = str(as_name(status.get("code"))).upper().removeprefix("STATUS_CODE_")
        span.status = "Error" if code in ("2", "ERROR") else "Ok" if code in ("1", "OK") else None
        span.status_message = as_text(status.get("message")) or None
    attributes = read_attributes(fields)
    events = [event | {"attributes": read_attributes(event)} for event in _objects(fields, "events")]
    metadata = read_metadata(attributes)
    stated = reading.attribution.stated(
        NAMES, without_false_conversation_id(attributes), metadata, resource.attributes
    )
    span.metadata = as_json(metadata or None)
    read_conventions(span, attributes, events)
    kind = fields.get("kind")
    envelope = {
        "kind": _KINDS[kind]
        if type(kind) is int and 0 <= kind < 6
        else kind and str(kind).removeprefix("SPAN_KIND_"),
        "resource": resource.attributes,
        "scope": scope.get("name") if type(scope) is dict else None,
        "events": events,
        "links": fields.get("links"),
    }
    span.attributes = as_json(
        attributes | {f"otel.{name}": value for name, value in envelope.items() if value}
    )
    return seal(span, stated, reading.attribution)
