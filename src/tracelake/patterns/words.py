"""Which words each text uses."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

Bags = csr_array
"""A row for each text, with a 1 for each of its stems."""

_WORD = re.compile(r"[^\W\d_]+")
_STEM_LETTERS = 5


def bags_of_stems(texts: Sequence[str]) -> Bags:
    stems: dict[str, int] = {}
    uses = [
        (row, stems.setdefault(stem, len(stems)))
        for row, text in enumerate(texts)
        for stem in dict.fromkeys(word[:_STEM_LETTERS] for word in _WORD.findall(text.lower()))
    ]
    rows, columns = np.array(uses, np.int64).reshape(-1, 2).T
    return Bags((np.ones(len(rows), np.float32), (rows, columns)), (len(texts), len(stems)))
