"""Ordinary support chats: composed ones to train on, and written ones to measure on.

The public sets are benchmarks, where a chat that looks fine often fails on a detail. These keep the models
sensible about chats that are what they seem.
"""

import codecs
import json
import random
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime

from tracelake.conversations.segment import Segment
from tracelake.conversations.transcript import Role, Turn
from training import EXAMPLES
from training.datasets import Conversation

_TIME = datetime(2026, 1, 1, tzinfo=UTC)
_ROLES: dict[str, Role] = {"U": "user", "A": "agent", "E": "error"}
_READS = ("get_account", "lookup_order", "search_articles", "check_status")
_CHANGES = ("update_account", "issue_refund", "cancel_subscription", "book_appointment", "reset_password")
_ERRORS = ("Request timed out", "503 Service Unavailable", "Invalid amount", "Not found", "Permission denied")


def read_examples(speaker: str) -> dict[str, list[str]]:
    """The written sentences, by what they do."""
    examples: dict[str, list[str]] = defaultdict(list)
    act = ""
    for line in filter(None, (EXAMPLES / f"{speaker}_acts.txt").read_text("utf-8").splitlines()):
        if line.startswith("["):
            act = line.strip("[]")
        else:
            examples[act].append(line)
    return examples


def parse_chat(lines: list[str]) -> Segment:
    """`U: text`, `A: text`, `E: error`, `T: tool {arguments} -> result`, and `F:` for a call that failed.

    `D: document` (retrieved, or blank for nothing found) and `O: tools on offer` belong to the next turn.
    """
    turns, extras = [], {}
    for at, line in enumerate(lines):
        kind, _, text = line.partition(":")
        text = text.removeprefix(" ")
        if kind == "D":
            extras["documents"] = (text,) if text else ()
            continue
        if kind == "O":
            extras["available_tools"] = tuple(text.split())
            continue
        if kind not in _ROLES:
            call, _, result = text.partition(" ->")
            text = result.removeprefix(" ")
            name, arguments = call.split(" ", 1)
            extras |= {"tool": name, "arguments": arguments, "ok": kind == "T"}
        turns.append(Turn(_ROLES.get(kind, "tool"), f"s{at}", _TIME, text, **extras))
        extras = {}
    return Segment({}, [], turns, ())


def read_chats(name: str) -> list[tuple[str, list[str]]]:
    """The heading and the lines of each chat in a file of examples."""
    blocks = (EXAMPLES / name).read_text("utf-8").strip().split("\n\n")
    return [(heading.removeprefix("# "), lines) for heading, *lines in map(str.splitlines, blocks)]


def written_chats() -> list[Conversation]:
    """Each opens with `# resolution feeling`. No model trains on them."""
    return [_labelled(lines, *heading.split()) for heading, lines in read_chats("support_chats.txt")]


def _labelled(lines: list[str], resolution: str, feeling: str) -> Conversation:
    labels = {
        "resolution": resolution,
        "feeling": feeling,
        "success": str(int(resolution == "resolved")),
        "user_annoyed": str(int(feeling == "negative")),
    }
    return Conversation(labels, [parse_chat(lines)])


def composed_chats(count: int) -> list[Conversation]:
    composer = _Composer(random.Random(0))
    chats = [composer.compose() for _ in range(count)]
    return [_in_cipher(chat) if at % 6 == 5 else chat for at, chat in enumerate(chats)]


def _in_cipher(chat: Conversation) -> Conversation:
    """Stands for a chat in another language, where only the structure can be read."""
    (segment,) = chat.segments
    turns = [
        replace(turn, text=codecs.encode(turn.text, "rot13")) if turn.role in ("user", "agent") else turn
        for turn in segment.turns
    ]
    return Conversation(chat.labels | {"user_annoyed": None}, [replace(segment, turns=turns)])


class _Composer:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.examples = {"U": read_examples("user"), "A": read_examples("agent")}
        self.lines: list[str] = []
        self.acts: list[str] = []

    def say(self, speaker: str, *acts: str) -> None:
        """An act such as `a/b/` is one of a, b and nothing."""
        chosen = [act for options in acts if (act := self.chance.choice(options.split("/")))]
        if chosen:
            self.acts += chosen
            self.lines.append(
                f"{speaker}: " + " ".join(self.chance.choice(self.examples[speaker][a]) for a in chosen)
            )

    def call(self, names: tuple[str, ...], *, ok: bool) -> None:
        arguments = {"reference": "4417", "note": "as asked " * self.chance.randrange(8)}
        found = json.dumps({"status": "ok", "details": "on file " * self.chance.randrange(40)})
        result = found if ok else self.chance.choice(_ERRORS)
        self.lines.append(
            f"{'T' if ok else 'F'}: {self.chance.choice(names)} {json.dumps(arguments)} -> {result}"
        )

    def maybe(self, share: float) -> bool:
        return self.chance.random() < share

    def compose(self) -> Conversation:
        self.lines, self.acts = [], []
        self.say("U", "opening//", "request", "annoyed" if self.maybe(0.06) else "detail/opening///")
        for _ in range(self.chance.choice((0, 0, 1, 1, 2, 3))):
            self.say("A", "courtesy/", "asks/asks/confirms")
            self.say("U", "annoyed/repeat/correction" if self.maybe(0.08) else "detail/detail/agree")
        if self.maybe(0.06):
            self.lines.append(f"E: {self.chance.choice(_ERRORS[:2])}")
        has_tools = self.maybe(0.7)
        for _ in range(self.chance.randrange(3) * has_tools):
            self.call(_READS, ok=True)
        resolution = self._end_well(has_tools) if self.maybe(0.6) else self._end_badly(has_tools)
        if self.lines[-1].startswith("U") and self.maybe(0.5):
            self.say("A", "courtesy")
        feeling = "neutral"
        if self.acts[-2:].count("praise"):
            feeling = "positive"
        elif {"annoyed", "letdown", "repeat"} & set(self.acts):
            feeling = "negative"
        return _labelled(self.lines, resolution, feeling)

    def _end_well(self, has_tools: bool) -> str:
        if self.maybe(0.45):
            self.say("A", "informs", "informs/", "courtesy/")
        else:
            if has_tools:
                names = (self.chance.choice(_CHANGES),)
                if self.maybe(0.15):
                    self.call(names, ok=False)
                self.call(names, ok=True)
            self.say("A", "done", "informs/", "courtesy/")
        if self.maybe(0.7):
            self.say("U", "agree//", "closing/closing/praise")
        return "resolved"

    def _end_badly(self, has_tools: bool) -> str:
        match self.chance.choice(
            ("cannot", "cannot", "other", "other", "false", "error", "silence", "no use", "no use")
        ):
            case "cannot" | "false" as how:
                if has_tools or how == "false":
                    self.call(
                        self.chance.choice((_CHANGES, _CHANGES, _READS)) if how == "cannot" else _CHANGES,
                        ok=False,
                    )
                self.say(
                    "A", "done" if how == "false" else "cannot", "courtesy/handoff//" * (how == "cannot")
                )
                self.say("U", "closing/" if how == "false" else "closing/annoyed/letdown/give_up//")
            case "other":
                self.say("A", "courtesy/", "not_found/refuses/handoff/confused", "courtesy/")
                self.say("U", "closing/annoyed/letdown/give_up/human/")
            case "error":
                self.lines.append(f"E: {self.chance.choice(_ERRORS)}")
            case "silence":
                self.say("A", "courtesy/", "asks/asks/confirms/promise")
                self.say("U", "give_up/annoyed/detail///")
                return "abandoned"
            case _:
                self.say("A", "informs/informs/asks")
                self.say("U", "persists/persists/correction/annoyed/give_up", "annoyed/give_up/human//")
                return "abandoned"
        return "blocked"
