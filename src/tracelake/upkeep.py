"""The nightly care that keeps a lake as quick after years as on its first day."""

from dataclasses import dataclass

from tracelake.conversations.sessionize import sessionize
from tracelake.erasure.retention import expire_old_data
from tracelake.lake.housekeeping import compact, expire_history
from tracelake.run import Run


@dataclass
class UpkeepReport:
    expired_spans: int
    compacted_files: int
    vacuumed_files: int


def keep_up(run: Run) -> UpkeepReport:
    if expired := expire_old_data(run):
        sessionize(run)
    return UpkeepReport(expired, compact(run.lake), expire_history(run.lake, run.settings.history_days))
