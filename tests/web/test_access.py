import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.query.world import JUNE, SECRET, SHARED_ID
from tests.support import user
from tests.web.serving import BANK_TOKEN, MAIN, SHOP_TOKEN, app_for, client_for
from tracelake.errors import TracelakeError
from tracelake.query.families import FAMILIES
from tracelake.query.fields import VIEWS
from tracelake.settings import Settings, load_settings
from tracelake.web.api.formats import ARROW, TRAJECTORY
from tracelake.web.app import create_app

FIELDS = "/v1/metrics/fields"


def api_routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    return {
        (method.upper(), path)
        for path, methods in paths.items()
        for method in methods
        if path.startswith("/v1")
    }


def reads_of_the_bank(bank):
    """Requests, by route, that show the bank something of its own."""
    for family in FAMILIES:
        query = {"event_name": family.name}
        yield "/v1/events", "/v1/events", {"params": query}
        yield "/v1/events", "/v1/events", {"params": query, "headers": {"Accept": ARROW}}
        page = bank.get("/v1/events", params=query | {"limit": 1}).json()
        yield "/v1/events", "/v1/events", {"params": query | {"next": page["next"] or ""}}
        yield "/v1/events", "/v1/events", {"params": query | {"event_id": page["records"][0]["id"]}}
        yield "/v1/events/{event_id}", f"/v1/events/{page['records'][0]['id']}", {}
    for view in VIEWS:
        request = {
            "view": view,
            "metrics": [{"aggregation": "count"}],
            "dimensions": [{"field": "organization"}],
        }
        yield "/v1/metrics", "/v1/metrics", {"json": request | JUNE}
        yield "/v1/metrics", "/v1/metrics", {"json": request | JUNE, "params": {"project": "bank"}}
    cursor = bank.get("/v1/conversations", params={"limit": 1}).json()["next"]
    for query in ({}, {"next": cursor}, {"organization": "globex"}, {"conversation_id": SHARED_ID}):
        yield "/v1/conversations", "/v1/conversations", {"params": query}
    route = "/v1/conversations/{conversation_id}"
    for path in (f"/v1/conversations/{quote(name)}" for name in (f"{SECRET}-1", SHARED_ID)):
        items = bank.get(f"{path}/items", params={"limit": 1}).json()
        yield route, path, {}
        yield f"{route}/items", f"{path}/items", {}
        yield f"{route}/items", f"{path}/items", {"params": {"next": items["next"]}}
        yield f"{route}/items/{{span_id}}", f"{path}/items/{items['first_id']}", {}
        for accept in ("application/json", ARROW, TRAJECTORY):
            yield f"{route}/export", f"{path}/export", {"headers": {"Accept": accept}}


def test_one_projects_token_sees_nothing_of_another_on_any_route(api, api_url):
    def shows_the_bank(response):
        # A 404 repeats the id that was asked for.
        content = (
            response.content if response.is_success else response.content.replace(f"{SECRET}-1".encode(), b"")
        )
        return SECRET.encode() in content or b"globex" in content

    tried = set()
    with client_for(api_url, BANK_TOKEN) as bank, client_for(api_url, SHOP_TOKEN) as shop:
        for route, path, options in reads_of_the_bank(bank):
            method = "POST" if "json" in options else "GET"
            assert shows_the_bank(bank.request(method, path, **options).raise_for_status()), (path, options)
            answer = shop.request(method, path, **options)
            assert answer.status_code < 500 and not shows_the_bank(answer), (path, options)
            tried.add((method, route))
        run = shop.post("/v1/runtimes/any/run").json()
    assert run["session_token"] == SHOP_TOKEN
    read_nothing = re.compile(rf"{FIELDS}|/v1/runtimes.*|/v1/(traces|logs).*")
    assert tried == {(method, path) for method, path in api_routes(api) if not read_nothing.fullmatch(path)}


def test_counts_are_scoped_too(api_url, served_world):
    with client_for(api_url, BANK_TOKEN) as bank:
        page = bank.get("/v1/events", params={"event_name": "observation", "limit": 1}).json()
    assert page["total_count"] == served_world.table("observations").filter(project="bank").height
    analysed = served_world.table("segments").filter(project="bank", status="analysed")
    assert page["analysed_conversations"] == analysed["conversation_id"].n_unique()


@pytest.mark.parametrize("token", [None, "wrong"])
def test_every_api_route_needs_a_token(api, api_url, token):
    with client_for(api_url, token) as stranger:
        for method, path in api_routes(api):
            assert stranger.request(method, re.sub(r"{\w+}", "x", path), content=b"{").status_code == 401, (
                path
            )
        assert stranger.get("/health").json() == {"status": "ok"}


def test_the_main_token_sees_all_and_can_narrow(api):
    assert api.get(f"/v1/conversations/{SHARED_ID}").status_code == 409
    assert (
        api.get(f"/v1/conversations/{SHARED_ID}", params={"project": "bank"}).json()["organization"]
        == "globex"
    )


def test_the_sign_in_link_sets_a_cookie_that_only_reads_within_its_scope(api_url):
    with client_for(api_url) as browser:
        assert "set-cookie" not in browser.get(FIELDS, params={"token": "wrong"}).headers
        answer = browser.get("/v1/conversations", params={"token": SHOP_TOKEN, "limit": 500})
        assert answer.headers["location"] == "/v1/conversations?limit=500"
        assert SHOP_TOKEN not in answer.headers["set-cookie"] and "HttpOnly" in answer.headers["set-cookie"]
        assert {
            record["project"] for record in browser.get(answer.headers["location"]).json()["records"]
        } == {"shop"}
        assert browser.post("/v1/runtimes/any/run").status_code == 401
        assert browser.get(f"{api_url}//elsewhere?token={MAIN}").headers["location"] == "/elsewhere"


def test_tokens_that_would_be_ambiguous_are_refused(pipeline):
    entry = {"token": MAIN, "project": "shop"}
    with pytest.raises(TracelakeError, match="needs a token"):
        create_app(Settings(**pipeline.settings))
    with pytest.raises(TracelakeError, match="sees everything"):
        app_for(pipeline, tokens=[entry])
    with pytest.raises(TracelakeError, match="listed twice"):
        load_settings(server={"tokens": [entry, entry | {"project": "bank"}]})


def test_serve_starts_on_a_new_lake_prints_a_link_and_sees_new_data(pipeline, tmp_path):
    command = [Path(sys.executable).with_name("tracelake"), "serve", "--port", "0", "--lake", pipeline.lake]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            link = next(line for line in server.stderr if "token=" in line).split()[-1]
            url, _, token = link.partition("/?token=")
            assert url.startswith("http://127.0.0.1:") and len(token) > 40
            count = {"view": "spans", "metrics": [{"aggregation": "count"}], **JUNE}
            with client_for(url, token) as client:
                for expected in (0, 1):
                    assert (
                        client.post("/v1/metrics", json=count).json()["data"][0]["metrics"][0]["value"]
                        == expected
                    )
                    pipeline.drop([user("hello")])
                    pipeline.land()
        finally:
            server.terminate()
