"""Runs the pipeline's Dagster jobs in this process, with progress in the terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

from tracelake.assets.stage import Report, merge_reports
from tracelake.assets.workspace import Workspace
from tracelake.cli.options import printable
from tracelake.dagster_project.pipeline import STAGES, build_definitions
from tracelake.run import Advance, Progress

_console = Console(stderr=True)


@contextmanager
def _progress_bar(description: str, total: int) -> Iterator[Advance]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Bars(
        *columns, console=_console, transient=True, disable=not (total and _console.is_terminal)
    ) as bars:
        task = bars.add_task(printable(description), total=total)
        yield lambda done: bars.advance(task, done)


class TerminalWorkspace(Workspace):
    def progress(self) -> Progress:
        return _progress_bar

    def say(self, message: str) -> None:
        _console.out(printable(message), highlight=False)


def execute(
    workspace: Workspace, job_name: str, ops: dict[str, Any] | None = None, tags: dict[str, str] | None = None
) -> dg.ExecuteInProcessResult:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    job = build_definitions(workspace).resolve_job_def(job_name)
    return job.execute_in_process(
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}, "ops": ops or {}},
        tags=tags,
        partition_key=f"{datetime.now(UTC):%Y-%m-%d}" if job.partitions_def else None,
    )


def run_stages(
    workspace: Workspace, job_name: str, tags: dict[str, str] | None
) -> tuple[dict[str, Report], list[str]]:
    """Each stage's report by name, and what the failed checks say."""
    result = execute(workspace, job_name, tags=tags)
    shards = workspace.settings().dagster.shards
    reports = {
        stage.name: merge_reports(
            [
                result.output_for_node(f"{stage.name}.{stage.name}_{i}")
                for i in range(shards if stage.sharded else 1)
            ]
        )
        for stage in STAGES
        if result.job_def.has_node_named(stage.name)
    }
    failed = (check for check in result.get_asset_check_evaluations() if not check.passed)
    return reports, [
        check.description or f"{check.asset_key.path[0]} fails {check.check_name}." for check in failed
    ]
