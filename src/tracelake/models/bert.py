"""A BERT encoder in NumPy, for models that are published as safetensors only. It spares users PyTorch."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

States = NDArray[np.float32]


def is_bert(config_path: str) -> bool:
    config = json.loads(Path(config_path).read_text(encoding="utf-8"))
    usual = {"hidden_act": "gelu", "position_embedding_type": "absolute"}
    return config.get("model_type") == "bert" and all(config.get(k, v) == v for k, v in usual.items())


class Bert:
    def __init__(self, config_path: str, weights_path: str) -> None:
        from safetensors.numpy import load_file

        self._config = json.loads(Path(config_path).read_text(encoding="utf-8"))
        self._weights = {
            name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): weights
            for name, weights in load_file(weights_path).items()
        }
        self.dimensions: int = self._config["hidden_size"]

    def states(self, ids: NDArray[np.int64]) -> States:
        """The last layer's state for each token of some texts of one length."""
        words, positions, kinds = (
            self._weights[f"embeddings.{part}_embeddings.weight"]
            for part in ("word", "position", "token_type")
        )
        tokens = (words[ids] + positions[: ids.shape[1]] + kinds[0]).astype(np.float32)
        states = self._normalise(tokens.reshape(ids.size, -1), "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._attend(states, len(ids), f"{layer}.attention.self")
            states += self._linear(attended, f"{layer}.attention.output.dense")
            states = self._normalise(states, f"{layer}.attention.output")
            hidden = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._normalise(
                states + self._linear(hidden, f"{layer}.output.dense"), f"{layer}.output"
            )
        return states.reshape(*ids.shape, -1)

    def _attend(self, states: States, texts: int, name: str) -> States:
        by_head = (texts, len(states) // texts, self._config["num_attention_heads"], -1)
        queries, keys, values = (
            self._linear(states, f"{name}.{part}").reshape(by_head).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(2, 3) * queries.shape[-1] ** -0.5
        scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = (scores / scores.sum(axis=-1, keepdims=True)) @ values
        return np.asarray(mixed.swapaxes(1, 2).reshape(states.shape))

    def _linear(self, states: States, name: str) -> States:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normalise(self, states: States, name: str) -> States:
        centred = states - states.mean(axis=1, keepdims=True)
        centred /= np.sqrt(
            (centred**2).mean(axis=1, keepdims=True) + self._config.get("layer_norm_eps", 1e-12)
        )
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(centred * scale + shift)


def _gelu(values: States) -> States:
    """The tanh form, which is within 0.001 of the exact one and many times quicker."""
    return np.asarray(0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values))))
