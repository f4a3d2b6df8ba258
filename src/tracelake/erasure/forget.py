"""Erases a person, or one conversation."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from tracelake.erasure.keys import mention_key, mentioned_ids, remember_erasures, user_key
from tracelake.errors import TracelakeError
from tracelake.lake import Lake, Snapshot, Table, Transaction
from tracelake.lake.housekeeping import purge_history
from tracelake.lake.table import INT
from tracelake.lake.tables import TABLES
from tracelake.lake.tables.derived import OBSERVATIONS, SUPERSEDED_OBSERVATIONS
from tracelake.lake.tables.inbox import ERASURES, REJECTS, REPEATS
from tracelake.lake.tables.landed import FEEDBACK, JUDGEMENTS, SPANS
from tracelake.patterns.erasure import erase_from_patterns
from tracelake.query.scope import Scope

_LANDED = (SPANS, FEEDBACK, JUDGEMENTS)


@dataclass(frozen=True)
class Subject:
    column: str
    """`user_id` or `conversation_id`."""
    id: str
    scope: Scope


@dataclass(frozen=True)
class Erasure:
    conversations: pl.DataFrame
    """Organization, project, id and key. The last two are null for feedback outside any conversation."""
    rows: dict[Table, pl.DataFrame]
    """The keys of the rows that go."""
    inbox_files: list[str]


def preview(lake: Lake, subject: Subject) -> Erasure:
    return _find(lake.current(*TABLES.values()), subject)


def was_forgotten(lake: Lake, subject: Subject) -> bool:
    return mention_key(subject.id) in lake.current(ERASURES).scan(ERASURES).collect()["erasure_key"]


def forget(lake: Lake, subject: Subject, now: datetime) -> Erasure:
    """Safe to repeat: a second call finishes what a killed one left."""

    def erase(tx: Transaction) -> Erasure:
        erasure = _find(tx, subject)
        keys = erasure.conversations["conversation_key"]
        observations = [
            tx.scan_conversations(table, keys.drop_nulls()).select(OBSERVATIONS.schema.names())
            for table in (OBSERVATIONS, SUPERSEDED_OBSERVATIONS)
        ]
        erase_from_patterns(tx, pl.concat(observations).collect(), now)
        for table, rows in erasure.rows.items():
            tx.delete(table, rows)
        remember_erasures(tx, _erasure_keys(subject, erasure.conversations), now)
        return erasure

    erasure = lake.transact(erase)
    purge_history(lake)
    return erasure


def _find(lake: Snapshot, subject: Subject) -> Erasure:
    named = subject.scope.holds() & (pl.col(subject.column) == subject.id)
    identity = ("organization", "project", "conversation_id", "conversation_key")
    conversations = (
        pl.concat([lake.scan(table).filter(named).select(identity) for table in _LANDED]).unique().collect()
    )
    projects = sorted(
        {f"{organization}/{project}" for organization, project, *_ in conversations.iter_rows()}
    )
    if len(projects) > 1:
        raise TracelakeError(
            f"{subject.id} is in several projects: {', '.join(projects)}. "
            "Choose with --organization and --project."
        )
    theirs = pl.col("conversation_key").is_in(conversations["conversation_key"].implode())
    filters = {table: theirs for table in TABLES.values() if "conversation_key" in table.columns}
    filters |= dict.fromkeys(_LANDED, theirs | named)
    filters[REJECTS] = (
        mentioned_ids(pl.col("raw")).list.eval(pl.element().is_in(_ids(subject, conversations))).list.any()
    )
    rows = {
        table: lake.scan(table).filter(match).select(table.key).collect() for table, match in filters.items()
    }
    sources = [
        *(lake.scan(table).filter(filters[table]).select(file="source_file") for table in _LANDED),
        *(lake.scan(table).filter(filters[table]).select("file") for table in (REJECTS, REPEATS)),
    ]
    files = pl.concat(sources).drop_nulls().unique().sort("file").collect()["file"]
    return Erasure(
        conversations, {table: keys for table, keys in rows.items() if keys.height}, files.to_list()
    )


def _ids(subject: Subject, conversations: pl.DataFrame) -> list[str]:
    return [subject.id, *conversations["conversation_id"].drop_nulls()]


def _erasure_keys(subject: Subject, conversations: pl.DataFrame) -> pl.Series:
    projects = conversations.select("organization", "project").unique().rows()
    keys = [
        *conversations["conversation_key"],
        *(
            user_key(organization, project, subject.id)
            for organization, project in projects
            if subject.column == "user_id"
        ),
        *map(mention_key, _ids(subject, conversations)),
    ]
    return pl.Series(keys, dtype=INT)
