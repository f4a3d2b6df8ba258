"""Trains the sentence models: `python -m training.acts DATA`.

A linear head on sentence vectors learns from the examples in `examples/`. It then labels sentences of the
public sets, whose own labels play no part, and the table of words and word pairs learns to agree with it.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.model_selection import StratifiedKFold

from tracelake.models.hub import download
from tracelake.observe.local.acts import CLOSE_READING_CHARACTERS, NEGATIVE, Scores, softmax, terms_of
from tracelake.observe.local.sentences import clip, split_sentences
from tracelake.observe.local.shipped import Arrays, pack_terms
from tracelake.settings.patterns import DEFAULT_EMBEDDING_MODEL
from training import WEIGHTS
from training.chats import read_examples
from training.datasets import read_set
from training.vectors import VectorCache

# Sentences drawn from each set. star and conture measure sentiment, so none of their users is drawn.
SOURCES = {
    "user": {"sgd": 6000, "tau_retail": 3000, "tau_airline": 3500, "banking77_train": 1500, "hwu64": 3000,
             "workbench": 200, "swe_mini": 800, "intercode_sql": 200},
    "agent": {"sgd": 3500, "tau_retail": 2000, "tau_airline": 2500, "workbench": 1200, "star": 1200},
}  # fmt: skip
_CALM_SETS = ("sgd", "hwu64", "workbench", "swe_mini", "intercode_sql")
_REQUEST_SETS = ("banking77_train", "workbench", "intercode_sql")
_WORD_DIMENSIONS = 128


def draw_sentences(data: Path, speaker: str) -> tuple[list[str], np.ndarray]:
    texts, sources = [], []
    for name, count in SOURCES[speaker].items():
        turns = [turn for c in read_set(data / name) for segment in c.segments for turn in segment.turns]
        found = sorted({s for turn in turns if turn.role == speaker for s in split_sentences(turn.text)})
        drawn = random.Random(0).sample(found, min(count, len(found)))
        texts += [clip(text, CLOSE_READING_CHARACTERS) for text in drawn]
        sources += [name] * len(drawn)
    return texts, np.array(sources)


def fit_softmax(blocks: Sequence, targets: Scores, weights: Scores, penalty: float) -> tuple[Scores, Scores]:
    """Logistic regression on soft labels. Each block is a chain of matrices whose product is its features."""
    sizes = np.cumsum([chain[-1].shape[1] for chain in blocks])

    def loss(flat: Scores) -> tuple[float, Scores]:
        matrix = flat.reshape(-1, targets.shape[1])
        chances = softmax(apply_blocks(blocks, matrix[:-1]) + matrix[-1])
        error = (chances - targets) * weights[:, None]
        slopes = []
        for chain in blocks:
            slope = error
            for factor in chain:
                slope = factor.T @ slope
            slopes.append(slope)
        value = -(weights[:, None] * targets * np.log(chances + 1e-12)).sum()
        value += penalty / 2 * (matrix[:-1] ** 2).sum()
        return value, np.vstack([np.vstack(slopes) + penalty * matrix[:-1], error.sum(axis=0)]).ravel()

    start = np.zeros((sizes[-1] + 1) * targets.shape[1])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120}).x
    matrix = found.reshape(-1, targets.shape[1])
    return matrix[:-1], matrix[-1]


def apply_blocks(blocks: Sequence, matrix: Scores) -> Scores:
    total, start = 0, 0
    for chain in blocks:
        part = matrix[start : (start := start + chain[-1].shape[1])]
        for factor in reversed(chain):
            part = factor @ part
        total = total + part
    return total


def count_terms(texts: Sequence[str], terms: Sequence[str]) -> sparse.csr_array:
    """Scaled as `ActModel.quick` scales them."""
    column = {term: at for at, term in enumerate(terms)}
    cells = [
        (len(own) ** -0.5, row, column[term])
        for row, own in enumerate(map(terms_of, texts))
        for term in own
        if term in column
    ]
    values, rows, columns = zip(*cells, strict=True)
    return sparse.csr_array((values, (rows, columns)), shape=(len(texts), len(terms)))


def encoder_words() -> list[str]:
    tokenizer = json.loads(Path(download(DEFAULT_EMBEDDING_MODEL, "tokenizer.json")).read_text("utf-8"))
    return [word for word in tokenizer["model"]["vocab"] if word.isascii() and word.isalpha()]


class Trainer:
    def __init__(self, data: Path, speaker: str, cache: VectorCache) -> None:
        examples = read_examples(speaker)
        self.acts = list(examples)
        self.written = [text for texts in examples.values() for text in texts]
        self.labels = np.repeat(range(len(examples)), [len(texts) for texts in examples.values()])
        drawn, self.sources = draw_sentences(data, speaker)
        self.speaker = speaker
        texts = self.written + drawn
        self.vectors = cache.encode(texts).astype(float)
        counts = Counter(term for text in self.written * 3 + drawn for term in set(terms_of(text)))
        vocabulary = encoder_words()
        self.terms = vocabulary + sorted(
            {term for term, count in counts.items() if count >= 3} - {*vocabulary}
        )
        self.counts = count_terms(texts, self.terms)
        # Through their vectors, words that no example holds take after those that one does.
        meanings = cache.encode(vocabulary).astype(float)
        meanings -= meanings.mean(axis=0)
        axes = np.linalg.eigh(meanings.T @ meanings)[1][:, -_WORD_DIMENSIONS:]
        self.meanings = np.zeros((len(self.terms), _WORD_DIMENSIONS))
        self.meanings[: len(vocabulary)] = 2 * meanings @ axes

    def fit(self, known: np.ndarray) -> Arrays:
        """From the written examples at these places, and all the drawn sentences."""
        truth = np.eye(len(self.acts))[self.labels[known]]
        drawn = np.arange(len(self.written), len(self.vectors))
        used = np.unique(self.counts[known].indices)

        def both(rows: np.ndarray) -> list:
            return [[2 * self.vectors[rows]], [self.counts[rows][:, used]]]

        matrix, bias = fit_softmax(both(known), truth, np.ones(len(known)), 0.05)
        guesses = self._within_reason(softmax(1.5 * (apply_blocks(both(drawn), matrix) + bias)))
        rows, targets = np.r_[known, drawn], np.vstack([truth, guesses])
        weights = np.r_[np.ones(len(known)), np.full(len(drawn), 0.15)]
        head, head_bias = fit_softmax([[self.vectors[rows]]], targets, weights, 0.03)
        used = np.unique(self.counts[rows].indices)
        counts = self.counts[rows][:, used]
        matrix, bias = fit_softmax([[counts], [counts, self.meanings[used]]], targets, weights, 0.05)
        table = self.meanings @ matrix[len(used) :]
        table[used] += matrix[: len(used)]
        scale = np.abs(table).max() / 127
        return {
            "acts": pack_terms(self.acts),
            "terms": pack_terms(self.terms),
            "table": np.round(table / scale).astype(np.int8),
            "table_scale": np.array(scale),
            "table_bias": bias,
            "head": head.astype(np.float32),
            "head_bias": head_bias,
        }

    def _within_reason(self, guesses: Scores) -> Scores:
        """Some sets hold only requests or only calm users, whatever their words suggest."""
        if self.speaker == "user":
            negative = [self.acts.index(act) for act in NEGATIVE if act != "give_up"]
            guesses[:, negative] *= 0.5  # They are far rarer in traffic than among the examples.
            guesses[np.ix_(np.isin(self.sources, _CALM_SETS), negative)] *= 0.02
            guesses[np.isin(self.sources, _REQUEST_SETS), self.acts.index("request")] *= 20
        return guesses / guesses.sum(axis=1, keepdims=True)

    def cross_validate(self) -> dict[str, float]:
        right = Counter[str]()
        for known, held in StratifiedKFold(5, shuffle=True, random_state=0).split(self.labels, self.labels):
            fitted = self.fit(known)
            quick = softmax(
                self.counts[held] @ (fitted["table"] * fitted["table_scale"]) + fitted["table_bias"]
            )
            close = softmax(self.vectors[held] @ fitted["head"] + fitted["head_bias"])
            for name, chances in {"quick": quick, "close": close, "both": quick + close}.items():
                right[name] += int((chances.argmax(axis=1) == self.labels[held]).sum())
        return {name: round(count / len(self.labels), 3) for name, count in right.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--cache", type=Path, default=Path("build/training"), help="Where to keep vectors.")
    parser.add_argument("--measure", action="store_true", help="Also print accuracy on examples left out.")
    options = parser.parse_args()
    cache = VectorCache(options.cache)
    for speaker in SOURCES:
        trainer = Trainer(options.data, speaker, cache)
        np.savez_compressed(WEIGHTS / f"{speaker}_acts.npz", **trainer.fit(np.arange(len(trainer.labels))))
        if options.measure:
            print(speaker, trainer.cross_validate())


if __name__ == "__main__":
    main()
