"""Sentence vectors, kept on disk between training runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tracelake.models.encoder import Vectors, load_encoder
from tracelake.observe.local.shipped import pack_terms, unpack_terms


class VectorCache:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._known: dict[str, Vectors] = {}
        for path in folder.glob("vectors-*.npz"):
            with np.load(path) as saved:
                self._known.update(zip(unpack_terms(saved["texts"]), saved["vectors"], strict=True))

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Each text must be one line."""
        if new := sorted(set(texts) - self._known.keys()):
            vectors = load_encoder().encode(new)
            np.savez(self._folder / f"vectors-{len(self._known)}.npz", texts=pack_terms(new), vectors=vectors)
            self._known.update(zip(new, vectors, strict=True))
        return np.array([self._known[text] for text in texts])
