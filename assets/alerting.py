from tracelake.alerts import raise_alerts
from tracelake.assets.stage import Stage, problem_check
from tracelake.lake.tables.alerts import ALERTS
from tracelake.query.status import open_alerts
from tracelake.run import Run

ALERT = Stage(
    "alert",
    "Tests the latest rates of errors, labels and unassigned observations against their baseline.",
    after="pattern_assignments",
    assets={"alerts": ALERTS},
    work=raise_alerts,
    sharded=False,
)


def _spikes(run: Run) -> list[str]:
    """No rate is far above its baseline."""
    return open_alerts(run.lake.current(ALERTS))


CHECKS = [problem_check("alerts", "no_spikes", _spikes)]
