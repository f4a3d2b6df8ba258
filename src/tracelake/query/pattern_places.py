"""Where patterns lie on the maps of their scopes."""

import polars as pl

from tracelake.lake import Snapshot
from tracelake.lake.tables.patterns import PATTERNS


def with_places(snapshot: Snapshot, patterns: pl.DataFrame) -> pl.DataFrame:
    """Rows of `list_patterns` as one row a pattern that has a `map_x` and `map_y`, the largest first."""
    places = snapshot.scan(PATTERNS).select("pattern_id", "map_x", "map_y").drop_nulls().collect()
    return (
        patterns.with_columns(pl.sum("conversations").over("pattern_id"))
        .unique("pattern_id", keep="first")
        .join(places, "pattern_id")
        .sort("conversations", "pattern_id", descending=True)
    )
