"""How a segment ended, as far as the transcript shows."""

import re
from dataclasses import dataclass
from functools import cached_property

from tracelake.observe.local.acts import SETBACKS
from tracelake.observe.local.calls import Call
from tracelake.observe.local.causes import INFRASTRUCTURE
from tracelake.observe.local.reading import Reading, Sentence, strongest
from tracelake.observe.local.sentences import name_words

_SUBSTANCE = ("done", "informs", "asks", *SETBACKS)
_REFERRALS = frozenset({"ticket", "case", "incident", "callback"})
_APPRECIATION = re.compile(
    r"\b(?:thank|thx|appreciat|cheers|great|perfect|awesome|excellent|wonderful|nice|cool)", re.I
)


@dataclass(frozen=True)
class Ending:
    reading: Reading

    @cached_property
    def last_word(self) -> list[Sentence]:
        """The agent's last message that is more than a goodbye."""
        agent = self.reading.agent
        telling = [s.position for s in agent if sum(s.acts[act] for act in _SUBSTANCE) > 0.5]
        at = telling[-1] if telling else agent[-1].position if agent else None
        return [sentence for sentence in agent if sentence.position == at]

    @cached_property
    def since_last_call(self) -> list[Sentence]:
        """What the agent said after its last real call; without calls, its last word."""
        if not self.work:
            return self.last_word
        return [sentence for sentence in self.reading.agent if sentence.position > self.work[-1].position]

    @cached_property
    def reaction(self) -> list[Sentence]:
        """What the user said after the agent's last word."""
        after = self.last_word[0].position if self.last_word else -1
        return [sentence for sentence in self.reading.user if sentence.position > after]

    @cached_property
    def parting(self) -> list[Sentence]:
        """The user's last two messages, but never their opening one."""
        places = self.reading.user_turns[1:][-2:]
        return [sentence for sentence in self.reading.user if sentence.position in places]

    @cached_property
    def replies(self) -> list[Sentence]:
        """What the user said once the agent had reacted."""
        first = self.reading.first_reply
        return [sentence for sentence in self.reading.user if first is not None and sentence.position > first]

    @cached_property
    def thanks(self) -> Sentence | None:
        """The user's last word of thanks or approval, unless it was sour or resigned."""
        kind = (s for s in reversed(self.replies) if _APPRECIATION.search(s.text))
        return next((s for s in kind if s.acts["closing"] + s.acts["praise"] + s.acts["agree"] > 0.5), None)

    @cached_property
    def work(self) -> list[Call]:
        """Calls with something to show: no hand-offs, bare `submit()`s or outages that passed."""
        reading = self.reading
        calls = [c for c in reading.calls if not (c.cause in INFRASTRUCTURE and reading.recovered(c))]
        return [
            call for call in calls if call.kind != "handoff" and (call.turn.text or call.turn.ok is not None)
        ]

    @cached_property
    def changes(self) -> list[Call]:
        return [call for call in self.work if call.kind == "write"]

    @cached_property
    def open_failure(self) -> Call | None:
        """A change that never went through, or a last call that did not work."""
        worked = {call.name: call.position for call in self.work if call.worked}
        last_change = self.changes[-1:] if self.changes and self.changes[-1].name not in worked else []
        for call in (*self.work[-1:], *last_change):
            if not call.worked:
                return call
        return None

    @cached_property
    def lost_change(self) -> Call | None:
        """A change that an outage stopped, after which nothing worked but passing the matter on."""
        for call in reversed(self.work):
            if call.kind == "write" and call.failed:
                return call if call.cause in INFRASTRUCTURE else None
            if call.worked and call.kind != "read" and _REFERRALS.isdisjoint(name_words(call.name)):
                return None
        return None

    @cached_property
    def fatal_error(self) -> int | None:
        """An error that nothing followed."""
        errors = self.reading.errors
        return errors[-1][0] if errors and errors[-1][0] > self.reading.last_progress else None

    @cached_property
    def handoff(self) -> int | None:
        for call in self.reading.calls:
            if call.kind == "handoff" and not call.failed:
                return call.position
        chance, said = strongest(self.last_word, "handoff")
        return said.position if said and chance > 0.6 else None

    @cached_property
    def left_waiting(self) -> bool:
        """The agent's question was the last thing said."""
        reading = self.reading
        if reading.turns[-1].role != "agent" or not reading.agent:
            return False
        final = [sentence for sentence in reading.agent if sentence.position == reading.agent_turns[-1]]
        return strongest(final, "asks", "confirms")[0] > 0.6

    @cached_property
    def unanswered(self) -> bool:
        """The user's request was the last thing said."""
        reading = self.reading
        final = [sentence for sentence in reading.user if sentence.position == len(reading.turns) - 1]
        return (
            strongest(final, "request", "detail", "persists")[0] > 0.6
            and strongest(final, "closing")[0] < 0.5
        )
