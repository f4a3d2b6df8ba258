"""When each job last ran. Kept beside the tables, so that an idle job commits nothing to them."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from tracelake.errors import TracelakeError, describe_failure, is_storage_failure
from tracelake.lake.lake import Lake


@dataclass(frozen=True)
class JobRecord:
    succeeded_at: datetime | None = None
    failed_at: datetime | None = None
    """Set only while the latest run is a failed one."""
    failure: str | None = None


def read_job(lake: Lake, job: str) -> JobRecord:
    return msgspec.convert(lake.read_note(f"jobs/{job}") or {}, JobRecord)


def record_job(lake: Lake, job: str, now: datetime, failure: Exception | None = None) -> None:
    record = JobRecord(now)
    if failure:
        # Only our own messages and the system's are sure to hold no trace text.
        safe = isinstance(failure, TracelakeError) or is_storage_failure(failure)
        reason = describe_failure(failure) if safe else type(failure).__name__
        record = JobRecord(read_job(lake, job).succeeded_at, now, reason)
    lake.write_note(f"jobs/{job}", msgspec.to_builtins(record))
