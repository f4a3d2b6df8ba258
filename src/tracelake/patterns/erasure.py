"""Removes what patterns and embeddings hold of observations that are being erased."""

import re
from datetime import datetime

import polars as pl

from tracelake.lake import Transaction
from tracelake.lake.tables.derived import OBSERVATIONS
from tracelake.lake.tables.patterns import ASSIGNMENT_HISTORY, EMBEDDINGS, PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.patterns.embeddings import with_text_keys
from tracelake.patterns.identity import Pattern, record_change
from tracelake.patterns.naming import typical_ids, write_locally
from tracelake.patterns.scopes import SCOPE_COLUMNS
from tracelake.patterns.templates import with_templates

_TEXT = ["organization", "project", "topic"]


def erase_from_patterns(tx: Transaction, observations: pl.DataFrame, now: datetime) -> None:
    """For the transaction that deletes the observations, current and superseded, and their assignments."""
    if observations.is_empty():
        return
    erased = observations.select(*_TEXT, "observation_id")
    ids = erased["observation_id"].implode()
    remaining = tx.scan(OBSERVATIONS).filter(~pl.col("observation_id").is_in(ids))
    shared = remaining.join(erased.lazy(), on=_TEXT, how="semi").select(_TEXT).unique().collect()
    tx.delete(
        EMBEDDINGS, with_text_keys(erased.join(shared, on=_TEXT, how="anti")).select("text_key").unique()
    )

    joined = pl.concat(
        tx.scan(table).filter(pl.col("observation_id").is_in(ids)).select("observation_id", id=column)
        for table in (ASSIGNMENT_HISTORY, PATTERN_ASSIGNMENTS)
        for column in ("pattern_id", "matched_pattern_id")
    ).collect()
    patterns = tx.scan(PATTERNS).collect()
    quoted = patterns.select(observation_id=pl.concat_list("named_from", "example_ids"), id="pattern_id")
    lost = pl.concat([joined, quoted.explode("observation_id")]).join(erased, on="observation_id")
    rows = patterns.to_dicts()
    touched = set(lost["id"])
    members = (
        tx.scan(PATTERN_ASSIGNMENTS)
        .select(
            "observation_id", "score", id=pl.concat_list("pattern_id", "matched_pattern_id").list.unique()
        )
        .explode("id")
        .filter(pl.col("id").is_in(lost["id"].drop_nulls().unique().implode()))
        .join(remaining.select("observation_id", "lens", "topic"), on="observation_id")
        .collect()
    )
    changed = [pattern for pattern in rows if pattern["pattern_id"] in touched]
    for pattern in changed:
        peers = [row for row in rows if all(row[name] == pattern[name] for name in SCOPE_COLUMNS)]
        own = pl.col("id") == pattern["pattern_id"]
        _rewrite(pattern, lost.filter(own), members.filter(own), peers, now)
    tx.upsert(PATTERNS, PATTERNS.frame(changed))


def _rewrite(
    pattern: Pattern, lost: pl.DataFrame, members: pl.DataFrame, peers: list[Pattern], now: datetime
) -> None:
    # With no model, the next run rebuilds the centroid from the members that are left.
    pattern |= {"centroid": None, "model": None, "example_ids": typical_ids(members)}
    if pattern["templates"]:
        pattern["templates"] = sorted(set(pattern["templates"]) & set(with_templates(members)["template"]))
    # A source whose very text another member has too gives nothing away. That member takes its place.
    twins = dict(members.group_by("topic").agg(pl.min("observation_id")).rows())
    successors = {id: twins.get(topic) for id, topic in lost.select("observation_id", "topic").rows()}
    sources = {successors.get(id, id) for id in pattern["named_from"]}
    was_source = None in sources
    pattern["named_from"] = sorted(sources - {None})
    words_left = _words(members["topic"])
    gives_away = bool(_words([pattern["name"]]) & (_words(lost["topic"]) - words_left))
    is_quoted = members["topic"].str.to_lowercase().str.contains(pattern["name"].lower(), literal=True).any()
    if members.is_empty():
        pattern |= {"description": "Its observations were erased.", "named_from": []}
        if gives_away or pattern["named_by"] != "user":
            pattern |= {"name": f"Erased pattern {pattern['pattern_id'][:8]}", "named_by": "local"}
        if pattern["status"] == "active":
            record_change(pattern, "retired", "Its observations were erased", now)
    elif was_source or gives_away:
        if gives_away or (pattern["named_by"] != "user" and not is_quoted):
            pattern["name"] = None
        write_locally(pattern, members, peers)
        pattern |= {
            "action": "updated",
            "reason": "Rewritten after an erasure",
            "updated_at": now,
            "run_id": None,
        }


def _words(texts: pl.Series | list[str]) -> set[str]:
    return {word for text in set(texts) for word in re.findall(r"\w+", text.casefold())}
