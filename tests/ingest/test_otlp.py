import copy
import gzip
import json
from base64 import b64encode
from compression import zstd

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.ingest.building import AGENT, START_NS, attributes, chat, request, said, span
from tests.ingest.reading import dialogue, lines, parse, rejects, settled
from tracelake.ingest.parsing import parse_rejects
from tracelake.settings.ingest import IngestSettings

REQUEST = request(
    span(1, values=AGENT | {"session.id": "c1"}, seconds=3, kind=2),
    span(0xAB, 1, at=1, values=chat(10, [said("user", "Hi")], "Hello"), status={"code": 1}),
    resource={"service.name": "shop"},
)


def with_base64_ids(record):
    record = copy.deepcopy(record)
    for each in record["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for name in ("traceId", "spanId", "parentSpanId"):
            each[name] = b64encode(bytes.fromhex(each[name])).decode()
    return record


def prefixed(*messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


PROTOBUF = ParseDict(with_base64_ids(REQUEST), TracesData()).SerializeToString()
TEXT = json.dumps(REQUEST)


@pytest.mark.parametrize(
    "stored",
    {
        "S3 exporter, protobuf": PROTOBUF,
        "S3 exporter, gzip": gzip.compress(PROTOBUF),
        "file exporter, protobuf": prefixed(PROTOBUF, PROTOBUF),
        "file exporter, zstd protobuf": prefixed(zstd.compress(PROTOBUF)),
        "file exporter, zstd JSON": prefixed(zstd.compress(TEXT.encode())),
        "file exporter, one zstd stream": zstd.compress(prefixed(PROTOBUF)),
        "base64 ids": lines(with_base64_ids(REQUEST)),
        "enum names": TEXT.replace('"code": 1', '"code": "STATUS_CODE_OK"').replace("00ab", "00AB").encode(),
        "Tempo": TEXT.replace("resourceSpans", "batches")
        .replace("scopeSpans", "instrumentationLibrarySpans")
        .encode(),
        "schema's names": TEXT.replace("Spans", "_spans")
        .replace("Id", "_id")
        .replace("Value", "_value")
        .encode(),
    }.items(),
    ids=lambda item: item[0],
)
def test_every_encoding_gives_the_same_spans(stored):
    spans = settled(stored[1])
    assert spans.equals(settled(lines(REQUEST)))
    assert spans["service_name"].to_list() == ["shop", "shop"]
    assert dialogue(spans) == [("user", "Hi"), ("agent", "Hello")]


def test_a_growing_collector_file_keeps_its_whole_messages():
    parsed = parse(prefixed(PROTOBUF, PROTOBUF[:-9], PROTOBUF, PROTOBUF)[:-20])
    assert parsed["spans"]["source_line"].to_list() == [1, 1, 3, 3]
    assert rejects(parsed, "line", "at_end") == [(2, False), (4, True)]


def test_a_bad_span_spares_its_request_and_can_be_retried():
    parsed = parse(lines(request(span(1), span(2, traceId=""), span(3, startTimeUnixNano="soon"))))
    assert parsed["spans"].height == 1
    assert [reason.split("`")[1] for reason in parsed["rejects"]["reason"]] == [
        "traceId",
        "startTimeUnixNano",
    ]
    assert parse_rejects(parsed["rejects"], "/inbox", IngestSettings())["rejects"].equals(parsed["rejects"])


def logs(*records):
    entries = [{"timeUnixNano": str(START_NS), "attributes": attributes(values)} for values in records]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": entries}]}]}


@pytest.mark.parametrize("encode", [lines, lambda record: ParseDict(record, LogsData()).SerializeToString()])
def test_log_records_become_feedback_and_judgements(encode):
    feedback = {
        "event.name": "introspection.feedback",
        "event.id": "e1",
        "properties.name": "up",
        "properties.page": "cart",
    }
    verdict = {
        "introspection.judgement.id": "j1",
        "introspection.judgement.result": "pass",
        "session.id": "c1",
    }
    parsed = parse(encode(logs(feedback, verdict, {"message": "started"})))
    assert parsed["feedback"].select("event_id", "name", "properties").rows() == [
        ("e1", "up", '{"page":"cart"}')
    ]
    assert parsed["judgements"].select("event_id", "result", "conversation_id").rows() == [
        ("j1", "pass", "c1")
    ]
    assert parsed["rejects"].is_empty() and parsed["spans"].is_empty()


def test_messages_sent_as_logs_are_not_dropped_in_silence():
    [(reason,)] = rejects(
        parse(lines(logs({"event.name": "gen_ai.user.message"}, {"event.name": "gen_ai.choice"}))), "reason"
    )
    assert "span_only" in reason


def test_metrics_under_the_same_prefix_are_passed_over():
    metric = {"name": "requests", "unit": "1", "sum": {"dataPoints": [{"asInt": "3"}]}}
    record = {"resourceMetrics": [{"resource": {}, "scopeMetrics": [{"metrics": [metric]}]}]}
    for stored in (lines(record), ParseDict(record, MetricsData()).SerializeToString()):
        assert all(rows.is_empty() for rows in parse(stored).values())


HISTORY = [("user" if n % 2 == 0 else "assistant", f"message {n}") for n in range(13)]


@pytest.mark.parametrize(
    "fields",
    [
        {
            "values": {
                "llm.request.type": "chat",
                "gen_ai.completion.0.content": "done",
                "gen_ai.usage.prompt_tokens": 7,
            }
            | dict(
                sorted(
                    {
                        f"gen_ai.prompt.{n}.{k}": v
                        for n, m in enumerate(HISTORY)
                        for k, v in zip(("role", "content"), m, strict=True)
                    }.items()
                )
            )
        },
        {
            "values": {
                "openinference.span.kind": "LLM",
                "llm.output_messages.0.message.content": "done",
                "llm.token_count.prompt": 7,
            }
            | {f"llm.input_messages.{n}.message.role": role for n, (role, _) in enumerate(HISTORY)}
            | {
                f"llm.input_messages.{n}.message.contents.0.message_content.text": text
                for n, (_, text) in enumerate(HISTORY)
            }
        },
        {
            "values": {
                "ai.operationId": "ai.streamText.doStream",
                "ai.prompt.messages": [{"role": role, "content": text} for role, text in HISTORY],
                "ai.response.text": "done",
                "ai.usage.inputTokens": 7,
            }
        },
        {
            "values": chat(7),
            "events": [
                {"name": f"gen_ai.{role}.message", "attributes": attributes({"content": text})}
                for role, text in HISTORY
            ]
            + [{"name": "gen_ai.choice", "attributes": attributes({"message": {"content": "done"}})}],
        },
        {
            "values": chat(7),
            "events": [
                {
                    "name": "gen_ai.client.inference.operation.details",
                    "attributes": attributes(chat(7, [said(*m) for m in HISTORY], "done")),
                }
            ],
        },
    ],
    ids=["OpenLLMetry", "OpenInference", "Vercel", "message events", "details event"],
)
def test_every_convention_gives_the_same_dialogue(fields):
    spans = settled(lines(request(span(1, **fields))))
    assert spans.select("type", "gen_ai.usage.input_tokens").rows() == [("llm_call", 7)]
    assert dialogue(spans) == [(role.replace("assistant", "agent"), text) for role, text in HISTORY] + [
        ("agent", "done")
    ]


def test_a_user_names_their_own_attributes():
    record = request(span(1, values=chat() | {"app.ticket": 42}), resource={"service.name": "billing"})
    spans = settled(
        lines(record), attributes={"conversation_id": "app.ticket", "runtime_group": ["nope", "service.name"]}
    )
    assert spans.select("conversation_id", "runtime_group").rows() == [("42", "billing")]
