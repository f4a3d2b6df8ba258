"""Three weeks of a made-up shop's support traffic, with a bad deploy in the last four days."""

from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from random import Random

import msgspec

from tracelake.demo.conversation import Conversation, Demo, Trace
from tracelake.demo.wording import load_wording

__all__ = ["Demo", "make_traffic", "write_demo"]

_DAYS = 21
# The shop's day is counted back from the end of the traffic, not read off the clock, so that the demo
# tells the same story whenever it is run. This is how busy each hour is, the latest first.
_BUSYNESS = (7, 9, 11, 12, 13, 14, 14, 12, 8, 4, 2, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 5)
_DEPLOYED_HOURS_AGO = 3 * 24 + 7
# A sale triples one day's traffic and changes no rate: it must raise no alert.
_SALE_DAYS_AGO = 9


def write_demo(inbox: Path, now: datetime) -> Demo:
    """Writes one file a day. Every conversation has been quiet for long enough to be observed at `now`."""
    demo, traces = make_traffic(now)
    inbox.mkdir(parents=True, exist_ok=True)
    for day, of_day in groupby(traces, key=lambda trace: trace["timestamp"][:10]):
        (inbox / f"{day}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(of_day))
    return demo


def make_traffic(now: datetime, seed: int = 0, conversations: int = 2_600) -> tuple[Demo, list[Trace]]:
    """Native traces in time order."""
    ends_at = now.astimezone(UTC).replace(second=0, microsecond=0) - timedelta(minutes=30)
    last_start = ends_at - timedelta(minutes=10)
    demo = Demo(
        project="outdoor-shop",
        good_commit="4f2a9c1",
        bad_commit="b7e03d8",
        deployed_at=last_start - timedelta(hours=_DEPLOYED_HOURS_AGO),
        ends_at=ends_at,
    )
    random, wording = Random(seed), load_wording()
    hours = range(_DAYS * 24)
    traces: list[Trace] = []
    for hours_ago in random.choices(hours, [_busyness(hour) for hour in hours], k=conversations):
        start = last_start - timedelta(hours=hours_ago + random.random())
        traces += Conversation(demo, wording, random, start).play()
    return demo, sorted(traces, key=lambda trace: trace["timestamp"])


def _busyness(hours_ago: int) -> float:
    days_ago, hour = divmod(hours_ago, 24)
    growth = 2 - days_ago / _DAYS
    return _BUSYNESS[hour] * growth * (3 if days_ago == _SALE_DAYS_AGO else 1)
