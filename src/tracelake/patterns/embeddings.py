"""Embeds each topic once, and reads the vectors back."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tracelake.ids import derive_key
from tracelake.lake import Snapshot, Transaction, Window
from tracelake.lake.table import INT
from tracelake.lake.tables.derived import OBSERVATIONS
from tracelake.lake.tables.patterns import EMBEDDINGS, VECTOR
from tracelake.models.embedders import open_embedder
from tracelake.models.encoder import Vectors
from tracelake.run import Run

_TEXTS_PER_STEP = 1_000
_TEXT = ["organization", "project", "topic"]


def with_text_keys(observations: pl.DataFrame) -> pl.DataFrame:
    texts = observations.select(_TEXT).unique()
    keys = pl.Series("text_key", [derive_key(*text) for text in texts.iter_rows()], dtype=INT)
    return observations.join(texts.with_columns(keys), on=_TEXT, how="left", maintain_order="left")


def as_matrix(vectors: pl.Series) -> Vectors:
    return np.asarray(vectors.explode().to_numpy(), np.float32).reshape(len(vectors), -1)


def as_column(name: str, vectors: Vectors) -> pl.Series:
    return pl.Series(name, vectors).cast(VECTOR) if len(vectors) else pl.Series(name, [], dtype=VECTOR)


def embed_missing(run: Run, observations: pl.DataFrame) -> int:
    """Stores a vector for each topic that lacks one under the configured model. Returns how many did."""
    model = run.settings.patterns.embedding_model
    missing = _without_vector(run.lake.current(EMBEDDINGS), model, observations)
    texts = missing.unique("text_key").sort("project", "lens", "observed_at", "text_key")
    if texts.is_empty():
        return 0
    embedder = open_embedder(run.settings)
    with run.progress("Embedding", texts.height) as advance:
        for some in texts.iter_slices(EMBEDDINGS.rows_per_file):
            parts = []
            for step in some["topic"].to_frame().iter_slices(_TEXTS_PER_STEP):
                parts.append(embedder.encode(step["topic"].to_list()))
                advance(step.height)
            rows = some.select("text_key", as_column("vector", np.concatenate(parts)), model=pl.lit(model))
            _store(run, rows, missing.join(rows, on="text_key", how="semi"))
    return texts.height


def _store(run: Run, rows: pl.DataFrame, users: pl.DataFrame) -> None:
    def work(tx: Transaction) -> None:
        # A conversation that was forgotten meanwhile must leave no vector behind.
        wanted = _without_vector(tx, rows["model"][0], still_current(tx, users))
        tx.append(EMBEDDINGS, rows.filter(pl.col("text_key").is_in(wanted["text_key"].implode())))

    run.lake.transact(work)


def still_current(lake: Snapshot, observations: pl.DataFrame) -> pl.DataFrame:
    current = lake.scan(OBSERVATIONS, Window.covering(observations["observed_at"])).select("observation_id")
    return observations.lazy().join(current, on="observation_id", how="semi").collect()


def _without_vector(lake: Snapshot, model: str, observations: pl.DataFrame) -> pl.DataFrame:
    stored = lake.scan(EMBEDDINGS).filter(_wanted(model, observations["text_key"])).select("text_key")
    return observations.join(stored.collect(), on="text_key", how="anti")


def _wanted(model: str, keys: pl.Series) -> pl.Expr:
    return (pl.col("model") == model) & pl.col("text_key").is_in(keys.unique().implode())


class VectorStore:
    """The stored vectors of some topics. Few are held in memory; many are read a file at a time."""

    def __init__(self, lake: Snapshot, model: str, keys: pl.Series) -> None:
        self._lake, self._model = lake, model
        self._held: pl.DataFrame | None = None
        if keys.n_unique() <= 3 * EMBEDDINGS.rows_per_file:
            self._held = lake.scan(EMBEDDINGS).filter(_wanted(model, keys)).collect()

    def stream(self, keys: pl.Series) -> Iterator[tuple[np.ndarray, Vectors]]:
        """The vectors of distinct keys, in chunks, each with its keys' positions."""
        positions = keys.to_frame("text_key").with_row_index("position")
        for chunk in self._chunks():
            found = chunk.join(positions.lazy(), on="text_key").select("position", "vector").collect()
            if found.height:
                yield found["position"].to_numpy(), as_matrix(found["vector"])

    def read(self, keys: pl.Series) -> Vectors:
        """A row for each distinct key, of zeros where a vector has just been erased."""
        chunks = list(self.stream(keys))
        vectors = np.zeros((len(keys), chunks[0][1].shape[1] if chunks else 1), np.float32)
        for positions, chunk in chunks:
            vectors[positions] = chunk
        return vectors

    def _chunks(self) -> Iterator[pl.LazyFrame]:
        if self._held is not None:
            yield self._held.lazy()
            return
        for file in self._lake.files(EMBEDDINGS):
            yield self._lake.scan_files(EMBEDDINGS, [file]).filter(pl.col("model") == self._model)
