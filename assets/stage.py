"""Makes a Dagster asset of a pipeline stage: one op for each shard, then one that reports."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any

import dagster as dg

from tracelake.assets.workspace import Workspace, heartbeat
from tracelake.lake import Table, Window
from tracelake.lake.jobs import record_job
from tracelake.lake.journal import DataFile
from tracelake.run import Run, Shard
from tracelake.settings import DagsterSettings
from tracelake.times import parse_period

Report = dict[str, Any]

TICK = "tick"
PERIOD_TAG = "tracelake/period"
"""`start/end` of a backfill from the CLI, which is not held to the partitions that the UI shows."""


@dataclass(frozen=True)
class Stage:
    name: str
    description: str
    after: str
    """The asset that it reads."""
    assets: Mapping[str, Table | None]
    work: Callable[[Run], Any]
    """Does what is due, and returns a dataclass of counts and remarks."""
    backfill: Callable[[Run, Window], object] | None = None
    """Queues what some days lack. A stage that has this is partitioned by day."""
    sharded: bool = True
    display: Callable[[Run], Mapping[str, Any]] | None = None
    """More to show in the UI."""


def days(settings: DagsterSettings) -> dg.DailyPartitionsDefinition:
    return dg.DailyPartitionsDefinition(settings.first_day.isoformat(), end_offset=1)


def build_asset(stage: Stage, later: Sequence[Stage], settings: DagsterSettings) -> dg.AssetsDefinition:
    shards = settings.shards if stage.sharded else 1
    workers = [_work_op(stage, Shard(index, shards)) for index in range(shards)]
    finish = _finish_op(stage, later)

    @dg.graph(
        name=stage.name, description=stage.description, out={name: dg.GraphOut() for name in stage.assets}
    )
    def graph(upstream):  # type: ignore[no-untyped-def]
        outputs = finish([worker(upstream) for worker in workers])
        return dict(zip(stage.assets, outputs if len(stage.assets) > 1 else [outputs], strict=True))

    tables = {name: table for name, table in stage.assets.items() if table}
    return dg.AssetsDefinition.from_graph(
        graph,
        keys_by_input_name={"upstream": dg.AssetKey(stage.after)},
        keys_by_output_name={name: dg.AssetKey(name) for name in stage.assets},
        group_name="tracelake",
        can_subset=True,
        partitions_def=days(settings) if stage.backfill else None,
        backfill_policy=dg.BackfillPolicy.single_run() if stage.backfill else None,
        descriptions_by_output_name={
            name: f"{table.grain}\n\n{stage.description}" if table else stage.description
            for name, table in stage.assets.items()
        },
        metadata_by_output_name={
            name: {"dagster/column_schema": _schema(table)} for name, table in tables.items()
        },
    )


def _work_op(stage: Stage, shard: Shard) -> dg.OpDefinition:
    @dg.op(name=f"{stage.name}_{shard.index}", ins={"upstream": dg.In(dg.Nothing)})
    def work(context: dg.OpExecutionContext, workspace: Workspace) -> Report:
        scheduled = "dagster/schedule_name" in context.run.tags
        run = replace(workspace.open(), shard=shard, trigger="schedule" if scheduled else "manual")
        before = _daily_files(run, stage, context)
        try:
            with heartbeat(context):
                if stage.backfill and not _is_tick(context):
                    stage.backfill(run, _period(context))
                report = asdict(stage.work(run))
        except Exception as error:
            with suppress(Exception):  # The lake itself may be what has failed.
                record_job(run.lake, context.job_name, run.now, failure=error)
            raise
        _report_days(context, before, _daily_files(run, stage, context))
        return report

    return work


def _is_tick(context: dg.OpExecutionContext) -> bool:
    return context.job_name == TICK and "dagster/backfill" not in context.run.tags


def _period(context: dg.OpExecutionContext) -> Window:
    if period := context.run.tags.get(PERIOD_TAG):
        return Window(*parse_period(*period.split("/")))
    return Window(context.partition_time_window.start, context.partition_time_window.end)


def _finish_op(stage: Stage, later: Sequence[Stage]) -> dg.OpDefinition:
    outputs = {name: dg.Out(dg.Nothing, is_required=False) for name in stage.assets}

    @dg.op(name=f"{stage.name}_report", out=outputs)
    def finish(context: dg.OpExecutionContext, workspace: Workspace, reports: list[Report]) -> Iterator[Any]:
        run = workspace.open()
        # Any selection of assets can be a job, and whichever stage comes last in it publishes.
        if not any(context.job_def.has_node_named(other.name) for other in later):
            run.lake.publish()
            record_job(run.lake, context.job_name, run.now)
        report = merge_reports(reports)
        shown = {name: value for name, value in report.items() if value or value == 0}
        if stage.display and not context.instance.is_ephemeral:
            shown |= stage.display(run)
        for name in context.selected_output_names:
            table = stage.assets[name]
            count = {"dagster/row_count": run.lake.current(table).count(table)} if table else {}
            yield dg.Output(None, name, metadata=shown | count)

    return finish


def merge_reports(reports: Sequence[Report]) -> Report:
    """Counts add up, and lists and mappings join."""
    merged = dict(reports[0])
    for report in reports[1:]:
        for name, value in report.items():
            merged[name] = merged[name] | value if isinstance(value, dict) else merged[name] + value
    return merged


def _daily_files(run: Run, stage: Stage, context: dg.OpExecutionContext) -> dict[str, set[DataFile]]:
    if not stage.backfill or not _is_tick(context) or context.instance.is_ephemeral:
        return {}
    tables = {name: table for name, table in stage.assets.items() if table and table.daily}
    return {name: set(run.lake.current(table).files(table)) for name, table in tables.items()}


def _report_days(
    context: dg.OpExecutionContext, before: Mapping[str, set[DataFile]], after: Mapping[str, set[DataFile]]
) -> None:
    """A tick runs as today's partition but fills any day, so it marks the others that it wrote to."""
    for name, files in after.items():
        rows: Counter[str] = Counter()
        for file in files:
            rows[file.day] += file.rows
        for day in sorted({file.day for file in files - before[name]} - {context.partition_key}):
            metadata = {"dagster/partition_row_count": rows[day]}
            context.log_event(dg.AssetMaterialization(name, partition=day, metadata=metadata))


def _schema(table: Table) -> dg.TableSchema:
    return dg.TableSchema(
        [dg.TableColumn(name, str(dtype), doc) for name, (dtype, doc) in table.columns.items()]
    )


def key_check(table: Table) -> dg.AssetChecksDefinition:
    """Looks at the newest hours only, so that its cost does not grow with the lake."""

    @dg.asset_check(
        asset=table.name, name="key_is_unique", description=f"No two rows share {', '.join(table.key)}."
    )
    def check(workspace: Workspace) -> dg.AssetCheckResult:
        lake = workspace.open().lake.current(table)
        newest = max((file.latest for file in lake.files(table) if file.latest), default=None)
        window = Window(newest - timedelta(hours=6)) if newest else Window()
        repeated = int(lake.scan(table, window).select(table.key).collect().is_duplicated().sum())
        return dg.AssetCheckResult(passed=not repeated, metadata={"repeated_rows": repeated})

    return check


def problem_check(asset: str, name: str, find: Callable[[Run], Sequence[str]]) -> dg.AssetChecksDefinition:
    """A check that fails with whatever problems `find` describes."""

    @dg.asset_check(asset=asset, name=name, description=find.__doc__)
    def check(workspace: Workspace) -> dg.AssetCheckResult:
        problems = find(workspace.open())
        return dg.AssetCheckResult(passed=not problems, description=" ".join(problems) or None)

    return check
