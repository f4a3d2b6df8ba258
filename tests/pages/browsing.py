"""A served lake, and ways to walk through its pages."""

import html
import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from tests.servers import program
from tests.web.serving import MAIN, app_for, client_for, serving

_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")
_SHAPING = ("view", "by")


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=program("chromium"), args=[*_QUIET, "--no-first-run"])


@contextmanager
def site_for(pipeline):
    with serving(app_for(pipeline)) as url, client_for(url) as client:
        yield Site(url, client)


class Site:
    def __init__(self, url, client):
        self.url, self.client = url, client

    def open(self, page, path="/"):
        """In the browser, by the link that `tracelake serve` prints."""
        page.goto(f"{self.url}/?token={MAIN}")
        if path != "/":
            page.goto(self.url + path)

    def get(self, path, token=MAIN):
        headers = {"Accept": "text/html"} | ({"Authorization": f"Bearer {token}"} if token else {})
        return self.client.get(path, headers=headers)

    def links(self, path, prefix):
        return [link for link in links_in(self.get(path).text) if link.startswith(prefix)]

    def crawl(self, token=MAIN):
        """Follows links from the overview, until each page has been asked for with each of its parameters."""
        waiting, seen, answers = ["/"], {"", "/"}, {}
        while waiting:
            path = waiting.pop(0)
            answers[path] = self.get(path, token)
            for link in links_in(answers[path].text):
                if not (features := _features(link)) <= seen:
                    seen |= features
                    waiting.append(link)
        return answers


def links_in(page):
    return [html.unescape(link) for link in re.findall(r'<a [^>]*?href="(/[^"]*)"', page)]


def _features(link):
    parts = urlsplit(link)
    kind = re.sub(r"(?<=^/patterns/).*", "id", parts.path)
    return {kind, *((kind, name, name in _SHAPING and value) for name, value in parse_qsl(parts.query))}
