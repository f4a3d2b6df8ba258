"""Whether the flow of files into the inbox looks broken."""

from datetime import datetime, timedelta

import polars as pl

from tracelake.lake import Snapshot, Window
from tracelake.lake.tables.inbox import FILES
from tracelake.settings import FeedSettings

_RECENT = timedelta(days=1)
_HABIT = timedelta(days=28)
_LANDINGS_THAT_MAKE_A_HABIT = 6
_SHORTEST_UNUSUAL_SILENCE = timedelta(hours=2)
_FEWEST_BAD_FILES = 3


def reject_problems(lake: Snapshot, settings: FeedSettings, now: datetime) -> list[str]:
    files = lake.scan(FILES, Window(now - _RECENT)).with_columns(
        accepted=pl.col("landed") + pl.col("duplicates") + pl.col("erased")
    )
    rejected, accepted, bad_files, all_files = (
        files.select(
            pl.sum("rejected"),
            pl.sum("accepted"),
            bad=((pl.col("accepted") == 0) & (pl.col("rejected") > 0)).sum(),
            all=pl.len(),
        )
        .collect()
        .row(0)
    )
    advice = "in the last day were set aside. `tracelake rejects list` says why."
    if rejected > settings.max_reject_share * (rejected + accepted):
        return [f"{rejected:,} of {rejected + accepted:,} records {advice}"]
    # A whole file is one reject, however many records it was meant to hold.
    if bad_files >= _FEWEST_BAD_FILES and bad_files > settings.max_reject_share * all_files:
        return [f"{bad_files:,} of {all_files:,} files {advice}"]
    return []


def silence_problems(lake: Snapshot, settings: FeedSettings, now: datetime) -> list[str]:
    landings = lake.scan(FILES).filter(pl.col("landed") > 0).select(pl.col("landed_at").unique().sort())
    times = landings.filter(pl.col("landed_at") > pl.max("landed_at") - _HABIT).collect()["landed_at"]
    if settings.max_silence_hours and times.len():
        allowed = timedelta(hours=settings.max_silence_hours)
    elif times.len() >= _LANDINGS_THAT_MAKE_A_HABIT:
        allowed = max(3 * times.diff().sort()[-1], _SHORTEST_UNUSUAL_SILENCE)
    else:
        return []
    silence, hour = now - times[-1], timedelta(hours=1)
    if silence <= allowed:
        return []
    return [f"No new traces for {silence / hour:,.1f} hours; silence past {allowed / hour:,.1f} is unusual."]
