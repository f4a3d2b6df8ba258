"""Sentence embeddings from an ONNX model, on this machine."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracelake.errors import TracelakeError
from tracelake.settings.patterns import DEFAULT_EMBEDDING_MODEL

MAX_CHARACTERS = 2_000
_TOKENS_PER_BATCH = 1_024

Vectors = NDArray[np.float32]


class MissingModelFile(TracelakeError):
    """Neither the model's folder nor the hub has a file that an ONNX model needs."""


def unit(vectors: NDArray[np.floating]) -> Vectors:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


class Encoder:
    def __init__(self, model: str) -> None:
        import onnxruntime

        weights = _fetch(model, "onnx/model.onnx")
        self._tokenizer = load_tokenizer(model)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self.dimensions: int = self._session.get_outputs()[0].shape[-1]

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors. Texts are batched with others of their length, so that no padding affects them."""
        encodings = self._tokenizer.encode_batch([text[:MAX_CHARACTERS] for text in texts])
        tokens = [encoding.ids for encoding in encodings]
        by_length = defaultdict(list)
        for position, ids in enumerate(tokens):
            by_length[len(ids)].append(position)
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for length, positions in by_length.items():
            size = max(1, _TOKENS_PER_BATCH // length)
            for start in range(0, len(positions), size):
                batch = positions[start : start + size]
                vectors[batch] = self._mean_states(np.array([tokens[i] for i in batch], np.int64))
        return unit(vectors)

    def _mean_states(self, ids: NDArray[np.int64]) -> Vectors:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: Vectors = self._session.run(
            None, {i.name: inputs[i.name] for i in self._session.get_inputs()}
        )[0]
        return np.asarray(states.mean(axis=1))


_cached_encoder = cache(Encoder)


def load_encoder(model: str = DEFAULT_EMBEDDING_MODEL) -> Encoder:
    return _cached_encoder(model)


@cache
def load_tokenizer(model: str = DEFAULT_EMBEDDING_MODEL) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_fetch(model, "tokenizer.json"))
    tokenizer.padding = None
    return tokenizer.compile()


def _fetch(model: str, name: str) -> str:
    """A model's file. The hub is asked only when the cache lacks it."""
    if Path(model).is_dir():
        for path in (Path(model, name), Path(model, Path(name).name)):
            if path.is_file():
                return str(path)
        raise MissingModelFile(f"The model folder {model} has no {name}.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(model, name), str):
        return cached
    try:
        return str(hf_hub_download(model, name))
    except Exception as error:
        raise MissingModelFile(f"Cannot download {name} of the model {model}: {error}") from error
