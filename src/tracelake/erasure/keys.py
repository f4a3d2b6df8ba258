"""Keeps what was forgotten from landing again."""

from datetime import datetime

import polars as pl

from tracelake.ids import derive_key
from tracelake.lake import Transaction
from tracelake.lake.table import INT
from tracelake.lake.tables.inbox import ERASURES


def user_key(organization: str, project: str, user_id: str) -> int:
    return derive_key("user", organization, project, user_id)


def mention_key(id: str) -> int:
    """For rejects, whose project is not known."""
    return derive_key("mention", id)


def mentioned_ids(raw: pl.Expr) -> pl.Expr:
    """The JSON strings and whole numbers that stand as values in a reject's text."""
    values = raw.str.extract_all(r""":\s*"(?:[^"\\]|\\.){1,256}"|[iI][dD]"\s*:\s*\d+""")
    return values.list.eval(pl.element().str.replace(r"^[^:]*:\s*", "").str.strip_chars('"'))


def without_erased_ids(rejects: pl.DataFrame, erased: pl.Series) -> pl.DataFrame:
    if erased.is_empty() or rejects.is_empty():
        return rejects
    known = set(erased)
    mentions = rejects.select(mentioned_ids(pl.col("raw")))["raw"].to_list()
    return rejects.filter(pl.Series([known.isdisjoint(map(mention_key, ids or ())) for ids in mentions]))


def remember_erasures(tx: Transaction, keys: pl.Series, now: datetime) -> None:
    new = (
        keys.drop_nulls()
        .unique()
        .to_frame("erasure_key")
        .join(tx.scan(ERASURES).collect(), "erasure_key", "anti")
    )
    tx.append(ERASURES, new.with_columns(erased_at=now))


def of_erased_users(rows: pl.DataFrame, erased: pl.Series) -> pl.DataFrame:
    """The records that name a forgotten user."""
    person = ["organization", "project", "user_id"]
    users = rows.select(person).unique().drop_nulls()
    keys = pl.Series([user_key(*user) for user in users.iter_rows()], dtype=INT)
    return rows.join(users.filter(keys.is_in(erased.implode())), on=person, how="semi")
