import json
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.support import START, Pipeline, tool
from tracelake.alerts import raise_alerts, signals
from tracelake.conversations.sessionize import sessionize
from tracelake.errors import TracelakeError
from tracelake.ingest.landing import land
from tracelake.lake.tables.alerts import ALERTS
from tracelake.run import Run
from tracelake.settings import Settings, load_settings

DEPLOY = 48 * 60


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/secret-token"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def calls(start, end, failing_one_in, name="get_order", every=1, **metadata):
    """One conversation every few minutes, each a single tool call."""
    return [
        tool(
            name,
            {},
            "-",
            number % failing_one_in > 0,
            f"{name}{minute}{metadata}",
            minute * 60,
            metadata=metadata,
        )
        for number, minute in enumerate(range(start, end, every), 1)
    ]


def tick(pipeline, traces, minute):
    """Leaves the conversations unobserved: errors must not wait for that."""
    pipeline.drop(traces)
    return pipeline.do(land, sessionize, raise_alerts, now=START + timedelta(minutes=minute))


def usual(**options):
    return calls(0, DEPLOY, 50, every=5, **options)


def watch(world, day, **alerts):
    world.publish()
    run = Run(world.lake, Settings(alerts=alerts), START + timedelta(days=day))
    raise_alerts(run)
    return run.lake.current(ALERTS).scan(ALERTS).collect()


def test_a_busy_week_is_sampled_for_the_baseline_and_the_last_day_is_not(pipeline, monkeypatch):
    monkeypatch.setattr(signals, "_BASELINE_CONVERSATIONS", 40)
    assert tick(pipeline, usual() + calls(DEPLOY, DEPLOY + 20, 2), DEPLOY + 20).raised == 1
    [alert] = pipeline.table("alerts").to_dicts()
    last_day = 20 + len(range(DEPLOY + 25 - 24 * 60, DEPLOY, 5))
    assert alert["conversations"] + alert["baseline_conversations"] == last_day + 40


def test_a_spike_calls_the_webhook_once_recovers_and_can_return(tmp_path, webhook):
    pipeline = Pipeline(tmp_path, alerts={"webhook_url": webhook.url})
    assert tick(pipeline, usual(), DEPLOY).spikes == []

    first = tick(pipeline, calls(DEPLOY, DEPLOY + 20, 2), DEPLOY + 20)
    assert (first.raised, first.notified) == (1, 1)
    assert "a failed call of get_order" in webhook.calls[0]["text"]

    state = pipeline.context().lake.current().number
    again = pipeline.do(raise_alerts, now=START + timedelta(minutes=DEPLOY + 30))
    assert (again.spikes, pipeline.context().lake.current().number) == (first.spikes, state)
    assert tick(pipeline, calls(DEPLOY + 20, DEPLOY + 120, 2), DEPLOY + 120).spikes == first.spikes

    fixed = tick(pipeline, calls(DEPLOY + 120, DEPLOY + 360, 50), DEPLOY + 360)
    assert (fixed.spikes, fixed.closed, len(webhook.calls)) == ([], 1, 1)
    assert tick(pipeline, calls(DEPLOY + 360, DEPLOY + 380, 50), DEPLOY + 380).spikes == []
    assert tick(pipeline, calls(DEPLOY + 380, DEPLOY + 410, 2), DEPLOY + 410).raised == 1
    assert len(webhook.calls) == 2


def test_a_failed_delivery_is_tried_again_and_never_shows_the_url(tmp_path, webhook):
    pipeline = Pipeline(tmp_path, alerts={"webhook_url": webhook.url})
    webhook.status = 503
    assert tick(pipeline, usual() + calls(DEPLOY, DEPLOY + 20, 2), DEPLOY + 20).undelivered == 1
    said = []
    run = pipeline.context(START + timedelta(minutes=DEPLOY + 30))
    raise_alerts(Run(run.lake, run.settings, run.now, say=said.append))
    assert said == ["The alert webhook answered 503. The next tick will try again."]

    webhook.status = 200
    assert [tick(pipeline, [], DEPLOY + later).notified for later in (40, 50)] == [1, 0]
    assert len({call["alert"]["alert_id"] for call in webhook.calls}) == 1


def test_a_tools_name_reaches_the_webhook_masked_and_as_text(tmp_path, webhook):
    pipeline = Pipeline(tmp_path, alerts={"webhook_url": webhook.url})
    tick(pipeline, usual() + calls(DEPLOY, DEPLOY + 20, 1, "<!channel> ann@example.com"), DEPLOY + 20)
    assert "&lt;!channel&gt;" in webhook.calls[0]["text"]
    assert "ann@example.com" not in json.dumps(webhook.calls)


def test_more_traffic_at_the_usual_rate_is_no_spike(pipeline):
    rush = [trace for copy in range(20) for trace in calls(DEPLOY, DEPLOY + 50, 50, copy=copy)]
    assert tick(pipeline, usual() + rush, DEPLOY + 50).spikes == []


def test_a_faulty_environment_is_not_held_against_another(pipeline):
    staging = calls(DEPLOY, DEPLOY + 30, 2, environment="staging")
    assert tick(pipeline, usual(environment="production") + staging, DEPLOY + 30).spikes == []


def test_an_unrelated_spike_gets_its_own_alert(pipeline):
    tick(pipeline, usual() + calls(DEPLOY, DEPLOY + 30, 2), DEPLOY + 30)
    both = calls(DEPLOY + 30, DEPLOY + 60, 2) + calls(DEPLOY + 30, DEPLOY + 60, 2, "refund")
    assert tick(pipeline, both, DEPLOY + 60).raised == 1
    assert sorted(pipeline.table("alerts")["signal"]) == ["tool:get_order", "tool:refund"]


def test_a_canary_is_found_though_the_overall_rate_hardly_moves(pipeline):
    stable = [t for copy in range(8) for t in calls(DEPLOY - 1500, DEPLOY, 10, every=3, copy=copy)]
    canary = calls(DEPLOY - 60, DEPLOY, 1, every=10, recipe_git_commit_sha="canary")
    [spike] = tick(pipeline, stable + canary, DEPLOY).spikes
    assert "6 of 6" in spike
    assert "Commit: canary" in spike


def test_signals_that_rise_in_the_same_conversations_share_an_alert(world):
    world.pattern("loop", label="loop")
    world.daily([2] * 3, name="loop")
    world.add(3, 40, {"loop": 40}, resolution="blocked")
    world.add(3, 60)
    [(signal, related)] = watch(world, 4)["signal", "related_signals"].rows()
    assert sorted([signal, *related]) == ["label:loop", "resolution:blocked"]


def test_a_few_stray_conversations_do_not_split_an_alert_in_two(world):
    world.pattern("loop", label="loop")
    world.daily([0] * 3, name="loop")
    world.add(1, 30, resolution="blocked")
    world.add(3, 12, {"loop": 10}, resolution="blocked")
    assert watch(world, 4).height == 1


def test_observations_that_fit_no_pattern_alert_unless_ignored(world):
    world.daily([2] * 3 + [40], name=None)
    assert watch(world, 4, ignore=["unassigned:*"]).is_empty()
    assert watch(world, 4)["signal"].to_list() == ["unassigned:environment_issue"]


def test_a_muted_pattern_raises_no_alert_nor_do_its_errors(world):
    world.pattern("flaky", label="tool_call_failed", muted=True)
    world.daily([0] * 3)
    world.add(3, 40, {"flaky": 40}, span_id="x", evidence=["x"])
    world.fail_tool_calls("x")
    assert watch(world, 4).is_empty()
    world.pattern("flaky")["muted"] = False
    [(signal, related)] = watch(world, 4)["signal", "related_signals"].rows()
    assert sorted([signal, *related]) == ["label:tool_call_failed", "tool:(unnamed)"]


def test_long_conversations_under_way_are_no_spike(world):
    for minute in range(1800):
        world.conversation(minute / 1440)
        if minute % 10 == 0:
            last = START + timedelta(minutes=min(minute + 360, 1799))
            world.conversation(minute / 1440, span_id="x", last_activity_at=last)
    world.fail_tool_calls("x")
    assert watch(world, 1800 / 1440).is_empty()


def test_a_change_of_observer_is_no_spike(world):
    world.pattern("loop", label="loop")
    world.daily([2] * 3, name="loop")
    world.add(3, 100, {"loop": 40}, observer="another")
    assert watch(world, 4).is_empty()


def test_a_rate_that_stays_up_for_a_week_becomes_the_usual_one(world):
    world.pattern("loop", label="loop")
    world.daily([2] * 3 + [40] * 10, name="loop")
    statuses = [watch(world, day)["status"].to_list() for day in (4, 10, 11, 12)]
    assert statuses == [["open"], ["open"], ["accepted"], ["accepted"]]


def test_a_webhook_that_is_no_url_is_refused_without_being_shown():
    with pytest.raises(TracelakeError, match=r"alerts\.webhook_url") as refusal:
        load_settings(alerts={"webhook_url": "hooks.example.com/secret-token"})
    assert "secret-token" not in str(refusal.value)
