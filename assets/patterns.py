from typing import Any

import dagster as dg

from tracelake.assets.stage import Stage, key_check, problem_check
from tracelake.lake.tables.patterns import CLUSTERING_RUNS, PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.patterns.assign import assign, queue_unassigned
from tracelake.patterns.maps import map_markdown
from tracelake.patterns.recluster import recluster
from tracelake.query.status import failed_scope_problems
from tracelake.run import Run


def _map(run: Run) -> dict[str, Any]:
    return {"map": dg.MetadataValue.md(map_markdown(run.lake))}


def _failed_scopes(run: Run) -> list[str]:
    """The latest clustering of every scope succeeded."""
    return failed_scope_problems(run.lake.current(CLUSTERING_RUNS))


ASSIGN = Stage(
    "assign",
    "Embeds new observations and sorts them into the patterns that exist.",
    after="verdicts",
    assets={"pattern_assignments": PATTERN_ASSIGNMENTS},
    work=assign,
    backfill=queue_unassigned,
)

RECLUSTER = Stage(
    "cluster",
    "Clusters each scope's trailing window. A cluster close to an earlier one keeps its id and name.",
    after="pattern_assignments",
    assets={"patterns": PATTERNS, "clustering_runs": CLUSTERING_RUNS},
    work=lambda run: recluster(run, run.trigger),
    display=_map,
)

CHECKS = [
    key_check(PATTERN_ASSIGNMENTS),
    key_check(PATTERNS),
    problem_check("clustering_runs", "none_failed", _failed_scopes),
]
