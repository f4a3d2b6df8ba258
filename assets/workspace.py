"""The one resource that every stage needs: where the lake and inbox are, and what time it is."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

import dagster as dg

from tracelake.lake import Lake
from tracelake.run import Progress, Run, no_progress
from tracelake.settings import Settings, load_settings
from tracelake.times import read_clock

HEARTBEAT_TAG = "tracelake/heartbeat"
HEARTBEAT_SECONDS = 10


class Workspace(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Whatever is left unset comes from TRACELAKE_* variables and tracelake.toml."""

    lake: str | None = None
    inbox: str | None = None
    now: str | None = None

    def settings(self) -> Settings:
        return load_settings(lake=self.lake, inbox=self.inbox)

    def progress(self) -> Progress:
        return no_progress

    def say(self, message: str) -> None:
        dg.get_dagster_logger().info(message)

    def open(self) -> Run:
        settings = self.settings()
        lake = Lake(settings.lake, create=True)
        return Run(lake, settings, read_clock(self.now), progress=self.progress(), say=self.say)


@contextmanager
def heartbeat(context: dg.OpExecutionContext) -> Iterator[None]:
    """Shows the schedule that this run is alive. Dagster lists a killed one as running for ever."""
    done = Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            context.instance.add_run_tags(context.run.run_id, {HEARTBEAT_TAG: str(time.time())})

    if not context.instance.is_ephemeral:
        Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
