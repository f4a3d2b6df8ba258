"""The unmodified introspection-sdk as a client."""

import json
from datetime import timedelta

import pytest
from introspection_sdk import AuthenticationError, IntrospectionClient, NotFoundError, ValidationError

from tests.query.world import JUNE, SHARED_ID
from tests.support import START
from tests.web.serving import SHOP_TOKEN

TABLE_OF = {
    "observation": "observations",
    "pattern": "patterns",
    "pattern.assignment": "assignment_history",
    "observation_clustering.run": "clustering_runs",
    "feedback": "feedback",
    "judgement": "judgements",
}


@pytest.fixture
def sdk(api_url, monkeypatch):
    monkeypatch.setenv("INTROSPECTION_BASE_API_URL", api_url)
    monkeypatch.setenv("INTROSPECTION_BASE_OTEL_URL", api_url)
    return IntrospectionClient(token=SHOP_TOKEN, base_api_url=api_url)


@pytest.fixture
def shop(served_world):
    return lambda table: served_world.table(table).filter(project="shop")


@pytest.mark.parametrize("family", TABLE_OF)
def test_reads_every_family_as_json_and_arrow(sdk, shop, family):
    name = f"introspection.{family}"
    events = list(sdk.events.list(name, limit=40))
    assert len({event.id for event in events}) == len(events) == shop(TABLE_OF[family]).height > 0
    assert list(sdk.events.list(name, limit=40, format="arrow")) == events
    assert sdk.events.list_arrow(name, limit=40).read_all()["id"].to_pylist() == [e.id for e in events]
    assert sdk.events.get(events[-1].id) == events[-1]


def test_families_that_are_not_stored_are_empty(sdk):
    assert list(sdk.events.list("introspection.track")) == []
    assert list(sdk.events.list("introspection.annotation", format="arrow")) == []


def test_an_id_from_an_event_works_as_a_filter(sdk):
    events = list(sdk.events.list("introspection.observation"))
    chosen = next(event for event in events if event.runtime_group_id and event.payload.pattern_id)
    by_group = sdk.events.list("introspection.observation", runtime_group_id=chosen.runtime_group_id)
    assert list(by_group) == [event for event in events if event.runtime_group == chosen.runtime_group]
    by_pattern = sdk.events.list("introspection.observation", pattern_id=chosen.payload.pattern_id)
    assert list(by_pattern) == [e for e in events if e.payload.pattern_id == chosen.payload.pattern_id]
    assert chosen.conversation_id in {c.id for c in sdk.conversations.list(runtime_id=chosen.runtime_id)}


def test_reads_metrics_on_all_six_views(sdk, shop):
    expected = {name: shop(name).height for name in ("spans", "conversations", "judgements", "observations")}
    expected["patterns"] = shop("pattern_assignments")["conversation_id"].n_unique()
    expected["events"] = sum(shop(table).height for table in TABLE_OF.values())
    for view, count in expected.items():
        request = {"view": view, "metrics": [{"aggregation": "count"}], **JUNE}
        assert sdk.metrics.query(request).data[0].metrics[0].value == count
        series = {
            "dimensions": [{"field": "recipe_git_commit_sha"}],
            "time_dimension": {"granularity": "auto"},
        }
        result = sdk.metrics.query(request | series)
        assert {row.dimensions[0].value for row in result.data} == {"", "aaa111", "bbb222"}
        assert result.meta.interval == "12h"


def test_reads_conversations_items_and_exports(sdk, shop):
    conversations = list(sdk.conversations.list(limit=7))
    assert sorted(c.id for c in conversations) == sorted(shop("conversations")["conversation_id"])
    assert [c.usage for c in sdk.conversations.list(format="arrow")] == [c.usage for c in conversations]
    assert sdk.conversations.list_arrow(limit=7).read_all().num_rows == len(conversations)

    spans = shop("spans").filter(conversation_id=SHARED_ID).sort("start_time")
    assert sdk.conversations.get(SHARED_ID).metrics.span_count == spans.height
    items = list(sdk.conversations.items.list(SHARED_ID, limit=3))
    assert [item.span_id for item in items] == spans["span_id"].reverse().to_list()
    assert items[0].output_messages[0].parts[0].content == "Your shop order has shipped."
    assert sdk.conversations.items.get(SHARED_ID, items[-1].span_id) == items[-1]
    assert sdk.conversations.retrieve(SHARED_ID).span_id in spans["span_id"]

    assert sdk.conversations.export_json(SHARED_ID).data == items
    assert sdk.conversations.export_arrow(SHARED_ID)["span_id"].to_pylist() == spans["span_id"].to_list()
    meta, asked, call, result, answered, *_ = sdk.conversations.export_trajectory(SHARED_ID)
    assert (meta.source, asked.content) == ("tracelake", "Where is my shop order?")
    assert (result.tool_call_id, json.loads(call.tool_calls[0].args)) == (call.tool_calls[0].id, {"order": 1})
    assert answered.content == "Your shop order has shipped."


def test_both_ends_of_a_list_window_are_included(sdk, shop):
    moment = START + timedelta(days=1)
    found = list(sdk.events.list("introspection.observation", start=moment, end=moment))
    assert len(found) == shop("observations").filter(observed_at=moment).height > 0


def test_a_runner_reads_from_the_same_server(sdk, api_url):
    runtime = sdk.runtimes.resolve("support")
    assert runtime.slug == "support"
    for handle in (sdk.runtimes("support"), sdk.runtimes(runtime.id)):
        runner = handle.run()
        assert runner.deployment.endpoint == api_url
        assert list(runner.events.list("introspection.feedback")) == list(
            sdk.events.list("introspection.feedback")
        )


def test_errors_arrive_as_the_clients_exceptions(sdk, api_url):
    with pytest.raises(ValidationError, match="Did you mean duration_ns"):
        sdk.metrics.query(
            {"view": "spans", "metrics": [{"aggregation": "p95", "measure": "duraton_ns"}], **JUNE}
        )
    with pytest.raises(ValidationError, match=r"does not apply to introspection\.feedback"):
        list(sdk.events.list("introspection.feedback", lens="user_intent"))
    with pytest.raises(NotFoundError):
        sdk.conversations.get("nobody")
    with pytest.raises(AuthenticationError):
        list(IntrospectionClient(token="wrong", base_api_url=api_url).conversations.list())
