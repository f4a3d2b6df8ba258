"""Writes the names and descriptions of patterns: from their own texts, or with a language model."""

from collections.abc import Mapping
from functools import cached_property
from itertools import chain, count
from typing import TYPE_CHECKING

import polars as pl
from pydantic import BaseModel

from tracelake.observe.masking import mask
from tracelake.patterns.identity import Pattern
from tracelake.patterns.phrases import HEADING, MAX_NAME_CHARACTERS, candidate_names, one_line, typical
from tracelake.run import Run

if TYPE_CHECKING:
    from tracelake.models.chat import Chat

_EXAMPLES = 5
_QUOTES = 3
_QUOTE_CHARACTERS = 200
_TEXTS_PER_PROMPT = 12
_MAX_DESCRIPTION_CHARACTERS = 500
_INSTRUCTIONS = (
    "The observations are typical of one recurring pattern in an AI agent's conversations. Give it a name: "
    "a specific phrase of two to eight words, as an engineer would title it. "
    "Then a description: one sentence on what the observations have in common. Keep the names of tools and "
    "the causes of errors. Leave out people, ids and other details of single conversations."
)


class Naming(BaseModel):
    name: str
    description: str


def typical_ids(members: pl.DataFrame) -> list[str]:
    """A few observations, of different wordings where there are any."""
    ids = chain(
        typical(members, _EXAMPLES)["observation_id"], members["observation_id"].sort().head(_EXAMPLES)
    )
    return list(dict.fromkeys(ids))[:_EXAMPLES]


def write_locally(pattern: Pattern, members: pl.DataFrame, peers: list[Pattern]) -> None:
    """Writes its description, and its name if it has none."""
    quoted = typical(members, _QUOTES)
    is_request = pattern["lens"] == "user_intent"
    topics = (mask(HEADING.sub("", topic) if is_request else topic).rstrip(".") for topic in quoted["topic"])
    texts = list(dict.fromkeys(one_line(topic, _QUOTE_CHARACTERS) for topic in topics))
    if is_request:
        pattern["description"] = f"Requests such as {_quotations(texts)}"
    else:
        first = texts[0]
        others = f" Also worded as {_quotations(texts[1:])}" if texts[1:] else ""
        opening = first[0].lower() + first[1:] if first.startswith(("The ", "A ", "What ")) else first
        pattern["description"] = f"Conversations in which {opening}.{others}"
    sources = [*(pattern["named_from"] or []), *quoted["observation_id"]]
    if pattern["name"] is None:
        candidates = [(mask(name), id) for name, id in candidate_names(members, whole=not is_request)]
        best, source = candidates[0] if candidates else ("Unnamed", sources[-1])
        numbered = ((f"{best} ({number})", source) for number in count(2))
        taken = _taken(peers)
        name, source = next(
            c for c in chain(candidates or [(best, source)], numbered) if c[0].casefold() not in taken
        )
        pattern |= {"name": name, "named_by": "local"}
        sources = [source, *quoted["observation_id"]]
    pattern["named_from"] = sorted(set(sources))


def _quotations(texts: list[str]) -> str:
    *others, last = (f"\u201c{text}\u201d" for text in texts)
    return f"{', '.join(others)} and {last}." if others else f"{last}."


def _taken(peers: list[Pattern]) -> set[str]:
    # A retired pattern keeps its name to itself, since it may come back.
    return {peer["name"].casefold() for peer in peers if peer["name"] and not peer["replacement_pattern_id"]}


class Namer:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.unanswered: list[str] = []
        """For each pattern that the model did not name, why."""

    @cached_property
    def _chat(self) -> Chat | None:
        from tracelake.models.chat import open_chat

        return open_chat(self._run) if self._run.settings.patterns.llm_names else None

    def write(self, due: list[Pattern], members: Mapping[str, pl.DataFrame], peers: list[Pattern]) -> None:
        """Describes the patterns that are new or have changed. One that has a name keeps it."""
        if not due:
            return
        shown = [typical(members[pattern["pattern_id"]], _TEXTS_PER_PROMPT) for pattern in due]
        for pattern, texts, answer in zip(due, shown, self._ask(due, shown), strict=True):
            is_new = pattern["name"] is None
            write_locally(pattern, members[pattern["pattern_id"]], peers)
            if answer:
                name = one_line(mask(answer.name), MAX_NAME_CHARACTERS).strip('."')
                if is_new and name and name.casefold() not in _taken([p for p in peers if p is not pattern]):
                    pattern |= {"name": name, "named_by": "llm"}
                pattern["description"] = one_line(mask(answer.description), _MAX_DESCRIPTION_CHARACTERS)
                pattern["named_from"] = sorted({*pattern["named_from"], *texts["observation_id"]})

    def _ask(self, due: list[Pattern], shown: list[pl.DataFrame]) -> list[Naming | None]:
        if self._chat is None:
            return [None] * len(due)
        from tracelake.models.chat import Prompt, Unanswered

        prompts = [
            Prompt(
                {
                    "lens": pattern["lens"],
                    "observations": [one_line(topic, 2 * _QUOTE_CHARACTERS) for topic in texts["topic"]],
                },
                accepts=lambda answer: bool(answer.name.strip() and answer.description.strip()),
            )
            for pattern, texts in zip(due, shown, strict=True)
        ]
        answers = self._chat.ask(_INSTRUCTIONS, prompts, Naming)
        self.unanswered += [answer.reason for answer in answers if isinstance(answer, Unanswered)]
        return [None if isinstance(answer, Unanswered) else answer for answer in answers]
