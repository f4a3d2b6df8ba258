"""Jobs that run only when asked. The next tick does the work that they queue."""

from dataclasses import asdict
from typing import Any

import dagster as dg
from pydantic import Field

from tracelake.assets.workspace import Workspace
from tracelake.ingest import retry
from tracelake.lake import Window
from tracelake.observe.requeue import queue_for_reobserving
from tracelake.times import parse_period


class Period(dg.Config):
    start: str = Field(description="The first day or moment, such as 2026-06-01.")
    end: str = Field(description="The first day or moment to leave alone.")


@dg.op
def queue_segments(context: dg.OpExecutionContext, config: Period, workspace: Workspace) -> dict[str, Any]:
    run = workspace.open()
    report = {"queued": queue_for_reobserving(run, Window(*parse_period(config.start, config.end)))}
    context.add_output_metadata(report)
    return report


@dg.op
def land_rejects(context: dg.OpExecutionContext, workspace: Workspace) -> dict[str, Any]:
    run = workspace.open()
    report = asdict(retry.retry_rejects(run))
    run.lake.publish()
    context.add_output_metadata(report)
    return report


@dg.job(description="Has the next tick observe a period again, with the observer now in the settings.")
def reobserve() -> None:
    queue_segments()


@dg.job(description="Reads what was set aside again, with today's readers and settings.")
def retry_rejects() -> None:
    land_rejects()
