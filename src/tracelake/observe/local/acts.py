"""What each sentence does: asks for something, complains, claims success, declines and so on.

Every sentence gets a quick reading from a table of words and word pairs. The few that matter and that the
table is unsure of also get a close reading from the sentence encoder, which is a hundred times slower.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise, repeat
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from tracelake.models.encoder import load_encoder
from tracelake.observe.local.reading import Reading, Sentence
from tracelake.observe.local.sentences import FUNCTION_WORDS, clip, words
from tracelake.observe.local.shipped import Arrays, load_weights, unpack_terms

Scores = NDArray[np.float64]

NEGATIVE = ("annoyed", "letdown", "correction", "repeat", "persists", "give_up")
SETBACKS = ("cannot", "not_found", "refuses", "handoff", "confused")
CLOSE_READING_CHARACTERS = 140

_CLOSE_USER_SENTENCES = 3
_CLOSE_AGENT_SENTENCES = 1
_WORTH_A_LOOK = 0.2
_PLAIN = 0.8
_CLOSE_SHARE = 0.6


def terms_of(text: str) -> list[str]:
    tokens = ["0" if word[0].isdigit() else word for word in words(text)]
    return [*tokens, *map(" ".join, pairwise(["^", *tokens, "$"]))]


def softmax(scores: Scores) -> Scores:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class ActModel:
    """For one speaker."""

    def __init__(self, weights: Arrays) -> None:
        self.acts = unpack_terms(weights["acts"])
        self._rows = {term: row for row, term in enumerate(unpack_terms(weights["terms"]), start=1)}
        self._table = np.vstack([np.zeros(len(self.acts)), weights["table"] * weights["table_scale"]])
        self._weights = weights

    def read(self, sentences: Sequence[Sentence]) -> None:
        texts = [sentence.text for sentence in sentences]
        if self._is_foreign(words(" ".join(texts[:12]))):
            # Its words would be misread as English ones. All that is assumed is that a full sentence asks.
            for sentence in sentences:
                is_full = len(words(sentence.text)) > 3 or len(sentence.text.encode()) > 15
                sentence.acts = dict.fromkeys(self.acts, 0.0) | {"request": 0.6 if is_full else 0.0}
                sentence.foreign = True
        elif texts:
            for sentence, chances in zip(sentences, self.quick(texts).tolist(), strict=True):
                sentence.acts = dict(zip(self.acts, chances, strict=True))

    def _is_foreign(self, tokens: list[str]) -> bool:
        tokens = [token for token in tokens if token[0].isalpha()]
        known, small = (sum(map(table.__contains__, tokens)) for table in (self._rows, FUNCTION_WORDS))
        return known < 0.8 * len(tokens) and small < 0.1 * len(tokens)

    def is_word_start(self, letters: str) -> bool:
        """Not a word itself, but the first part of one."""
        return letters not in self._rows and any(term.startswith(letters) for term in self._rows)

    def quick(self, texts: Sequence[str]) -> Scores:
        row_of = self._rows.get
        terms = list(map(terms_of, texts))
        lengths = np.array(list(map(len, terms)))
        rows = np.fromiter(map(row_of, chain.from_iterable(terms), repeat(0)), np.intp)
        sums = np.add.reduceat(self._table.take(rows, axis=0), lengths.cumsum() - lengths)
        return softmax(sums / np.sqrt(lengths)[:, None] + self._weights["table_bias"])

    def close(self, vector: NDArray[np.float32]) -> Scores:
        return softmax((vector.astype(float) @ self._weights["head"] + self._weights["head_bias"])[None])[0]  # type: ignore[no-any-return]


@cache
def load_act_model(speaker: str) -> ActModel:
    return ActModel(load_weights(f"{speaker}_acts"))


def read_acts(readings: Sequence[Reading]) -> None:
    """Fills in `acts` on every sentence."""
    user, agent = load_act_model("user"), load_act_model("agent")
    doubtful: list[tuple[ActModel, Sentence]] = []
    for reading in readings:
        for model, sentences in ((user, reading.user), (agent, reading.agent)):
            model.read(sentences)
        ending = [s for s in reading.agent if s.position in reading.agent_turns[-2:]]
        doubtful += [(user, s) for s in _most_doubtful(reading.user, NEGATIVE, _CLOSE_USER_SENTENCES)]
        doubtful += [(agent, s) for s in _most_doubtful(ending, SETBACKS, _CLOSE_AGENT_SENTENCES)]
    texts = list(dict.fromkeys(clip(sentence.text, CLOSE_READING_CHARACTERS) for _, sentence in doubtful))
    vectors = dict(zip(texts, load_encoder().encode(texts), strict=True)) if texts else {}
    for model, sentence in doubtful:
        chances = model.close(vectors[clip(sentence.text, CLOSE_READING_CHARACTERS)]).tolist()
        for act, chance in zip(model.acts, chances, strict=True):
            sentence.acts[act] += _CLOSE_SHARE * (chance - sentence.acts[act])


def _most_doubtful(sentences: list[Sentence], acts: tuple[str, ...], limit: int) -> list[Sentence]:
    """Those that may well do one of these things, and do not plainly do so."""
    pick = itemgetter(*acts)
    stakes = [(sum(pick(s.acts)), s) for s in sentences if max(s.acts.values()) < _PLAIN]
    return [s for stake, s in sorted(stakes, key=lambda pair: -pair[0])[:limit] if stake > _WORTH_A_LOOK]
