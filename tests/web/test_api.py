import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from tests.query.world import JUNE
from tests.support import tool, user
from tests.web.serving import MAIN, app_for, client_for, serving
from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.lake.housekeeping import compact, expire_history
from tracelake.observe.observing import observe
from tracelake.patterns.assign import assign
from tracelake.patterns.recluster import recluster
from tracelake.query.families import FAMILIES
from tracelake.query.fields import VIEWS
from tracelake.web.api.formats import ARROW

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 15))
COUNT = {"view": "spans", "metrics": [{"aggregation": "count"}], **JUNE}


def test_an_invalid_request_gets_422_with_the_field_and_the_nearest_name(api):
    answer = api.post("/v1/metrics", json=COUNT | {"dimensions": [{"field": "enviroment"}]})
    (problem,) = answer.json()["detail"]
    assert (answer.status_code, problem["loc"]) == (422, ["dimensions", 0, "field"])
    assert "Did you mean environment" in problem["msg"]
    misspelt = api.get("/v1/events", params={"event_name": "observation", "lense": "user_intent"})
    assert misspelt.status_code == 422 and "Did you mean lens" in misspelt.json()["message"]


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/v1/metrics", {"json": COUNT | {"config": {"as_of": 999_999}}}, 410),
        ("/v1/metrics", {"content": b" " * 2_000_000}, 422),
        ("/v1/metrics", {"content": rb'{"\ud83d": 1}'}, 422),
        ("/v1/metrics", {"content": rb'{"view": "spans", "metrics": [{"aggregation": "\ud83d"}]}'}, 422),
        ("/v1/events?event_name=observation&event_name=feedback", {}, 422),
        ("/v1/events?event_name=feedback&next=nonsense", {}, 422),
        ("/v1/events?event_name=feedback&start_date=yesterday", {}, 422),
        ("/v1/events?event_name=feedback&start_date=2026-06-01T00:00:00+00:00", {}, 200),
        (
            "/v1/events?event_name=feedback&start_date=0001-01-01&end_date=9999-12-31T23:59:59.999999Z",
            {},
            200,
        ),
        ("/v1/conversations", {"headers": {"Accept": "text/csv"}}, 406),
        ("/v1/conversations", {"headers": {"Accept": "text/html,*/*;q=0.8"}}, 200),
        ("/v1/conversations/shop-1/items/unknown", {}, 404),
    ],
)
def test_statuses(api, path, options, status):
    assert api.request("POST" if path == "/v1/metrics" else "GET", path, **options).status_code == status


def test_accept_picks_the_format_by_weight(api):
    answer = api.get("/v1/conversations", headers={"Accept": f"application/json;q=0.5, {ARROW}"})
    assert answer.headers["content-type"] == ARROW
    assert "x-next-cursor" not in answer.headers and answer.headers["x-result-count"] == "40"


def test_the_docs_page_loads_nothing_from_another_host(api):
    sources = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert sources and all(source.startswith("/") and api.get(source).is_success for source in sources)


def test_an_empty_lake_answers_every_read(pipeline):
    with serving(app_for(pipeline)) as url, client_for(url, MAIN) as api:
        for view in VIEWS:
            assert (
                api.post("/v1/metrics", json=COUNT | {"view": view}).json()["data"][0]["metrics"][0]["value"]
                == 0
            )
        for family in FAMILIES:
            assert api.get("/v1/events", params={"event_name": family.name}).json()["records"] == []
        assert api.get("/v1/conversations", headers={"Accept": ARROW}).headers["x-result-count"] == "0"
        assert api.get("/v1/conversations/c1").status_code == 404


def test_reads_during_ticks_nightly_runs_and_compaction_see_only_whole_jobs(pipeline):
    """Each job adds 3 conversations of 2 spans, all analysed, so half a job would break the ratio."""
    done = Event()

    def read(url):
        states = set()
        with client_for(url, MAIN) as api:
            while not done.is_set():
                answer = api.post("/v1/metrics", json=COUNT).raise_for_status().json()
                pinned = COUNT | {"view": "observations", "config": {"as_of": answer["meta"]["as_of"]}}
                meta = api.post("/v1/metrics", json=pinned).raise_for_status().json()["meta"]
                spans = answer["data"][0]["metrics"][0]["value"]
                assert (spans % 6, meta["analysed_conversations"] * 2, meta["pending_conversations"]) == (
                    0,
                    spans,
                    0,
                )
                page = api.get("/v1/events", params={"event_name": "observation"}).raise_for_status().json()
                assert (
                    len({event["conversation_id"] for event in page["records"]})
                    == page["analysed_conversations"]
                )
                for event in page["records"][:1]:
                    assert (
                        len(api.get(f"/v1/conversations/{event['conversation_id']}/items").json()["data"])
                        == 2
                    )
                states.add(spans)
        return states

    with serving(app_for(pipeline)) as url, ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read, url)
        try:
            for job in range(3):
                for session in (f"{job}-{number}" for number in range(3)):
                    pipeline.drop(
                        [user("Refund my order", session), tool("refund", {}, "Timed out", False, session, 1)]
                    )
                pipeline.do(land, sessionize, observe, assign)
                pipeline.do(recluster, lambda run: compact(run.lake), lambda run: expire_history(run.lake, 1))
        finally:
            done.set()
        assert len(reading.result()) > 1


def test_schemathesis_finds_no_server_error(api, api_url):
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    operations = [
        result.ok() for result in schema.include(path_regex="^/v1/(?!traces|logs)").get_all_operations()
    ]
    assert len(operations) >= 11
    for operation in operations:
        for mode in GenerationMode:

            @settings(
                max_examples=EXAMPLES,
                derandomize=True,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def send(case):
                # Made-up names would stop every request at the first look-up.
                if "conversation_id" in (case.path_parameters or {}):
                    case.path_parameters["conversation_id"] = "shop-1"
                if "event_name" in (case.query or {}):
                    case.query["event_name"] = FAMILIES[len(str(case.query)) % len(FAMILIES)].name
                answer = case.call(base_url=api_url, headers={"Authorization": f"Bearer {MAIN}"})
                assert answer.status_code < 500, case.as_curl_command()

            with suppress(Unsatisfiable, SkipTest):
                send()
