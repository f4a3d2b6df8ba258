"""The messages of one line of a chat log, and which conversation they belong to if it has no id."""

from collections import defaultdict, deque

from tracelake.ingest.readers import Reading
from tracelake.ingest.values import Json, content_key, key_as_id

# An opening this long is unlikely to start two conversations.
_DISTINCTIVE_OPENING = 200


class Thread:
    def __init__(self, messages: list[Json]) -> None:
        # Set apart, since a system prompt often changes from call to call.
        self.system = [message for message in messages if message["role"] == "system"]
        self.messages = [message for message in messages if message["role"] != "system"]
        self.hashes: list[int] = []
        """Of the history up to and including each message."""
        self.turn_ids: list[str] = []
        """For each message, an id of the user's latest words."""
        self.tool_calls: dict[int, list[list[Json]]] = defaultdict(list)
        """By position, each call that a message makes with its result, which is empty if there is none."""
        history, turn = 0, ""
        waiting: dict[object, deque[list[Json]]] = defaultdict(deque)
        for position, message in enumerate(self.messages):
            # A response comes back in the next request without its reasoning and finish reason.
            parts = [
                part
                for part in message["parts"]
                if part["type"] in ("text", "tool_call", "tool_call_response")
            ]
            history = content_key([history, message["role"], parts])
            turn = key_as_id(content_key(parts)) if message["role"] == "user" else turn
            self.hashes.append(history)
            self.turn_ids.append(turn)
            for part in parts:
                if part["type"] == "tool_call":
                    exchange: list[Json] = [part, {}]
                    self.tool_calls[position].append(exchange)
                    waiting[part["id"]].append(exchange)
                elif part["type"] == "tool_call_response" and (calls := waiting[part["id"]] or waiting[None]):
                    calls.popleft()[1] = part


def find_conversation(thread: Thread, user_id: str | None, is_pair: bool, reading: Reading) -> str:
    """Lines are one conversation while each continues the last. One that departs from it starts another."""
    hashes = [content_key([user_id, each]) for each in thread.hashes] if user_id else thread.hashes
    if not hashes:
        return key_as_id(content_key([user_id, thread.system]))
    opening = _end_of_opening(thread)
    shared = next((at for at in reversed(range(len(hashes))) if hashes[at] in reading.threads), -1)
    found = reading.threads.get(hashes[shared], "")
    if shared == len(hashes) - 1:
        return found
    continues = reading.thread_ends.get(found) == hashes[shared]
    if not continues and shared < opening:
        # Named by its opening, a conversation is recognised in any file. Only where lines are whole
        # conversations that might open alike is it named by all that it says.
        parts = (part for message in thread.messages[: opening + 1] for part in message["parts"])
        length = sum(len(part["content"]) for part in parts if part["type"] == "text")
        found = key_as_id(hashes[opening if is_pair or length >= _DISTINCTIVE_OPENING else -1])
    elif not continues:
        found = key_as_id(hashes[shared + 1])
    reading.thread_ends[found] = hashes[-1]
    for each in hashes:
        reading.threads.setdefault(each, found)
    return found


def _end_of_opening(thread: Thread) -> int:
    """The position of the first answer to the user, or else of the last message."""
    asked = False
    for position, message in enumerate(thread.messages):
        if asked and message["role"] == "assistant":
            return position
        asked |= message["role"] == "user"
    return len(thread.messages) - 1
