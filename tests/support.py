"""Builders for traces, and a pipeline on a real lake without Dagster's start-up time."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from tracelake.conversations.sessionize import sessionize
from tracelake.ingest.landing import land
from tracelake.lake import Lake
from tracelake.observe.observing import observe
from tracelake.run import Run
from tracelake.settings import Settings

START = datetime(2026, 6, 1, 12, tzinfo=UTC)
LATER = START + timedelta(days=60)

_DATA = Path(__file__).parents[2] / "shared" / "data"
_ids = count()


def public_data(name):
    """A file or folder of the public data sets. Skips the test where they are missing."""
    if not _DATA.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return _DATA / name


def trace(kind, session="c1", at=0, **fields):
    """A native trace, `at` seconds after START. None gives it no time."""
    time = {} if at is None else {"timestamp": (START + timedelta(seconds=at)).isoformat()}
    return {"traceId": f"t{next(_ids)}", "sessionId": session, "type": kind, **time, **fields}


def user(text, session="c1", at=0, **fields):
    return trace("user_message", session, at, response={"text": text}, **fields)


def agent(text, session="c1", at=0, **fields):
    return trace("agent_response", session, at, response={"text": text}, **fields)


def error(text, session="c1", at=0, **fields):
    return trace("error", session, at, response={"text": text}, **fields)


def tool(name, arguments, result, success=True, session="c1", at=0, **fields):
    call = {"name": name, "arguments": arguments, "result": result, "success": success}
    return trace("tool_call", session, at, tool=call, **fields)


class Pipeline:
    def __init__(self, folder, **settings):
        self.inbox = Path(folder) / "inbox"
        self.inbox.mkdir(parents=True, exist_ok=True)
        self.lake = Path(folder) / "lake"
        self.settings = {"lake": str(self.lake), "inbox": str(self.inbox), **settings}

    def drop(self, traces, name=None):
        """Writes traces, or ready bytes, as a file in the inbox."""
        path = self.inbox / (name or f"{next(_ids):06}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        content = (
            traces if isinstance(traces, bytes) else "".join(json.dumps(t) + "\n" for t in traces).encode()
        )
        path.write_bytes(content)
        return path

    def context(self, now=LATER):
        return Run(Lake(self.settings["lake"], create=True), Settings(**self.settings), now)

    def do(self, *stages, now=LATER):
        """Runs stages as one job, and returns the last one's report."""
        run = self.context(now)
        reports = [stage(run) for stage in stages]
        run.lake.publish()
        return reports[-1]

    def land(self, now=LATER):
        return self.do(land, now=now)

    def observe(self, now=LATER):
        return self.do(land, sessionize, observe, now=now)

    def results(self):
        """What must not depend on how the traces arrived: all but which file brought each span."""
        keys = {
            "spans": "span_id",
            "conversations": "conversation_key",
            "segments": "segment_id",
            "observations": "observation_id",
        }
        arrival = pl.selectors.matches("^source_(file|line|index)$")
        return {name: self.table(name).drop(arrival).sort(key).to_dicts() for name, key in keys.items()}

    def table(self, name):
        """As a user's notebook would read it."""
        return pl.read_delta(f"{self.settings['lake']}/{name}")
