"""What the server sends: who may see it, that its figures hold, and how it refuses."""

import html
import json
import re
import shlex
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from tests.pages.browsing import links_in, site_for
from tests.query.world import SECRET, SHARED_ID, build_world
from tests.support import START, tool, user
from tests.web.serving import BANK_TOKEN, MAIN, SHOP_TOKEN
from tracelake.cli.main import app
from tracelake.web.pages.payloads import laid_out


@pytest.fixture(scope="module")
def two_projects(tmp_path_factory):
    pipeline = build_world(tmp_path_factory.mktemp("two"))
    pipeline.drop(b"not JSON\n" * 50, f"{SECRET}.jsonl")
    pipeline.land()
    with site_for(pipeline) as site:
        yield site


def blocks(answer):
    return [html.unescape(text) for text in re.findall(r"<pre>(.*?)</pre>", answer.text, re.DOTALL)]


def test_a_scoped_token_sees_nothing_of_another_project_on_any_page(two_projects):
    answers = two_projects.crawl(SHOP_TOKEN)
    assert {"", "patterns", "conversations", "replay", "compare"} == {re.split("[/?]", p)[1] for p in answers}
    answers["shared"] = two_projects.get(f"/replay?conversation_id={SHARED_ID}", SHOP_TOKEN)
    for path, answer in answers.items():
        assert answer.status_code == 200, path
        assert not re.search(f"{SECRET}|globex", answer.text), path
    assert "of 31 conversations" in answers["/"].text
    assert SECRET in two_projects.get("/").text


def test_a_link_into_another_project_is_refused(two_projects):
    [pattern, *_] = (p for p in links_in(two_projects.get("/patterns", BANK_TOKEN).text) if "/patterns/" in p)
    refusals = {pattern: 404, f"/replay?conversation_id={SECRET}-1": 404, "/compare?project=bank": 403}
    for path, status in refusals.items():
        assert two_projects.get(path, BANK_TOKEN).status_code == 200
        assert two_projects.get(path, SHOP_TOKEN).status_code == status


@pytest.mark.parametrize("path", ["/", "/patterns", "/patterns/a", "/conversations", "/replay", "/compare"])
def test_without_a_token_a_page_asks_for_one(two_projects, path):
    answer = two_projects.get(f"{path}?lookback=7d", token=None)
    assert answer.status_code == 401
    assert 'name="token"' in answer.text
    assert 'name="lookback" value="7d"' in answer.text


@pytest.mark.parametrize(
    ("path", "status", "says"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/?lookback=soon", 400, "soon"),
        ("/?start=0001-01-02", 400, "within the years"),
        ("/?start=2026-06-02&end=2026-06-02", 400, "must come after"),
        ("/?start=2030-01-01", 200, "No conversation began in this window"),
        ("/?runtime_group=unheard-of", 200, "No conversation matches"),
        ("/patterns?lens=mood", 422, "user_intent"),
        ("/patterns?q=(unheard", 200, "None matches the search"),
        ("/conversations?resolution=maybe", 422, "resolution"),
        ("/conversations?next=nonsense", 422, "next"),
        (f"/replay?conversation_id={SHARED_ID}", 409, "globex"),
        ("/replay?conversation_id=shop-1&observation=gone&turn=999", 200, "no such observation"),
        ("/compare?a=aaa111&b=ccc333", 400, "bbb222"),
    ],
)
def test_a_mistaken_address_gets_a_page_that_names_the_cause(two_projects, path, status, says):
    answer = two_projects.get(path)
    assert (answer.status_code, answer.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert says in answer.text


def test_each_chart_shows_a_request_that_the_api_answers(shop):
    def send(request):
        answer = shop.client.post("/v1/metrics", json=request, headers={"Authorization": f"Bearer {MAIN}"})
        assert answer.status_code == 200
        return answer.json()["data"]

    [pattern, *_] = shop.links("/", "/patterns/")
    paths = ("/", pattern, "/patterns?lens=user_intent", "/patterns?view=map&lens=user_intent")
    answers = {path: [send(json.loads(text)) for text in blocks(shop.get(path))] for path in paths}
    assert [len(rows) for rows in answers.values()] == [6, 2, 1, 2]
    assert all(rows for of_page in answers.values() for rows in of_page)

    def total(rows):
        return sum(row["metrics"][0]["value"] for row in rows)

    assert total(answers["/"][0]) == 400
    assert "<b>400</b> began in this window" in shop.get("/").text
    assert f"<dd><b>{total(answers[pattern][1]):.0f}</b>" in shop.get(pattern).text


def test_compare_opens_on_the_latest_deploy_and_gives_the_command_that_repeats_it(shop):
    answer = shop.get("/compare")
    [command] = blocks(answer)
    _, *arguments = shlex.split(command)
    assert arguments[-2:] == [shop.demo.good_commit, shop.demo.bad_commit]
    printed = CliRunner().invoke(
        app, [arguments[0], "--json", *arguments[1:]], env={"TRACELAKE_LAKE": shop.lake}
    )
    changes = [row for row in json.loads(printed.stdout)["measures"] if row["verdict"] != "unclear"]
    assert f"<h2>{len(changes)} clear changes" in answer.text


def test_the_default_window_ends_at_the_newest_data_and_a_pinned_link_outlasts_more(pipeline):
    next_century = timedelta(days=36_500).total_seconds()
    pipeline.drop([user("Hello"), user("My clock is wrong", "c2", next_century)])
    pipeline.observe()
    with site_for(pipeline) as site:
        assert "May 3 to Jun 1, 2026" in site.get("/").text
        [pinned] = site.links("/", "/?start=")
        pipeline.drop([user("Hello again", f"later{number}", 40 * 86_400) for number in range(3)])
        pipeline.observe(now=START + timedelta(days=40))
        assert "0 of 3 conversations analysed" in site.get("/").text
        assert "1 of 1 conversation analysed" in site.get(pinned).text


def test_a_long_result_is_cut_with_a_link_to_all_of_it(pipeline):
    pipeline.drop([user("Read it"), tool("read", {}, "a " * 20_000 + "needle" + " z" * 20_000, at=1)])
    pipeline.observe(now=START)
    with site_for(pipeline) as site:
        assert "needle" not in site.get("/replay?conversation_id=c1").text
        [whole] = (link for link in site.links("/replay?conversation_id=c1", "/replay") if "whole" in link)
        assert "needle" in site.get(whole).text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('{"price":1.10,"id":12345678901234567890}', '{"price": 1.10, "id": 12345678901234567890}'),
        ('{"command":"cd src\\nls","timeout":1.0}', "command:\ncd src\nls\ntimeout: 1.0"),
        ('{"path":"C:\\\\new"}', '{"path": "C:\\\\new"}'),
        ("[not JSON", "[not JSON"),
        ('{"half":"\\ud800\\n"}', '{"half":"\\ud800\\n"}'),
        ("[" * 600 + "]" * 600, "[" * 600 + "]" * 600),
    ],
    ids=["numbers", "script", "backslash", "prose", "surrogate", "deep"],
)
def test_a_payload_is_laid_out_without_changing_what_it_says(text, shown):
    assert laid_out(text) == shown
