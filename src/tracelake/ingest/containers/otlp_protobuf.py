"""An OTLP protobuf request as its JSON twin."""

from base64 import b64encode
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tracelake.ingest.values import BadRecord, Json


def decode_request(message: bytes, signal: str | None = None) -> Json:
    """`signal` is `traces` or `logs`. A file does not say which, so the one that fits is taken."""
    if signal != "logs" and (traces := _parse(TracesData, message)) is not None:
        spans = (span for each in traces.resource_spans for scope in each.scope_spans for span in scope.spans)
        # Logs and metrics can parse as spans, but never with ids of these sizes.
        if signal or any(len(span.trace_id) == 16 and len(span.span_id) == 8 for span in spans):
            return {"resourceSpans": []} | _as_json(traces)
    if signal != "traces" and (logs := _parse(LogsData, message)) is not None:
        records = (
            log for each in logs.resource_logs for scope in each.scope_logs for log in scope.log_records
        )
        if signal or any(log.time_unix_nano or log.observed_time_unix_nano for log in records):
            return {"resourceLogs": []} | _as_json(logs)
    if not signal and _parse(MetricsData, message) is not None:
        return {"resourceMetrics": []}
    raise BadRecord("The OTLP protobuf message is damaged or cut short")


def encode_response(answer: Json, signal: str) -> bytes:
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    response = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    return bytes(ParseDict(answer, response).SerializeToString())


def _parse(kind: Any, message: bytes) -> Any:
    try:
        return kind.FromString(message)
    except DecodeError:
        return None


def _as_json(message: Any) -> Json:
    """Unlike protobuf's own converter, this writes ids in hex, as OTLP asks."""
    fields: Json = {}
    for field, value in message.ListFields():
        if field.message_type:
            value = [_as_json(item) for item in value] if field.is_repeated else _as_json(value)
        elif type(value) is bytes:
            value = value.hex() if field.name.endswith("_id") else b64encode(value).decode()
        elif field.is_repeated:
            value = list(value)
        elif field.name.endswith("_nano"):
            value = str(value)
        fields[field.json_name] = value
    return fields
