"""Sentence embeddings from a model that runs on this machine."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracelake.errors import TracelakeError
from tracelake.models.bert import Bert, is_bert
from tracelake.models.hub import download
from tracelake.settings.patterns import DEFAULT_EMBEDDING_MODEL

MAX_CHARACTERS = 2_000
_TOKENS_PER_BATCH = 1_024
_MAX_TOKENS = 512
_ONNX = "onnx/model.onnx"
_SAFETENSORS = "model.safetensors"

Vectors = NDArray[np.float32]


class MissingModelFile(TracelakeError):
    """Neither the model's folder nor the hub has a file that it needs."""


class UnsupportedModel(TracelakeError):
    """Only PyTorch can run it."""


def unit(vectors: NDArray[np.floating]) -> Vectors:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


class _Onnx:
    def __init__(self, path: str) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.dimensions: int = self._session.get_outputs()[0].shape[-1]

    def states(self, ids: NDArray[np.int64]) -> Vectors:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(
            self._session.run(None, {i.name: inputs[i.name] for i in self._session.get_inputs()})[0]
        )


def _load_network(model: str) -> _Onnx | Bert:
    """A model's ONNX export, or else its safetensors. Once either is cached, the hub is left alone."""
    weights = _find(model, _SAFETENSORS)
    if _find(model, _ONNX) or not weights:
        try:
            return _Onnx(_fetch(model, _ONNX))
        except MissingModelFile:
            if model == DEFAULT_EMBEDDING_MODEL:
                raise
    config = _fetch(model, "config.json")
    if not is_bert(config):
        raise UnsupportedModel(f"The model {model} has no {_ONNX}, and is not of the BERT architecture.")
    return Bert(config, _fetch(model, _SAFETENSORS))


class Encoder:
    def __init__(self, model: str) -> None:
        self._network = _load_network(model)
        self._tokenizer = load_tokenizer(model)
        self.dimensions = self._network.dimensions

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors. Texts are batched with others of their length, so that no padding affects them."""
        encodings = self._tokenizer.encode_batch([text[:MAX_CHARACTERS] for text in texts])
        tokens = [encoding.ids[:_MAX_TOKENS] for encoding in encodings]
        by_length = defaultdict(list)
        for position, own in enumerate(tokens):
            by_length[len(own)].append(position)
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for length, positions in by_length.items():
            size = max(1, _TOKENS_PER_BATCH // length)
            for start in range(0, len(positions), size):
                batch = positions[start : start + size]
                ids = np.array([tokens[i] for i in batch], np.int64)
                vectors[batch] = self._network.states(ids).mean(axis=1)
        return unit(vectors)


_cached_encoder = cache(Encoder)


def load_encoder(model: str = DEFAULT_EMBEDDING_MODEL) -> Encoder:
    return _cached_encoder(model)


@cache
def load_tokenizer(model: str = DEFAULT_EMBEDDING_MODEL) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_fetch(model, "tokenizer.json"))
    tokenizer.padding = None
    return tokenizer.compile()


def _find(model: str, name: str) -> str | None:
    """A model's file, if it is on this machine."""
    if Path(model).is_dir():
        return next((str(p) for p in (Path(model, name), Path(model, Path(name).name)) if p.is_file()), None)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
    except ValueError as error:
        raise MissingModelFile(f"The model {model} is neither a folder nor a name on the hub.") from error
    return cached if isinstance(cached, str) else None


def _fetch(model: str, name: str) -> str:
    """A model's file. The hub is asked only when the cache lacks it."""
    if path := _find(model, name):
        return path
    if Path(model).is_dir():
        raise MissingModelFile(f"The model folder {model} has no {name}.")

    if name in (_ONNX, _SAFETENSORS):
        print(f"Downloading {name} of {model}. Later runs on this machine reuse it.", file=sys.stderr)
    try:
        return download(model, name)
    except Exception as error:
        raise MissingModelFile(f"Cannot download {name} of the model {model}: {error}") from error
