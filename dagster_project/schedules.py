"""When jobs run, and how long Dagster remembers them."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from time import time
from typing import Any

import dagster as dg

from tracelake.assets.stage import TICK
from tracelake.assets.workspace import HEARTBEAT_SECONDS, HEARTBEAT_TAG, Workspace
from tracelake.settings import DagsterSettings

_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_UNFINISHED = [status for status in dg.DagsterRunStatus if status not in _FINISHED]
_DEAD_AFTER_SECONDS = 9 * HEARTBEAT_SECONDS


def build_schedules(settings: DagsterSettings) -> list[dg.ScheduleDefinition]:
    def schedule(name: str, job: str, cron: str, **options: Any) -> dg.ScheduleDefinition:
        running = dg.DefaultScheduleStatus.RUNNING
        return dg.ScheduleDefinition(
            name,
            job_name=job,
            cron_schedule=cron,
            execution_timezone="UTC",
            default_status=running,
            **options,
        )

    return [
        schedule("every_ten_minutes", TICK, settings.tick_cron, execution_fn=request_tick),
        schedule("nightly", "recluster", settings.nightly_cron),
        schedule("nightly_history", "prune_history", settings.nightly_cron),
    ]


def request_tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """A tick drains all that is waiting, so one that is skipped or missed loses nothing."""
    alive = False
    for record in context.instance.get_run_records(dg.RunsFilter(job_name=TICK, statuses=_UNFINISHED)):
        if time() - _last_sign_of_life(context.instance, record) < _DEAD_AFTER_SECONDS:
            alive = True
        else:
            context.instance.report_run_failed(
                record.dagster_run, "No heartbeat: the run's process was killed."
            )
    if alive:
        return dg.SkipReason("The last tick is still running.")
    return dg.RunRequest(partition_key=f"{context.scheduled_execution_time:%Y-%m-%d}")


def _last_sign_of_life(instance: dg.DagsterInstance, record: dg.RunRecord) -> float:
    run = record.dagster_run
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    beat = float(run.tags.get(HEARTBEAT_TAG, 0))
    return max(beat, record.create_timestamp.timestamp(), *(event.timestamp for event in events))


@dg.op
def delete_old_runs(context: dg.OpExecutionContext, workspace: Workspace) -> None:
    instance = context.instance
    cutoff = datetime.fromtimestamp(time(), UTC) - timedelta(days=workspace.settings().dagster.keep_runs_days)
    old = set(instance.get_run_ids(dg.RunsFilter(updated_before=cutoff))) - {context.run.run_id}
    for run_id in old:
        instance.delete_run(run_id)
        # Dagster leaves behind the run's captured output and, on SQLite, its emptied event database.
        shutil.rmtree(Path(instance.storage_directory(), run_id), ignore_errors=True)
        for leftover in Path(instance.root_directory, "history", "runs").glob(f"{run_id}.db*"):
            leftover.unlink()
    context.log.info(f"Deleted {len(old)} runs.")


@dg.job(description="Deletes Dagster's record of old runs.")
def prune_history() -> None:
    delete_old_runs()
