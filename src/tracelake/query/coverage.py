"""How much of a window the observer has seen: the denominator of every share."""

from dataclasses import dataclass
from functools import lru_cache

from tracelake.lake import Snapshot, Window
from tracelake.query.database import Parameters, all_of, run_sql
from tracelake.query.scope import Scope


@dataclass(frozen=True)
class Coverage:
    """A resumed conversation is in both counts while its latest segment waits."""

    analysed_conversations: int
    pending_conversations: int
    """With activity in the window that is still open, waiting or failed."""


def measure_coverage(
    snapshot: Snapshot, scope: Scope, window: Window, conditions: list[str], parameters: Parameters
) -> Coverage:
    """`conditions` may use the fields that every view shares."""
    return _count(snapshot, scope, window, all_of(conditions), tuple(parameters.items()))


# A snapshot never changes, and every lens, pattern and chart of one window has the same denominator.
@lru_cache(maxsize=32)
def _count(
    snapshot: Snapshot, scope: Scope, window: Window, where: str, values: tuple[tuple[str, object], ...]
) -> Coverage:
    sql = f"""
        SELECT count(*) FILTER (some_analysed), count(*) FILTER (NOT all_analysed) FROM (
            SELECT bool_or(analysed) AS some_analysed, bool_and(analysed) AS all_analysed
            FROM view_coverage WHERE {where} GROUP BY conversation_key
        )"""
    return Coverage(*run_sql(snapshot, scope, window, sql, Parameters(values)).row(0))
