"""A person's corrections to patterns. Later clustering runs respect them."""

from collections.abc import Callable
from datetime import datetime

import polars as pl

from tracelake.errors import TracelakeError
from tracelake.lake import Lake, Transaction
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.patterns.identity import Pattern, record_change
from tracelake.patterns.membership import place
from tracelake.patterns.scopes import SCOPE_COLUMNS, Scope

_MAX_NAME_LENGTH = 200


def rename(lake: Lake, pattern_id: str, name: str, now: datetime) -> None:
    name = " ".join(name.split())
    if not name or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise TracelakeError(f"A pattern's name is 1 to {_MAX_NAME_LENGTH} printable characters.")

    def work(tx: Transaction) -> None:
        pattern = _find(tx, pattern_id)
        others = tx.scan(PATTERNS).filter(_scope(pattern).holds(), pl.col("pattern_id") != pattern_id)
        is_standing = pl.col("replacement_pattern_id").is_null()
        for other_id, taken in others.filter(is_standing).select("pattern_id", "name").collect().rows():
            if taken.casefold() == name.casefold():
                raise TracelakeError(f"Pattern {other_id} has that name. Choose another, or merge the two.")
        if (pattern["name"], pattern["named_by"]) != (name, "user"):
            _update(tx, pattern | {"name": name, "named_by": "user"}, "Renamed by a user", now)

    _correct(lake, work)


def mute(lake: Lake, pattern_id: str, muted: bool, now: datetime) -> None:
    def work(tx: Transaction) -> None:
        pattern = _find(tx, pattern_id)
        if pattern["muted"] != muted:
            _update(tx, pattern | {"muted": muted}, f"{'Muted' if muted else 'Unmuted'} by a user", now)

    _correct(lake, work)


def merge(lake: Lake, source_id: str, target_id: str, now: datetime) -> None:
    """Retires the source. Its observations, and those that resemble them later, count for the target."""

    def work(tx: Transaction) -> None:
        source, target = _find(tx, source_id), _find(tx, target_id)
        if source["replacement_pattern_id"] == target_id:
            return
        _check_mergeable(source, target)
        record_change(source, "retired", "Merged into another by a user", now)
        source |= {"replacement_pattern_id": target_id, "merged_by_user": True}
        record_change(target, "updated", "A user merged another into it", now)
        target["created_at"] = min(source["created_at"], target["created_at"])
        target["last_detected_at"] = max(source["last_detected_at"], target["last_detected_at"])
        earlier = tx.scan(PATTERNS).filter(replacement_pattern_id=source_id).collect()
        earlier = earlier.with_columns(replacement_pattern_id=pl.lit(target_id))
        tx.upsert(PATTERNS, pl.concat([PATTERNS.frame([source, target]), earlier]))
        members = tx.scan(PATTERN_ASSIGNMENTS).filter(pattern_id=source_id).collect()
        place(tx, members.with_columns(pattern_id=pl.lit(target_id), method=pl.lit("manual")), now)

    _correct(lake, work)


def _check_mergeable(source: Pattern, target: Pattern) -> None:
    if source["pattern_id"] == target["pattern_id"]:
        raise TracelakeError("A pattern cannot be merged into itself.")
    if _scope(source) != _scope(target):
        raise TracelakeError(
            "Only patterns of one organization, project, runtime group and lens can be merged. "
            f"These are in {_scope(source)} and {_scope(target)}."
        )
    for pattern in (source, target):
        if replacement := pattern["replacement_pattern_id"]:
            raise TracelakeError(f"Pattern {pattern['pattern_id']} is already merged into {replacement}.")
    if target["status"] != "active":
        raise TracelakeError(f"Pattern {target['pattern_id']} is retired. Merge into an active one.")


def _correct(lake: Lake, work: Callable[[Transaction], None]) -> None:
    lake.transact(work)
    lake.publish()


def _find(tx: Transaction, pattern_id: str) -> Pattern:
    rows = tx.scan(PATTERNS).filter(pattern_id=pattern_id).collect()
    if rows.is_empty():
        raise TracelakeError(f"There is no pattern {pattern_id}.")
    return rows.row(0, named=True)


def _scope(pattern: Pattern) -> Scope:
    return Scope(*(pattern[name] for name in SCOPE_COLUMNS))


def _update(tx: Transaction, pattern: Pattern, reason: str, now: datetime) -> None:
    tx.upsert(
        PATTERNS,
        PATTERNS.frame(
            [pattern | {"action": "updated", "reason": reason, "updated_at": now, "run_id": None}]
        ),
    )
