"""Each model call repeats what came before. This finds what a call adds."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec


class Item(NamedTuple):
    """One thing said or done within a message."""

    kind: Literal["system", "user", "assistant", "reasoning", "call", "result"]
    text: str = ""
    """The words, a call's arguments, or its result."""
    call_id: str | None = None
    tool: str | None = None
    ok: bool | None = None
    finish_reason: str | None = None

    @property
    def signature(self) -> tuple[str, str | None, str]:
        return (self.kind, self.call_id, "") if self.call_id else (self.kind, self.tool, self.text.strip())

    @property
    def from_model(self) -> bool:
        return self.kind in ("assistant", "call")


def read_json(text: str | None) -> Any:
    try:
        return None if text is None else msgspec.json.decode(text)
    except ValueError, RecursionError:
        return text


def as_words(value: Any) -> str:
    return "" if value is None else value if type(value) is str else msgspec.json.encode(value).decode()


def read_items(messages: str | None) -> list[Item]:
    """From a `gen_ai.input.messages` or `gen_ai.output.messages` column."""
    found = read_json(messages)
    if type(found) is not list:
        return []
    return [item for message in found if type(message) is dict for item in _items(message)]


def _items(message: dict[str, Any]) -> Iterator[Item]:
    parts = message.get("parts")
    parts = [part for part in parts if type(part) is dict] if type(parts) is list else []

    def joined(kind: str) -> str:
        return "\n".join(as_words(part.get("content")) for part in parts if part.get("type") == kind)

    if (reasoning := joined("reasoning")).strip():
        yield Item("reasoning", reasoning)
    for part in parts:
        if part.get("type") == "tool_call_response":
            ok = not part["is_error"] if "is_error" in part else None
            yield Item("result", as_words(part.get("response")), *_call_names(part), ok=ok)
    role, reason = message.get("role"), as_words(message.get("finish_reason")) or None
    # An empty answer is worth showing only when something cut it off.
    if (text := joined("text")).strip() or (reason in ("length", "max_tokens", "content_filter")):
        yield Item(role if role in ("system", "user") else "assistant", text, finish_reason=reason)
    for part in parts:
        if part.get("type") == "tool_call":
            yield Item("call", as_words(part.get("arguments")), *_call_names(part))


def _call_names(part: dict[str, Any]) -> tuple[str | None, str | None]:
    return as_words(part.get("id")) or None, as_words(part.get("name")) or None


class History:
    """What one conversation has had so far. Things are counted, since a user may well say "yes" twice."""

    def __init__(self) -> None:
        self._seen: Counter[object] = Counter()

    def add(self, item: Item) -> None:
        self._seen[item.signature] += 1

    def has(self, item: Item) -> bool:
        return item.signature in self._seen

    def take_new(self, items: list[Item]) -> list[Item]:
        """The items of a call's input that are not repeats, whether or not its start was trimmed off."""
        counts: Counter[object] = Counter()
        new: list[Item] = []
        for item in items:
            counts[signature := item.signature] += 1
            if counts[signature] > self._seen[signature]:
                new.append(item)
            elif item.from_model:
                # Whatever precedes a known answer is old, even if it has been reworded or summarised since.
                new = [earlier for earlier in new if earlier.kind == "system"]
        for signature_seen, count in counts.items():
            self._seen[signature_seen] = max(self._seen[signature_seen], count)
        return new
