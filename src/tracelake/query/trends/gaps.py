"""Why a lake, or one of its lenses, has no pattern."""

import polars as pl

from tracelake.lake import Snapshot
from tracelake.lake.tables.derived import OBSERVATIONS, SEGMENTS
from tracelake.lake.tables.patterns import CLUSTERING_RUNS, PATTERNS
from tracelake.query.scope import Scope

LENSES = ("user_intent", "task_resolution", "user_sentiment", "agent_struggle", "environment_issue")


def explain_gaps(snapshot: Snapshot, scope: Scope, lens: str | None) -> list[str]:
    segments = snapshot.scan(SEGMENTS).filter(scope.holds())
    waiting = segments.filter(pl.col("status") != "analysed").select(pl.col("conversation_key").n_unique())
    notes = []
    if count := waiting.collect().item():
        notes.append(f"Conversations not analysed in full yet: {count:,}. `tracelake status` says why.")
    covered = snapshot.scan(PATTERNS).filter(scope.holds()).select(pl.col("lens").unique()).collect()["lens"]
    bare = [name for name in ([lens] if lens else LENSES) if name not in covered]
    if not bare:
        return notes
    if segments.filter(pl.col("status") == "analysed").select("status").head(1).collect().is_empty():
        where = " in this project" if scope.limits else ""
        cause = "no conversation has been analysed" if count else "no conversation has landed"
        return [f"No patterns yet: {cause}{where}.", *notes]

    observed = snapshot.scan(OBSERVATIONS).filter(scope.holds(), pl.col("lens").is_in(bare))
    sizes = dict(observed.group_by("lens").len().collect().iter_rows())
    runs = snapshot.scan(CLUSTERING_RUNS).filter(scope.holds()).group_by("lens")
    outcomes = dict(runs.agg(pl.col("status").sort_by("ran_at").last()).collect().iter_rows())
    if empty := [name for name in bare if name not in sizes]:
        notes.append(f"No patterns in {', '.join(empty)}: nothing was observed there.")
    for name in (name for name in bare if name in sizes):
        size = f"{sizes[name]:,} observation{'s' * (sizes[name] > 1)}"
        if outcomes.get(name) == "failed":
            cause = "its last clustering failed. `tracelake status` says why"
        elif name in outcomes:
            cause = f"too few of its {size} are alike"
        else:
            cause = f"its {size} await `tracelake recluster`, or are too few for it"
        notes.append(f"No patterns in {name} yet: {cause}.")
    return notes
