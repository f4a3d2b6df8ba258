"""Real SDKs and a real server, all on loopback."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest
from introspection_sdk import IntrospectionClient, IntrospectionLogs
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.ingest.building import chat, request, said, span
from tests.ingest.reading import lines
from tests.query.world import SHOP
from tests.support import user
from tests.web.serving import MAIN, SHOP_TOKEN, app_for, client_for, serving
from tracelake import TracelakeError, feedback
from tracelake.ingest.limits import MAX_REQUEST_BYTES
from tracelake.ingest.receiving import store_in_inbox


@pytest.fixture
def url(pipeline, monkeypatch):
    with serving(app_for(pipeline)) as address:
        monkeypatch.setenv("INTROSPECTION_BASE_API_URL", address)
        monkeypatch.setenv("INTROSPECTION_BASE_OTEL_URL", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield address


def post(url, content, token=MAIN, path="/v1/traces", **headers):
    with client_for(url, token) as client:
        return client.post(
            path, content=content, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )


@pytest.mark.parametrize("compression", list(Compression))
def test_sdk_traces_and_feedback_come_back_through_the_read_api(pipeline, url, compression):
    exporter = OTLPSpanExporter(
        f"{url}/v1/traces", headers={"Authorization": f"Bearer {SHOP_TOKEN}"}, compression=compression
    )
    provider = TracerProvider(resource=Resource({"service.name": "till"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))  # A request a span, so the root comes last.
    tracer = provider.get_tracer("test")
    call = chat(120, json.dumps([said("user", "Where is my order?")]))
    with tracer.start_as_current_span("turn", attributes={"gen_ai.conversation.id": "c1"}):
        tracer.start_span("chat", attributes=call).end()
    provider.shutdown()
    logs = IntrospectionLogs(token=SHOP_TOKEN, base_otel_url=url)
    for _ in range(2):
        logs.feedback("thumbs_down", conversation_id="c1", comments="Too slow", event_id="e1", page="cart")
    logs.shutdown()

    pipeline.observe(now=datetime.now(UTC) + timedelta(hours=1))

    client = IntrospectionClient(token=SHOP_TOKEN, base_api_url=url)
    [conversation] = client.conversations.list()
    assert (conversation.id, conversation.service_name, conversation.usage.total_input_tokens) == (
        "c1",
        "till",
        120,
    )
    with client_for(url, SHOP_TOKEN) as api:
        assert "Where is my order?" in api.get("/v1/conversations/c1/items").text
    [event] = client.events.list("introspection.feedback")
    assert (event.id, event.conversation_id, event.payload.name) == ("e1", "c1", "thumbs_down")
    assert (event.payload.comments, event.payload.properties) == ("Too slow", {"page": "cart"})


def test_a_scoped_token_writes_only_into_its_own_project(pipeline, url):
    assert post(url, lines(request(span(2, 1, values=chat(5))))).status_code == 200
    elsewhere = {"organization": "other", "project": "other"}
    records = [
        user("Hi", metadata=elsewhere),
        request(span(1, values=chat(9) | elsewhere | {"session.id": "taken"})),
    ]
    assert post(url, lines(*records), SHOP_TOKEN).json() == {}
    assert post(url, lines(*records), SHOP_TOKEN, "/v1/traces?project=other").status_code == 403
    pipeline.land()
    own = (SHOP.get("organization", "default"), SHOP["project"])
    assert set(pipeline.table("spans").select("organization", "project", "conversation_id").rows()) == {
        ("default", "default", f"{1:032x}"),
        (*own, "c1"),
        (*own, "taken"),
    }


def test_any_project_name_survives_the_inbox_path(pipeline):
    name = "../a b+c/%2F ~é?.tmp"
    store_in_inbox(str(pipeline.inbox), lines(user("Hi")), "o", name)
    pipeline.land()
    assert pipeline.table("spans").select("organization", "project").rows() == [("o", name)]


def test_a_partly_bad_request_is_stored_and_says_so(pipeline, url):
    answer = post(url, lines(user("Hi"), {"traceId": "t"})).json()
    assert answer == {
        "partialSuccess": {"rejectedSpans": 1, "errorMessage": "Line 2: `sessionId` is missing"}
    }
    report = pipeline.land()
    assert (report.spans, report.rejected) == (1, 1)


def test_what_is_refused_is_not_stored(pipeline, url):
    good = lines(user("Hi"))
    assert post(url, good, token=None).status_code == 401
    assert post(url, b"a,b\n").status_code == 400
    assert post(url, b"\n\xff\xff", content_type="application/x-protobuf").status_code == 400
    assert post(url, gzip.compress(good)[:-9], content_encoding="gzip").status_code == 400
    assert post(url, good, content_encoding="br").status_code == 415
    assert (
        post(url, gzip.compress(good + b" " * MAX_REQUEST_BYTES), content_encoding="gzip").status_code == 413
    )
    assert list(pipeline.inbox.iterdir()) == []


def test_a_request_that_cannot_be_stored_is_not_acknowledged(pipeline, url):
    (pipeline.inbox / "received").write_text("a file where the folder should be")
    assert post(url, lines(user("Hi"))).status_code == 503


def test_feedback_from_python_lands_once(pipeline):
    for _ in range(2):
        feedback("rating", conversation_id="c1", value=4, project="shop", event_id="e1", inbox=pipeline.inbox)
        pipeline.land()
    columns = ["event_id", "name", "value", "project", "conversation_id"]
    assert pipeline.table("feedback").select(columns).rows() == [("e1", "rating", 4.0, "shop", "c1")]
    with pytest.raises(TracelakeError, match="`sentiment` must be one of"):
        feedback("rating", conversation_id="c1", sentiment="meh", inbox=pipeline.inbox)
