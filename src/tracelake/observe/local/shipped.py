"""The weights that come with the package. `training/` makes them."""

from functools import cache
from hashlib import blake2b
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

_FOLDER = files("tracelake.observe.local") / "weights"


def load_weights(name: str) -> Arrays:
    with (_FOLDER / f"{name}.npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


@cache
def weights_digest() -> str:
    digest = blake2b(digest_size=4)
    for entry in sorted(_FOLDER.iterdir(), key=lambda entry: entry.name):
        digest.update(entry.read_bytes())
    return digest.hexdigest()


def pack_terms(terms: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(terms).encode(), np.uint8)


def unpack_terms(packed: NDArray[np.uint8]) -> list[str]:
    return packed.tobytes().decode().split("\n")
