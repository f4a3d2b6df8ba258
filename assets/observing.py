from tracelake.assets.stage import Stage, key_check, problem_check
from tracelake.lake.tables.derived import OBSERVATIONS, SEGMENTS
from tracelake.observe.judges import judge, queue_unjudged
from tracelake.observe.observing import observe
from tracelake.observe.requeue import queue_missing_observations
from tracelake.query.status import failed_segment_problems
from tracelake.run import Run

OBSERVE = Stage(
    "observe",
    "Notes what happened in each segment that has been quiet for 30 minutes, on five lenses.",
    after="segments",
    assets={"observations": OBSERVATIONS},
    work=observe,
    backfill=queue_missing_observations,
)

JUDGE = Stage(
    "judge",
    "Asks the judges in the settings about each analysed segment, and adds their verdicts to `judgements`.",
    after="observations",
    assets={"verdicts": None},
    work=judge,
    backfill=queue_unjudged,
)


def _failed_segments(run: Run) -> list[str]:
    """The observer has failed on no segment."""
    return failed_segment_problems(run.lake.current(SEGMENTS))


CHECKS = [key_check(OBSERVATIONS), problem_check("observations", "none_failed", _failed_segments)]
