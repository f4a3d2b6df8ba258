"""The trained models that turn a segment's signals into chances. Each row is computed on its own."""

from functools import cache
from math import exp

import numpy as np

from tracelake.observe.local.shipped import Arrays, load_weights, unpack_terms
from tracelake.observe.local.signals import Signals


def sigmoid(score: float) -> float:
    return 1 / (1 + exp(-max(-30.0, min(30.0, score))))


class OutcomeModel:
    """Boosted trees: the chance that the user's task ended well."""

    def __init__(self, weights: Arrays) -> None:
        self._signals = unpack_terms(weights["signals"])
        self._weights = weights

    def chance(self, signals: Signals) -> float:
        trees = self._weights
        row = np.array([signals[name] for name in self._signals])
        nodes = trees["roots"]
        for _ in range(int(trees["depth"])):  # A leaf is its own child.
            goes_left = row[trees["signal"][nodes]] <= trees["threshold"][nodes]
            nodes = np.where(goes_left, trees["left"][nodes], trees["right"][nodes])
        return sigmoid(float(trees["value"][nodes].sum() + trees["bias"]))


class LinearModel:
    def __init__(self, weights: Arrays) -> None:
        self._slopes = dict(zip(unpack_terms(weights["signals"]), weights["slopes"].tolist(), strict=True))
        self._bias = float(weights["bias"])

    def chance(self, signals: Signals) -> float:
        return sigmoid(self._bias + sum(slope * signals[name] for name, slope in self._slopes.items()))


@cache
def load_outcome_model() -> OutcomeModel:
    return OutcomeModel(load_weights("outcome"))


@cache
def load_annoyance_model() -> LinearModel:
    return LinearModel(load_weights("annoyance"))
