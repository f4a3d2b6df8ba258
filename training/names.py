"""Lists the encoder's words that are people's names: `python -m training.names DATA`."""

import argparse
import re
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from tracelake.observe.local.sentences import word_set
from tracelake.observe.local.shipped import pack_terms
from training import WEIGHTS
from training.acts import encoder_words
from training.datasets import read_set
from training.vectors import VectorCache

_SEEDS = word_set(
    "james mary john patricia robert jennifer michael linda david susan sarah daniel emily ahmed fatima "
    "carlos "
    "maria sofia ivan olga raj chen kim yusuf ali hans pierre luca anna emma noah liam olivia tom ben sam "
    "kate "
    "lucy smith johnson garcia patel nguyen lopez miller phil steve amy"
)
_PRODUCTS = word_set(
    "alexa claude jenkins sony oracle tesla dell cassandra ruby julia apache monzo ford zelle"
)
_COUNT = 1_500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--cache", type=Path, default=Path("build/training"), help="Where to keep vectors.")
    options = parser.parse_args()
    # Agents capitalise names, so a word that they write in lower case is not one.
    written = Counter(
        word
        for name in ("tau_retail", "tau_airline", "sgd", "swe_mini", "agent_failures")
        for conversation in read_set(options.data / name)
        for turn in conversation.segments[0].turns
        if turn.role == "agent"
        for word in re.findall(r"(?<= )[a-z]+(?=[ ,])", turn.text)
    )
    words = encoder_words()
    vectors = VectorCache(options.cache).encode(words)
    is_name = np.array([word in _SEEDS for word in words])
    is_plain = (
        np.array([written[word] > 1 or len(word) < 3 or word in _PRODUCTS for word in words]) & ~is_name
    )
    for count in (500, _COUNT):
        model = LogisticRegression(C=3, class_weight="balanced", max_iter=300)
        scores = model.fit(vectors, is_name, 1 + 5 * is_plain).decision_function(vectors)
        is_name[np.argsort(-np.where(is_plain, -np.inf, scores))[:count]] = True
    np.savez_compressed(WEIGHTS / "names.npz", names=pack_terms(sorted(np.array(words)[is_name])))


if __name__ == "__main__":
    main()
