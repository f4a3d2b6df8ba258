import os
import time
from datetime import UTC, datetime

import dagster as dg
import httpx
import pytest
from deltalake import DeltaTable

from tests.pipeline.commands import BIN
from tests.servers import free_ports, running, wait_for
from tests.support import agent, user
from tracelake.assets.workspace import Workspace
from tracelake.dagster_project import schedules
from tracelake.dagster_project.pipeline import build_definitions
from tracelake.lake import Lake
from tracelake.lake.tables.derived import OBSERVATIONS

CHAT = [user("Please cancel my order."), agent("Which order is it?", at=5)]


@pytest.fixture
def definitions(pipeline):
    return build_definitions(Workspace(**pipeline.settings))


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


def test_the_definitions_load_and_every_asset_is_described(definitions):
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.path[0]: spec for spec in definitions.resolve_all_asset_specs()}
    assert all(spec.description for spec in specs.values())
    assert all(specs[name].partitions_def for name in ("segments", "observations", "pattern_assignments"))
    assert "lens" in [
        column.name for column in specs["observations"].metadata["dagster/column_schema"].columns
    ]


def test_a_tick_marks_the_days_that_it_filled_and_a_backfill_refills_one(pipeline, definitions, instance):
    pipeline.drop(CHAT)
    tick = definitions.resolve_job_def("tick").execute_in_process(
        partition_key="2026-12-01", instance=instance
    )
    assert all(check.passed for check in tick.get_asset_check_evaluations())
    assert instance.get_materialized_partitions(dg.AssetKey("observations")) == {"2026-06-01", "2026-12-01"}
    spans = instance.get_latest_materialization_event(dg.AssetKey("spans")).asset_materialization
    assert spans.metadata["dagster/row_count"].value == 2

    whole = pipeline.results()
    DeltaTable(pipeline.lake / "observations").delete()
    assert Lake(pipeline.lake).published(Lake(pipeline.lake).publish().number).count(OBSERVATIONS) == 0
    backfill = definitions.resolve_job_def("backfill")
    backfill.execute_in_process(partition_key="2026-06-01", asset_selection=[dg.AssetKey("observations")])
    assert pipeline.results() == whole
    assert Lake(pipeline.lake).published().count(OBSERVATIONS) == len(whole["observations"]) > 0


def test_ticks_do_not_pile_up_and_a_killed_one_holds_nothing_up(definitions, instance, monkeypatch):
    def request():
        now = datetime(2026, 6, 1, 12, tzinfo=UTC)
        return schedules.request_tick(dg.build_schedule_context(instance, scheduled_execution_time=now))

    assert request().partition_key == "2026-06-01"
    run = instance.create_run_for_job(
        definitions.resolve_job_def("tick"),
        status=dg.DagsterRunStatus.STARTED,
        tags={"dagster/partition": "2026-06-01"},
    )
    assert isinstance(request(), dg.SkipReason)
    later = time.time() + 600
    monkeypatch.setattr(schedules, "time", lambda: later)
    assert isinstance(request(), dg.RunRequest)
    assert instance.get_run_by_id(run.run_id).is_failure


def test_old_runs_are_pruned(pipeline, definitions, instance, monkeypatch):
    old = definitions.resolve_job_def("land").execute_in_process(instance=instance)
    prune = definitions.resolve_job_def("prune_history")
    prune.execute_in_process(instance=instance)
    assert instance.has_run(old.run_id)
    later = time.time() + 8 * 86_400
    monkeypatch.setattr(schedules, "time", lambda: later)
    newest = prune.execute_in_process(instance=instance)
    assert instance.get_run_ids() == [newest.run_id]
    assert not any(old.run_id in name for _, _, names in os.walk(instance.root_directory) for name in names)


def test_the_daemon_picks_up_a_dropped_file(pipeline, tmp_path):
    [port] = free_ports(1)

    def statuses():
        query = '{runsOrError(filter: {pipelineName: "tick"}) {... on Runs {results {status}}}}'
        answer = httpx.post(f"http://127.0.0.1:{port}/graphql", json={"query": query}, trust_env=False).json()
        return {run["status"] for run in answer["data"]["runsOrError"]["results"]}

    environment = os.environ | {"TRACELAKE_DAGSTER__TICK_CRON": "* * * * *"}
    command = [BIN / "tracelake", "dagster", "--port", str(port)]
    with running(command, tmp_path / "log", cwd=tmp_path, env=environment):
        pipeline.drop(CHAT)
        assert wait_for(lambda: statuses() & {"SUCCESS", "FAILURE"}, "a scheduled tick", 300) == {"SUCCESS"}
    assert Lake(pipeline.lake).published().count(OBSERVATIONS) > 0
    assert "enabled: false" in (tmp_path / ".tracelake/dagster/dagster.yaml").read_text()
