"""Feedback and judgements among OTLP log records. Other logs, and metrics, are passed over."""

from collections.abc import Iterator

from tracelake.ingest.readers import Reading
from tracelake.ingest.readers.conventions import read_metadata
from tracelake.ingest.readers.names import NAMES
from tracelake.ingest.readers.native_events import identify, read_feedback, read_judgement
from tracelake.ingest.readers.otlp import Resource, read_attributes, read_id, read_nanoseconds, walk
from tracelake.ingest.records import Feedback, Judgement, Rejected
from tracelake.ingest.values import BadRecord, Json, as_json, as_name, content_key, take

_FEEDBACK_FIELDS = {
    **{name: f"properties.{name}" for name in ("name", "comments", "value", "sentiment")},
    "anonymousId": "identity.anonymous.id",
    "previousResponseId": "gen_ai.request.previous_response_id",
    "agentName": "gen_ai.agent.name",
    "agentId": "gen_ai.agent.id",
}
_JUDGEMENT_FIELDS = {
    "result": "introspection.judgement.result",
    "reasoning": "introspection.judgement.reasoning",
    "judgeId": "introspection.judge.id",
    "definitionHash": "introspection.judge.definition_hash",
    "judgeModel": "introspection.judge.model",
    "experimentArmId": "introspection.experiment.arm_id",
}
_CONTENT_IN_LOGS = (
    "GenAI messages sent as log records are not read. Have the instrumentation put them on its spans, with "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
)


def read(request: Json, reading: Reading) -> Iterator[Feedback | Judgement | Rejected]:
    with_content = []
    for resource, scope, log in walk(request, "Logs", "logRecords"):
        alone = {"resource": resource.raw, "scopeLogs": [{"scope": scope, "logRecords": [log]}]}
        try:
            attributes = read_attributes(log)
            name = str(attributes.pop("event.name", None) or log.get("eventName"))
            if name == "introspection.feedback":
                yield _feedback(attributes, _common(log, attributes, resource, reading))
            elif name == "introspection.judgement" or "introspection.judgement.id" in attributes:
                yield _judgement(attributes, _common(log, attributes, resource, reading))
            elif name.startswith("gen_ai.") and name.endswith((".message", ".choice", ".details")):
                with_content.append(alone)
        except BadRecord as error:
            yield Rejected(str(error), {"resourceLogs": [alone]})
    if with_content:
        yield Rejected(_CONTENT_IN_LOGS, {"resourceLogs": with_content})


def _common(log: Json, attributes: Json, resource: Resource, reading: Reading) -> Json:
    metadata = read_metadata(attributes)
    owner = reading.attribution.defaults | reading.attribution.stated(
        NAMES, attributes, metadata, resource.attributes
    )
    time = read_nanoseconds(log, "timeUnixNano") or read_nanoseconds(log, "observedTimeUnixNano")
    key = content_key([owner, time, attributes])
    return owner | {
        **identify(as_name(take(attributes, "introspection.judgement.id", "event.id")), key, owner),
        "time": time and time // 1_000,
        "trace_id": read_id(log.get("traceId")),
        "span_id": read_id(log.get("spanId")),
        "service_name": resource.service_name,
        "metadata": as_json(metadata or None),
    }


def _feedback(attributes: Json, common: Json) -> Feedback:
    fields = {name: take(attributes, key) for name, key in _FEEDBACK_FIELDS.items()}
    others = [key for key in attributes if key.startswith("properties.")]
    fields["properties"] = {key.removeprefix("properties."): attributes.pop(key) for key in others}
    return read_feedback(fields, common | {"attributes": as_json(attributes or None)})


def _judgement(attributes: Json, common: Json) -> Judgement:
    fields = {name: take(attributes, key) for name, key in _JUDGEMENT_FIELDS.items()}
    return read_judgement(fields, common | {"attributes": as_json(attributes or None)})
