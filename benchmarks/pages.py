"""How long each page takes: python -m benchmarks.pages --lake FOLDER

Each page's first view is the first request to a new `tracelake serve`, so nothing is cached in the process.
`python -m benchmarks.lakes FOLDER --spans 1050000` makes a lake of about 100,000 conversations.
"""

import argparse
import html
import os
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.processes import TRACELAKE, print_table
from benchmarks.trends_traffic import tick
from tests.pages.browsing import launch_chromium
from tests.servers import free_ports, running, wait_for
from tracelake.lake import Lake
from tracelake.lake.tables.derived import CONVERSATIONS

_TOKEN = "benchmark"
_START = datetime(2026, 6, 1, tzinfo=UTC)


def long_conversation(session: str, turns: int) -> list[dict[str, Any]]:
    """An agent that works through files. One call, seven tenths of the way through, times out."""
    traces = []
    for number in range(turns):
        failed = number == turns * 7 // 10 | 1
        result = "Error: request timed out" if failed else f"def step_{number}(): ...\n" * 40
        call = {"name": "read_file", "arguments": {"path": f"{number}.py"}, "result": result}
        if number % 2:
            turn = {"type": "tool_call", "tool": call | {"success": not failed}}
        elif number % 100:
            turn = {"type": "agent_response", "response": {"text": f"Module {number} is in order. " * 6}}
        else:
            turn = {"type": "user_message", "response": {"text": f"Review the modules from {number} on."}}
        timestamp = (_START + timedelta(seconds=number)).isoformat()
        traces.append({"traceId": f"t{number}", "sessionId": session, "timestamp": timestamp, **turn})
    return traces


@contextmanager
def served(lake: Path, scratch: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    [port] = free_ports(1)
    command = [TRACELAKE, "serve", "--lake", str(lake), "--port", str(port)]
    headers = {"Authorization": f"Bearer {_TOKEN}"}
    with (
        running(command, scratch / "serve.log", env=os.environ | {"TRACELAKE_TOKEN": _TOKEN}) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
        ) as client,
    ):
        wait_for(lambda: client.get("/health").is_success, "the server")
        yield client, psutil.Process(server.pid)


def time_page(lake: Path, path: str, scratch: Path) -> tuple[str, tuple[object, ...]]:
    """The page, and its figures."""
    seconds, cpu_seconds = [], []
    with served(lake, scratch) as (client, server):
        for _ in range(4):
            start, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
            page = client.get(path).raise_for_status().text
            seconds.append(time.perf_counter() - start)
            cpu_seconds.append(sum(server.cpu_times()[:2]) - cpu)
    return page, (seconds[0], cpu_seconds[0], statistics.median(seconds[1:]), len(page) // 1000)


def time_in_chromium(lake: Path, path: str, scratch: Path) -> float:
    with served(lake, scratch) as (client, _), sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        page.goto(f"{client.base_url}/conversations?token={_TOKEN}")
        start = time.perf_counter()
        page.goto(f"{client.base_url}{path}")
        page.locator(".turn").last.scroll_into_view_if_needed()
        return time.perf_counter() - start


def first_link(page: str, prefix: str) -> str:
    found = re.search(f'href="({prefix}[^"#]*)', page)
    if not found:
        raise SystemExit(f"There is no link to {prefix}. Has the lake been through `tracelake run`?")
    return html.unescape(found[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lake", type=Path, required=True)
    parser.add_argument("--turns", type=int, default=2000)
    options = parser.parse_args()
    rows: list[tuple[object, ...]] = []
    with TemporaryDirectory() as folder:
        scratch = Path(folder)

        def visit(name: str, path: str, lake: Path = options.lake) -> str:
            page, figures = time_page(lake, path, scratch)
            rows.append((name, *figures))
            return page

        visit("Overview", "/")
        patterns = visit("Patterns", "/patterns")
        visit("Pattern maps", "/patterns?view=map")
        pattern = visit("A pattern", first_link(patterns, "/patterns/"))
        visit("A replay", first_link(pattern, "/replay"))
        visit("Conversations", "/conversations")
        for by in ("recipe_git_commit_sha", "model", "runtime_group"):
            # With nothing to compare, the page would be quick and its time meaningless.
            if "clear change" in visit(f"Compare by `{by}`", f"/compare?by={by}"):
                break
            rows.pop()

        tick(scratch, long_conversation("long", options.turns), _START + timedelta(days=1)).lake.publish()
        long = f"/replay?conversation_id=long&turn={options.turns * 7 // 10}"
        visit(f"A {options.turns:,}-turn replay, in a lake of its own", long, scratch / "lake")
        in_chromium = time_in_chromium(scratch / "lake", long, scratch)

    print(f"{Lake(options.lake).published().count(CONVERSATIONS):,} conversations\n")
    print_table(("Page", "First view, s", "Its CPU, s", "Later views, s", "kB"), rows)
    print(f"\nChromium loads the long replay and scrolls to its end in {in_chromium:.2f} s.")


if __name__ == "__main__":
    main()
