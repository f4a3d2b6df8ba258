import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pages.browsing import launch_chromium, site_for
from tests.support import LATER, Pipeline
from tracelake.demo.traffic import make_traffic
from tracelake.patterns.assign import assign
from tracelake.patterns.recluster import recluster


# Playwright keeps an event loop running, which must be gone before other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, launch_chromium(playwright) as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """A test fails if the browser reports an error, or asks another host for anything."""
    problems = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or problems.append(r.url))
        yield page
    assert problems == []


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The demo's traffic through the real stages, months before today."""
    pipeline = Pipeline(tmp_path_factory.mktemp("pages"))
    demo, traces = make_traffic(LATER, conversations=400)
    pipeline.drop(traces)
    pipeline.observe()
    pipeline.do(recluster, assign)
    with site_for(pipeline) as site:
        site.demo, site.lake = demo, str(pipeline.lake)
        yield site
