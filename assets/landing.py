import dagster as dg

from tracelake.assets.stage import Stage, problem_check
from tracelake.ingest.landing import land
from tracelake.lake.tables.inbox import FILES, REJECTS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.query.feed import reject_problems, silence_problems
from tracelake.run import Run

INBOX = dg.AssetSpec(
    "inbox", description="Trace files in a folder or bucket. Only ever read.", group_name="tracelake"
)

LAND = Stage(
    "landing",
    "Reads new and changed inbox files. Each record lands once, is counted as a duplicate, or is set aside.",
    after="inbox",
    assets={table.name: table for table in (SPANS, FEEDBACK, JUDGEMENTS, FILES, REJECTS)},
    work=land,
)


def _many_rejects(run: Run) -> list[str]:
    """Few of the latest records and files were set aside."""
    return reject_problems(run.lake.current(FILES), run.settings.feed, run.now)


def _silence(run: Run) -> list[str]:
    """Files keep arriving about as often as they used to."""
    return silence_problems(run.lake.current(FILES), run.settings.feed, run.now)


CHECKS = [
    problem_check("rejects", "few_rejects", _many_rejects),
    problem_check("files", "feed_is_alive", _silence),
]
