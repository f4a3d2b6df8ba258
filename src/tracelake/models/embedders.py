"""The embedding model that the settings name: on this machine, or behind an OpenAI-compatible endpoint."""

import os
import time
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from tracelake.errors import TracelakeError
from tracelake.models.encoder import MAX_CHARACTERS, UnsupportedModel, Vectors, load_encoder, unit
from tracelake.observe.masking import mask
from tracelake.settings import Settings
from tracelake.settings.patterns import DEFAULT_EMBEDDING_MODEL

_TEXTS_PER_REQUEST = 96
_RETRY_SECONDS = (0.5, 2, 8, 20)
_MAX_BASELINE = 0.2
UNRELATED_TEXTS = (
    "Where did you park the tractor?",
    "My violin needs new strings.",
    "The compiler reported a syntax error.",
    "How long should lentils simmer?",
    "Renew my fishing licence",
    "The user was delighted with the painting.",
    "Is Saturn visible tonight?",
    "I twisted my ankle on the stairs.",
    "Translate this poem into Greek.",
    "Why is the mortgage rate so high?",
    "The agent forgot to attach the spreadsheet.",
    "Who won the chess tournament?",
    "Our puppy keeps chewing the sofa.",
    "Dim the lamp in the hallway",
    "The ferry was delayed by fog.",
    "Can I appeal against the court's decision?",
    "The roses have mildew again.",
    "Summarise the causes of the French Revolution.",
    "I need a babysitter on Friday.",
    "The boiler is leaking.",
    "What size of wedding dress fits me?",
    "Permission was denied on the database.",
    "Tell me a joke about accountants",
    "We are hiring two welders.",
)


class Embedder(Protocol):
    def encode(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text."""


def open_embedder(settings: Settings) -> Embedder:
    if settings.patterns.embedding_url:
        return Calibrated(_Endpoint(settings))
    model = settings.patterns.embedding_model
    return load_encoder() if model == DEFAULT_EMBEDDING_MODEL else _local_embedder(model)


@cache
def _local_embedder(model: str) -> Embedder:
    try:
        return Calibrated(load_encoder(model))
    except UnsupportedModel as error:
        if find_spec("sentence_transformers") is None:
            raise TracelakeError(f"{error} Install sentence-transformers to run it.") from error
        return Calibrated(_TorchModel(model))


class Calibrated:
    """Puts unrelated texts near a similarity of 0, as the default model does and clustering expects.

    Some models, such as E5, put them at 0.75.
    """

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        common = embedder.encode(UNRELATED_TEXTS).mean(axis=0)
        self._offset = common if common @ common > _MAX_BASELINE else np.zeros_like(common)

    def encode(self, texts: Sequence[str]) -> Vectors:
        return unit(self._embedder.encode(texts) - self._offset)


class _TorchModel:
    def __init__(self, model: str) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from sentence_transformers import SentenceTransformer

        try:
            self._model = SentenceTransformer(model)
        except (OSError, ValueError) as error:
            raise TracelakeError(f"Cannot load the model {model}: {error}") from error

    def encode(self, texts: Sequence[str]) -> Vectors:
        return unit(self._model.encode([text[:MAX_CHARACTERS] for text in texts], show_progress_bar=False))


class _Endpoint:
    def __init__(self, settings: Settings) -> None:
        key = settings.patterns.embedding_api_key
        self._url = f"{str(settings.patterns.embedding_url).rstrip('/')}/embeddings"
        self._headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        self._model = settings.patterns.embedding_model
        self._clean = mask if settings.observer.mask else str

    def encode(self, texts: Sequence[str]) -> Vectors:
        # Providers refuse an empty input.
        inputs = [self._clean(text)[:MAX_CHARACTERS] or "-" for text in texts]
        starts = range(0, len(inputs), _TEXTS_PER_REQUEST)
        return np.concatenate([self._request(inputs[start : start + _TEXTS_PER_REQUEST]) for start in starts])

    def _request(self, inputs: list[str]) -> Vectors:
        import httpx

        body = {"model": self._model, "input": inputs, "encoding_format": "float"}
        for pause in (0, *_RETRY_SECONDS):
            time.sleep(pause)
            try:
                response = httpx.post(self._url, json=body, headers=self._headers, timeout=120)
            except httpx.TransportError as error:
                problem = f"cannot be reached ({type(error).__name__})"
                continue
            if response.is_success:
                return _read_vectors(response.content, len(inputs))
            # Not the body: it may quote the input.
            problem = f"answered {response.status_code} {response.reason_phrase}"
            if response.status_code not in (408, 429) and not response.is_server_error:
                break
        raise TracelakeError(f"The endpoint in patterns.embedding_url {problem}. Nothing is lost: run again.")


def _read_vectors(content: bytes, expected: int) -> Vectors:
    import msgspec

    try:
        by_index = {item["index"]: item["embedding"] for item in msgspec.json.decode(content)["data"]}
        vectors = np.array([by_index[index] for index in range(expected)], np.float32)
        return unit(np.asarray_chkfinite(vectors))
    except (ValueError, KeyError, TypeError) as error:
        raise TracelakeError(
            "The endpoint in patterns.embedding_url did not answer with one embedding for each text."
        ) from error
