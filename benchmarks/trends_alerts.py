"""How soon a bad deploy raises an alert, and how often quiet traffic does.

Each day goes through the real stages, and is reclustered at its end. In between, the alert rules are
applied at every 10-minute clock to what would have been known by then. `--real-ticks` instead runs
every stage at every clock, in the hours around the demo's deploy.
"""

import argparse
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.trends_traffic import DEMO_NOW, public_traffic, tick, time_of
from tracelake.alerts import raise_alerts
from tracelake.alerts.incidents import update_alerts
from tracelake.alerts.signals import HISTORY, TABLES_READ, Recent, read_recent
from tracelake.conversations.status import COMPLETES_AT
from tracelake.demo.conversation import Trace
from tracelake.demo.traffic import make_traffic
from tracelake.lake.tables.alerts import ALERTS
from tracelake.patterns.recluster import recluster

TICK, DAY = timedelta(minutes=10), timedelta(days=1)


def deliveries(traces: list[Trace], clocks: list[datetime]) -> Iterator[tuple[datetime, list[Trace]]]:
    ends = [bisect_right(traces, now, key=time_of) for now in clocks]
    for now, start, end in zip(clocks, [0, *ends], ends, strict=False):
        yield now, traces[start:end]


def known_at(recent: Recent, now: datetime) -> Recent:
    ended = recent.segments.filter(pl.col("last_activity_at") <= now, pl.col("started_at") >= now - HISTORY)
    return replace(
        recent, segments=ended.with_columns(observer=pl.when(COMPLETES_AT.le(now)).then("observer"))
    )


def replay(traces: list[Trace], folder: Path) -> tuple[pl.DataFrame, int]:
    """The alerts, and the number of clocks."""
    first = time_of(traces[0]).replace(minute=0, second=0, microsecond=0)
    days = (time_of(traces[-1]) - first) // DAY + 1
    alerts = ALERTS.frame()
    for night, delivered in deliveries(traces, [first + DAY * (day + 1) for day in range(days)]):
        run = tick(folder, delivered, night)
        recent = read_recent(run.lake.current(*TABLES_READ), night, HISTORY + DAY)
        for ticks_ago in reversed(range(DAY // TICK)):
            now = night - TICK * ticks_ago
            alerts = update_alerts(alerts, known_at(recent, now), now, run.settings.alerts)
        recluster(run)
    return alerts, days * (DAY // TICK)


def run_real_ticks(traces: list[Trace], deployed_at: datetime, folder: Path) -> tuple[pl.DataFrame, int]:
    clocks = [deployed_at + TICK * number for number in range(-12, 37)]
    for now, delivered in deliveries(traces, clocks):
        run = tick(folder, delivered, now)
        if now == clocks[0]:
            recluster(run)
        raise_alerts(run)
    return run.lake.current(ALERTS).scan(ALERTS).collect(), len(clocks)


def report(name: str, alerts: pl.DataFrame, clocks: int, deployed_at: datetime | None = None) -> None:
    after = (
        alerts.filter(pl.col("raised_at") > deployed_at).sort("raised_at") if deployed_at else alerts.clear()
    )
    false = alerts.join(after, "alert_id", how="anti")
    found = [
        f"{signal} after {(at - deployed_at) / timedelta(minutes=1):.0f} min"
        for signal, at in after["signal", "raised_at"].rows()
    ]
    print(
        f"| {name} | {clocks:,} | {false.height} {' '.join(false['description'])} | {', '.join(found)} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seeds", type=int, nargs="*", default=[0], help="Of the demo's traffic; 0 is the demo."
    )
    parser.add_argument("--conversations", type=int, default=2_600)
    parser.add_argument("--real-ticks", action="store_true")
    parser.add_argument("--data", type=Path, nargs="*", default=[], help="Folders of public data sets.")
    options = parser.parse_args()
    print("| Traffic | Clocks | False alerts | Alerts after the deploy |\n|---|---|---|---|")
    for seed in options.seeds:
        demo, traces = make_traffic(DEMO_NOW, seed, options.conversations)
        with TemporaryDirectory() as folder:
            if options.real_ticks:
                alerts, clocks = run_real_ticks(traces, demo.deployed_at, Path(folder))
            else:
                alerts, clocks = replay(traces, Path(folder))
        report(f"Demo, seed {seed}", alerts, clocks, demo.deployed_at)
    for data in options.data:
        with TemporaryDirectory() as folder:
            report(data.name, *replay(public_traffic(data), Path(folder)))


if __name__ == "__main__":
    main()
