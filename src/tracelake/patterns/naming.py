"""Writes the names and descriptions of patterns."""

from collections.abc import Mapping

import polars as pl

from tracelake.observe.masking import mask
from tracelake.patterns.identity import Pattern
from tracelake.run import Run

_EXAMPLES = 5


def typical(members: pl.DataFrame, count: int) -> pl.DataFrame:
    """One observation for each of the best fitting texts."""
    texts = members.group_by("topic").agg(pl.min("observation_id"), pl.max("score"), copies=pl.len())
    merit = pl.col("score") + 0.02 * pl.col("copies").log()
    return texts.sort(merit, "topic", descending=[True, False]).head(count)


def typical_ids(members: pl.DataFrame) -> list[str]:
    return typical(members, _EXAMPLES)["observation_id"].to_list()


class Namer:
    def __init__(self, run: Run) -> None:
        self._run = run

    def write(self, due: list[Pattern], members: Mapping[str, pl.DataFrame], scope: list[Pattern]) -> None:
        for pattern in due:
            write_locally(pattern, members[pattern["pattern_id"]], scope)


def write_locally(pattern: Pattern, members: pl.DataFrame, peers: list[Pattern]) -> None:
    best = typical(members, 1)
    text = mask(best["topic"][0])
    if pattern["name"] is None:
        pattern |= {"name": text[:80], "named_by": "local"}
    pattern |= {"description": text, "named_from": best["observation_id"].to_list()}
