"""The asset graph and its jobs. The CLI and the schedules run the same ones."""

import dagster as dg

from tracelake.assets import alerting, landing, observing, patterns, sessionizing, upkeep
from tracelake.assets.stage import TICK, Stage, build_asset
from tracelake.assets.workspace import Workspace
from tracelake.dagster_project.execution import choose_execution
from tracelake.dagster_project.repairs import reobserve, retry_rejects
from tracelake.dagster_project.schedules import build_schedules, prune_history

TICK_STAGES = (
    landing.LAND,
    sessionizing.SESSIONIZE,
    observing.OBSERVE,
    observing.JUDGE,
    patterns.ASSIGN,
    alerting.ALERT,
)
NIGHTLY_STAGES = (patterns.RECLUSTER, upkeep.UPKEEP)
STAGES = TICK_STAGES + NIGHTLY_STAGES


def build_definitions(workspace: Workspace) -> dg.Definitions:
    settings = workspace.settings().dagster
    executor, io_manager = choose_execution(workspace.settings())
    tick = _job(TICK, "Lands new files, observes what is complete and assigns it to patterns.", *TICK_STAGES)
    nightly = _job("recluster", "Clusters each scope afresh, then tidies the lake.", *NIGHTLY_STAGES)
    return dg.Definitions(
        assets=[
            landing.INBOX,
            *(build_asset(stage, STAGES[i + 1 :], settings) for i, stage in enumerate(STAGES)),
        ],
        asset_checks=[
            *landing.CHECKS,
            *sessionizing.CHECKS,
            *observing.CHECKS,
            *patterns.CHECKS,
            *alerting.CHECKS,
        ],
        jobs=[
            tick,
            nightly,
            _job("land", "Lands new files, and no more.", landing.LAND),
            _job("backfill", "Fills in what some days lack.", *(stage for stage in STAGES if stage.backfill)),
            reobserve,
            retry_rejects,
            prune_history,
        ],
        schedules=build_schedules(settings),
        resources={"workspace": workspace, "io_manager": io_manager},
        executor=executor,
    )


def _job(name: str, description: str, *stages: Stage):  # type: ignore[no-untyped-def]
    selection = [asset for stage in stages for asset in stage.assets]
    return dg.define_asset_job(name, dg.AssetSelection.assets(*selection), description=description)
