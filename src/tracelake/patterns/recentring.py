"""Rebuilds centroids from members, after a change of embedding model or an erasure."""

import polars as pl

from tracelake.lake import Transaction
from tracelake.lake.tables.derived import OBSERVATIONS
from tracelake.lake.tables.patterns import EMBEDDINGS, PATTERN_ASSIGNMENTS, PATTERNS
from tracelake.patterns.centres import Centres
from tracelake.patterns.embeddings import VectorStore, embed_missing, still_current
from tracelake.patterns.membership import observations_of, read_topics
from tracelake.run import Run

_MEMBERS_PER_PATTERN = 200


def recentre(run: Run) -> None:
    """Afterwards, every pattern with a member has a centroid under the configured model."""
    model = run.settings.patterns.embedding_model
    is_outdated = pl.col("model").ne_missing(model)
    lake = run.lake.current(PATTERNS, PATTERN_ASSIGNMENTS, OBSERVATIONS)
    outdated = lake.scan(PATTERNS).filter(is_outdated).select("pattern_id", "templates").collect()
    if outdated.is_empty():
        return
    latest = (
        lake.scan(PATTERN_ASSIGNMENTS)
        .filter(pl.col("matched_pattern_id").is_in(outdated["pattern_id"].implode()))
        .select("observation_id", "observed_at", pattern_id="matched_pattern_id")
        .sort("observed_at", "observation_id")
        .group_by("pattern_id")
        .tail(_MEMBERS_PER_PATTERN)
        .collect()
    )
    members = read_topics(observations_of(lake, latest)).join(latest.drop("observed_at"), on="observation_id")
    embed_missing(run, members)
    store = VectorStore(run.lake.current(EMBEDDINGS), model, members["text_key"])
    rebuilt = PATTERNS.frame().select("pattern_id", "centroid", "min_score", "templates")
    for pattern_id, templates in outdated.iter_rows():
        keys = members.filter(pattern_id=pattern_id)["text_key"].unique().sort()
        if len(keys):
            centre = Centres.around(store.read(keys), keys.to_numpy() * 0, [templates])
            rebuilt = pl.concat(
                [rebuilt, centre.columns().select(pl.lit(pattern_id).alias("pattern_id"), pl.all())]
            )

    def work(tx: Transaction) -> None:
        if still_current(tx, members).height == members.height:
            old = tx.scan(PATTERNS).filter(is_outdated).collect().join(outdated, on="pattern_id", how="semi")
            new = old.with_columns(centroid=pl.lit(None, old.schema["centroid"]), model=pl.lit(model))
            tx.upsert(PATTERNS, new.update(rebuilt.drop("templates"), on="pattern_id"))

    run.lake.transact(work)
