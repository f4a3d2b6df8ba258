"""Which words each text uses, and which texts differ only in the thing that they name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from tracelake.patterns.centres import Labels, renumbered

type Bags = csr_array
"""A row for each text, with a 1 for each of its stems."""

_WORD = re.compile(r"[^\W\d_]+")
_STEM_LETTERS = 5
_DETERMINERS = {"the", "a", "an", "my", "our", "their", "this", "these"}
_MAX_THING_WORDS = 3
_MAX_FRAME_WORDS = 30
_MIN_THINGS = 5


def bags_of_stems(texts: Sequence[str]) -> Bags:
    stems: dict[str, int] = {}
    uses = [
        (row, stems.setdefault(stem, len(stems)))
        for row, text in enumerate(texts)
        for stem in dict.fromkeys(word[:_STEM_LETTERS] for word in _WORD.findall(text.lower()))
    ]
    rows, columns = np.array(uses, np.int64).reshape(-1, 2).T
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(texts), len(stems)))


def number_frames(texts: Sequence[str]) -> Labels:
    """Equal for "The tent arrived damaged" and "The stove arrived damaged". Most texts get their own.

    Things are told from intents by turning up in several sentences that each name many of them.
    """
    slots = [(row, *slot) for row, text in enumerate(texts) for slot in _slots(text)]
    things = defaultdict(set)
    for _, frame, thing in slots:
        things[frame].add(thing)
    uses = Counter(thing for own in things.values() if len(own) >= _MIN_THINGS for thing in own)
    # "Return the _" and "Return the _ please" are hardly two sentences, so it takes three.
    variety = {frame: sum(uses[thing] >= 3 for thing in own) for frame, own in things.items()}
    numbers, firsts = np.arange(len(texts)), dict[str, int]()
    for row, frame, thing in sorted(slots, key=lambda slot: variety[slot[1]]):
        if variety[frame] >= _MIN_THINGS and uses[thing] >= 2:
            numbers[row] = len(texts) + firsts.setdefault(frame, len(firsts))
    return renumbered(numbers)


def _slots(text: str) -> Iterator[tuple[str, str]]:
    """Each way to read a text as a frame with a gap, and the thing in that gap."""
    words = _WORD.findall(text.lower())[:_MAX_FRAME_WORDS]
    for start, word in enumerate(words, 1):
        if word in _DETERMINERS:
            for end in range(start + 1, min(start + _MAX_THING_WORDS, len(words)) + 1):
                if len(words) - (end - start) > 1:
                    yield " ".join([*words[:start], "_", *words[end:]]), " ".join(words[start:end])
