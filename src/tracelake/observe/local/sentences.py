"""Messages as sentences, and sentences as words."""

import re
from functools import lru_cache

_MESSAGE_ENDS = 700
"""Characters read at each end of a long message. People state their point first or last."""
_SENTENCE_CHARACTERS = 300
_PLAIN = {ord("\u2019"): "'", ord("\u2018"): "'", ord("\u201c"): '"', ord("\u201d"): '"', ord("\u2014"): ", "}
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)", re.S)
_BOUNDARY = re.compile(
    r"[.!?](?<!\b[DM][rs]\.)(?<!\bMrs\.)(?<!\bSt\.)(?<!\b[a-zA-Z]\.[a-zA-Z]\.)(?<!\bvs\.)[\"')]?\s+"
    r"|[\n\u3002]"
)
_LETTER = re.compile(r"[^\W\d_]")
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|\d+|[?!]")
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")


def word_set(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())


FUNCTION_WORDS = word_set(
    "i i'm i'd i've i'll my you your you're we our it it's its is are be been the this that that's these "
    "those and "
    "or but if to of for with from at about have has had does did can can't could would should not don't "
    "what when "
    "where which who how why there here they them their any some all just also please like want need help "
    "was were "
    "will get yes now then than into"
)


def split_sentences(message: str) -> list[str]:
    """A message's prose, without code blocks, tables and Markdown's marks."""
    if "```" in message or "<!--" in message:
        message = _CODE_BLOCK.sub("\n", message)
    if len(message) > 2 * _MESSAGE_ENDS:
        head, tail = message[:_MESSAGE_ENDS], message[-_MESSAGE_ENDS:]
        message = f"{head.rpartition(' ')[0] or head}\n{_BOUNDARY.split(tail, 1)[-1]}"
    if not message.isascii():
        message = message.translate(_PLAIN)
    message = message.replace("**", "")
    pieces, start = [], 0
    for boundary in _BOUNDARY.finditer(message):
        pieces.append(message[start : boundary.end()])
        start = boundary.end()
    pieces.append(message[start:])
    trimmed = (piece.strip().lstrip("#>*-\u2022 ")[:_SENTENCE_CHARACTERS] for piece in pieces)
    return [piece for piece in trimmed if _LETTER.search(piece) and piece[0] != "|"]


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def name_words(identifier: str) -> list[str]:
    """`calendar.createEvent` gives calendar, create and event."""
    return [part.lower() for part in _NAME_PART.findall(identifier)]


def clip(text: str, limit: int) -> str:
    """One line of about `limit` characters at most, cut between words where there are any."""
    line = " ".join(text[: 4 * limit].split())
    if len(line) <= limit:
        return line
    return (line[:limit].rpartition(" ")[0] or line[:limit]).rstrip(",;: ") + "\u2026"


def stems(text: str) -> frozenset[str]:
    """The content words, cut short so that "cancelled" meets "cancellation"."""
    return frozenset(filter(None, map(_stem, words(text))))


@lru_cache(maxsize=16_384)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)[:5] if len(word) > 2 and word not in FUNCTION_WORDS else ""


def overlap(part: frozenset[str], whole: frozenset[str]) -> float:
    """The share of `part` that `whole` holds."""
    return len(part & whole) / len(part) if part else 0.0
