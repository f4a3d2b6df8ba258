"""The investigation as a person makes it."""

import json
import re

import polars as pl
import pytest
from playwright.sync_api import expect

from benchmarks.pages import long_conversation
from tests.pages.browsing import site_for
from tests.support import Pipeline, agent, error, tool, trace, user
from tracelake.lake.tables.patterns import PATTERNS
from tracelake.patterns.assign import assign
from tracelake.patterns.recluster import recluster


def test_two_clicks_lead_from_the_overview_to_the_turn_that_went_wrong(shop, page):
    shop.open(page)
    assert "token" not in page.url
    page.locator(".patterns a", has_text="get_order").filter(has_text="invalid").first.click()
    expect(page.locator(".headline")).to_contain_text(shop.demo.bad_commit)

    page.locator("#observations li > a").first.click()
    evidence = page.locator(".turn.evidence:has(#evidence)")
    expect(evidence).to_be_in_viewport()
    expect(evidence.locator("pre.bad")).to_contain_text("Invalid order_id")
    expect(evidence.locator("pre.bad")).to_be_visible()
    background = "turn => getComputedStyle(turn).backgroundColor"
    assert evidence.evaluate(background) != page.locator(".turn:not(.evidence)").first.evaluate(background)


def press_enter_on(page, selector):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
            return page.keyboard.press("Enter")
    pytest.fail(f"the Tab key never reaches {selector}")


def test_the_keyboard_alone_filters_and_reaches_the_evidence(shop, page):
    shop.open(page)
    press_enter_on(page, ".menu summary")
    press_enter_on(page, ".menu a[href*=shop-support]")
    page.wait_for_url(re.compile("runtime_group=shop-support"))
    press_enter_on(page, ".patterns a")
    page.wait_for_url(re.compile("/patterns/.*runtime_group=shop-support"))
    press_enter_on(page, "#observations li > a")
    page.wait_for_url(re.compile("/replay"))
    expect(page.locator("#evidence")).to_be_focused()
    press_enter_on(page, ".evidence details[open] summary")
    expect(page.locator(".evidence details[open]")).to_have_count(0)


def test_every_page_fits_a_phone_and_follows_the_dark_setting(shop, page):
    [pattern, *_] = shop.links("/", "/patterns/")
    [replay, *_] = shop.links(pattern, "/replay")
    page.set_viewport_size({"width": 360, "height": 700})
    shop.open(page)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    for path in ("/patterns", "/patterns?view=map", pattern, replay, "/conversations", "/compare", "/"):
        page.goto(shop.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.evaluate(background) != light


def markup(field):
    """Would break out of an attribute, a title or a code block, and add an element named after its field."""
    return f"\"'></title></pre><img src=x onerror=alert(1) data-field><script>alert(1)</script>{field}"


def marked_up_traces():
    for number in range(24):
        names = ("organization", "project", "runtime_group", "environment", "experiment")
        metadata = {name: markup(name) for name in names} | {markup("key"): markup("value")}
        metadata["recipe_git_commit_sha"] = markup(f"commit{number // 12}")
        session, at = markup(f"conversation{number}"), number * 3600
        common = {"session": session, "metadata": metadata, "userId": markup("user")}
        call = {"provider": "p", "model": markup("model"), "inputTokens": 5}
        yield user(f"Please cancel my order. {markup('request')}", at=at, **common)
        yield trace("llm_call", at=at + 1, llm=call, **common)
        yield tool(markup("tool"), {"id": markup("argument")}, markup("result"), False, at=at + 2, **common)
        yield error(markup("error"), at=at + 3, **common)
        context = {"documents": [{"content": markup("document")}]}
        yield agent(markup("reply"), at=at + 4, retrievedContext=context, **common)
        feedback = {"name": markup("feedback"), "comments": markup("comment")}
        yield trace("feedback", at=at + 5, feedback=feedback, **common)
        judgement = {"judgeId": markup("judge"), "result": "fail", "reasoning": markup("reasoning")}
        yield trace("judgement", at=at + 6, judgement=judgement, **common)


def test_markup_in_any_field_shows_as_text(pipeline, page):
    pipeline.drop(marked_up_traces())
    pipeline.observe()
    pipeline.do(recluster, assign)
    pipeline.do(lambda run: run.lake.transact(mark_up_patterns))
    with site_for(pipeline) as site:
        answers = site.crawl()
        for path, answer in answers.items():
            assert answer.status_code == 200, path
            assert "default-src 'none'" in answer.headers["content-security-policy"]
            assert not re.search("unsafe|script-src", answer.headers["content-security-policy"])
            assert not re.search("<script|<img src=x", answer.text), path

        [pattern, *_] = site.links("/patterns", "/patterns/")
        [replay, *_] = site.links(pattern, "/replay")
        search = site.client.build_request("GET", "/patterns", params={"q": markup("search")}).url.raw_path
        site.open(page)
        shown = ""
        for path in ("/", "/patterns?view=map", pattern, replay, "/compare", search.decode()):
            page.goto(site.url + path)
            expect(page.locator("script, [data-field]")).to_have_count(0)
            shown += page.locator("main").text_content()
        expect(page.get_by_label("Search names")).to_have_value(markup("search"))

    fields = (
        "organization project runtime_group environment experiment commit0 conversation user model request"
    )
    fields += " document tool result error reply feedback comment judge reasoning name description"
    assert [field for field in fields.split() if markup(field) not in shown] == []
    assert all(json.dumps(markup(field))[1:-1] in shown for field in ("argument", "key", "value"))


def mark_up_patterns(tx):
    old = tx.scan(PATTERNS).collect()
    tx.replace(
        PATTERNS, old, old.with_columns(**{name: pl.lit(markup(name)) for name in ("name", "description")})
    )


def test_a_2000_turn_replay_opens_at_its_evidence_and_pages_through_the_rest(pipeline, page):
    pipeline.drop(long_conversation("long", 2000))
    pipeline.observe()
    with site_for(pipeline) as site:
        site.open(page, "/replay?conversation_id=long")
        expect(page.locator(".turn")).to_have_count(250)
        page.locator(".observations li > a", has_text="timed out").first.click()
        expect(page.locator(".turn.evidence:has(#evidence)")).to_be_in_viewport()
        expect(page.locator(".pager").first).to_contain_text("Turns 1,251 to 1,500 of 2,000")
        page.get_by_role("link", name="Last").first.click()
        expect(page.locator("#turn-2000")).to_be_attached()


def test_an_empty_lake_says_what_to_do_on_every_page(tmp_path, page):
    with site_for(Pipeline(tmp_path)) as site:
        site.open(page)
        for name in ("Patterns", "Conversations", "Compare", "Overview"):
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.locator("h1")).to_have_text(name)
            expect(page.locator(".empty")).to_contain_text("tracelake run")
