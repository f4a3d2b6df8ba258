"""A segment as every detector sees it: its calls, its errors, and what each sentence does."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import itemgetter

from tracelake.conversations.segment import Segment
from tracelake.conversations.transcript import Turn
from tracelake.observe.local.calls import Call
from tracelake.observe.local.causes import Cause, cause_of
from tracelake.observe.local.sentences import split_sentences

_MESSAGES_AT_EACH_END = 20
"""Of each speaker. Calls and errors are read wherever they are."""
_WHETHER = re.compile(r"(?:do(?:es)?|did|is|are|was|were|has|have|any)\b(?! you\b)", re.I)


@dataclass(slots=True)
class Sentence:
    position: int
    """Its message's place among the segment's turns."""
    text: str
    acts: dict[str, float]
    """The chance of each thing that it may be doing. See `acts.py`."""
    foreign: bool = False
    """Not in English, so its acts are unknown."""


class Reading:
    def __init__(self, segment: Segment) -> None:
        self.segment = segment
        self.turns = segment.turns
        self.calls = [Call(at, turn) for at, turn in enumerate(self.turns) if turn.role == "tool"]
        self.errors: list[tuple[int, Cause]] = [
            (at, cause_of(turn.text)) for at, turn in enumerate(self.turns) if turn.role == "error"
        ]
        self.user_turns = self._spoken("user")
        self.agent_turns = self._spoken("agent")
        self.user = self._sentences(self.user_turns)
        self.agent = self._sentences(self.agent_turns)

    def _spoken(self, role: str) -> list[int]:
        return [at for at, turn in enumerate(self.turns) if turn.role == role and turn.text.strip()]

    def _sentences(self, positions: list[int]) -> list[Sentence]:
        if len(positions) > 2 * _MESSAGES_AT_EACH_END:
            positions = positions[:_MESSAGES_AT_EACH_END] + positions[-_MESSAGES_AT_EACH_END:]
        return [Sentence(at, text, {}) for at in positions for text in split_sentences(self.turns[at].text)]

    def spans(self, *positions: int) -> tuple[str, ...]:
        """Evidence, from places among the turns."""
        return tuple(dict.fromkeys(self.turns[at].span_id for at in positions))[:5]

    @cached_property
    def first_reply(self) -> int | None:
        """Where the agent first reacted to the user. A greeting that came before them is no reply."""
        asked = self.user_turns[0] if self.user_turns else -1
        later = range(asked + 1, len(self.turns))
        return next((at for at in later if self.turns[at].role in ("agent", "tool", "error")), None)

    @cached_property
    def last_success(self) -> dict[str, int]:
        """By tool name."""
        return {call.name: call.position for call in self.calls if not call.failed}

    def recovered(self, call: Call) -> bool:
        return self.last_success.get(call.name, -1) > call.position

    @cached_property
    def last_progress(self) -> int:
        """The last reply or working call, or -1."""
        return max([*self.agent_turns[-1:], *self.last_success.values()], default=-1)

    def calls_before(self, position: int) -> list[Call]:
        return self.calls[: bisect_left(self.calls, position, key=lambda call: call.position)]

    def asked_whether(self, position: int) -> bool:
        """The user's last message before a turn asked how things stand, and not for something to be done."""
        asked = max((at for at in self.user_turns if at < position), default=None)
        said = [sentence for sentence in self.user if sentence.position == asked]
        return bool(said and _WHETHER.match(said[-1].text))

    def was_given(self, value: str, position: int) -> bool:
        """Whether the agent had this from a user, a prompt, a document or a tool before a turn."""
        text, ends = self._sources
        return text.find(value.lower(), 0, ends[position]) >= 0

    def given_before(self, position: int) -> str:
        """In lower case."""
        text, ends = self._sources
        return text[: ends[position]]

    @cached_property
    def _sources(self) -> tuple[str, list[int]]:
        parts = ["\n".join(map(_source_text, self.segment.context)), *map(_source_text, self.turns)]
        return "".join(parts), list(accumulate(map(len, parts)))


def _source_text(turn: Turn) -> str:
    own = turn.text if turn.role in ("system", "user", "tool") else ""
    return "\n".join((own, *(turn.documents or ()), "")).lower()


def strongest(sentences: list[Sentence], *acts: str) -> tuple[float, Sentence | None]:
    """The sentence most likely to do one of these things, with that chance."""
    pick, each = itemgetter(*acts), [sentence.acts for sentence in sentences]
    chances: list[float] = list(map(pick, each) if len(acts) == 1 else map(sum, map(pick, each)))
    best = max(chances, default=0.0)
    return best, sentences[chances.index(best)] if sentences else None
