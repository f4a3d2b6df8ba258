"""From a user's words to a sentence about them."""

import re

from tracelake.observe.local.particulars import GAP, close_gaps
from tracelake.observe.local.sentences import clip, stems, word_set

_FILLER = re.compile(
    r"^(?:\W*(?:(?:hi|hello|hey|hiya|yo|greetings)(?: there| again| assistant)?|good (?:morning|afternoon"
    r"|evening)"
    r"|yes|yeah|yep|ok|okay|well|um+|uh+|oh|so|actually|also|and|but|alright|great|sure|thanks|thank you"
    r"|sorry"
    r"|one more thing|(?:now|look|listen|see)(?=,)|additionally|by the way)\b[\s,.!:;-]+(?=\w))+",
    re.I,
)
_INTRODUCTION = re.compile(
    r"\b(?:(?i:my name(?: is|'s)) [\w'-]+|(?i:i'?m|i am|this is|it's) [A-Z][a-z]+)(?: [A-Z][a-z]+)?"
    r"(?:,? and\b|,|\.|$) ?|^[A-Z][a-z]+(?: [A-Z][a-z]+)? here[,.] ?"
)
_SIGN_OFF = re.compile(
    r"[,;]? (?:(?:can|could) you (?:please )?(?:help|assist)(?: me)?(?: with (?:that|this))?"
    r"|if (?:that's )?possible"
    r"|please|thanks|thank you)(?=[?.!]*$)",
    re.I,
)
_WISH = re.compile(
    r"(?:i|we)(?:'d| would|'m| am|'re| are| was)?(?: (?:really|just|also|actually|still))?"
    r" (?:(?:calling|reaching out|writing) because i(?:'d)? )?"
    r"(?:like|love|want|wanted|need|needed|wish|looking|searching(?= for)"
    r"|hoping|trying|calling|have(?= to))\b ?",
    re.I,
)
_ORDER = re.compile(
    r"(?:(?:can|could|would|will) you (?:please |also |kindly )*|please,? |kindly )(?=\w)", re.I
)
_POLITE_OPENING = re.compile(
    rf"^(?:{_WISH.pattern}to |{_ORDER.pattern})(?:(?:help|assist) (?:me )?(?:to |with )?|know (?=wh|how))?",
    re.I,
)
_COMMANDS = word_set(
    "add analyse analyze assign book buy calculate cancel change check close commit compare convert create "
    "debug delete deploy describe draft explain find fix forward generate get give help implement install "
    "list look make move open pause plan play plot put reassign refactor refund remind remove rename reply "
    "reschedule reserve reset rewrite run schedule search send set ship show summarise summarize tell "
    "translate turn update upgrade write"
)
_THIRD_PERSON = {
    "i am": "they are", "i'm": "they're", "i was": "they were", "i've": "they've", "i'd": "they'd",
    "i'll": "they'll", "i": "they", "me": "them", "my": "their", "mine": "theirs", "myself": "themselves",
    "we'd": "they'd", "we're": "they're", "we've": "they've",
    "we": "they", "our": "their", "your": "the",
}  # fmt: skip
_FIRST_PERSON = re.compile(rf"\b(?:{'|'.join(_THIRD_PERSON)})\b(?!['.]\w)", re.I)
_NEW_CLAUSE = re.compile(
    r"(?:,? (?:and|but|so)|[,;]) "
    r"(?=I(?:'d like| would like| want| need)|(?:can|could) you\b)"
)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|this|that|these|those|one|so|there|instead|(?<!help )(?<!find )them)\b"
)
_ABOUT_SELF = re.compile(r"(?:i|my|we|our)\b(?!\.)", re.I)
_GAP_RUN = re.compile(rf"{GAP}(?: {GAP})*")
_SPLICE = re.compile(r", (?=they\b)")
_QUESTION = re.compile(r"(?:what|when|where|which|who|why|how|is|are|can|could|do|does|will|should)\b", re.I)


def without_filler(sentence: str) -> str:
    """Drops greetings, self-introductions and sign-offs around the point."""
    core = _FILLER.sub("", _INTRODUCTION.sub("", _FILLER.sub("", sentence)))
    return _SIGN_OFF.sub("", core).strip()


def bare_request(sentences: list[str]) -> str:
    """Without "I would like to" and "can you help me", which say nothing of what is wanted."""
    bare = [_POLITE_OPENING.sub("", sentence) or sentence for sentence in sentences]
    return " ".join(sentence[:1].upper() + sentence[1:] for sentence in bare)


def request_summary(sentences: list[str]) -> str:
    """Reported speech where the grammar allows it, and else a quotation. The sentences still hold gaps."""
    closed = [close_gaps(sentence) for sentence in sentences]
    closed = [sentence.capitalize() if sentence.isupper() else sentence for sentence in closed]
    clauses = [clause for sentence in closed for clause in _NEW_CLAUSE.split(sentence)]
    for at, clause in enumerate(clauses):
        if wish := _as_wish(without_filler(clause)):
            # "I want to cancel it" leans on what came before, and "I need a change" on what follows.
            if at and _POINTS_BACK.search(wish):
                break
            rest = [s for s in closed[1:2] if not at and len(stems(wish)) < 5 and _is_about_self(s)]
            return _sentence(": ".join([wish, *map(_reported, rest)]))
    if _is_about_self(closed[0]):
        return _sentence("said that " + "; ".join(map(_reported, filter(_is_about_self, closed[:2]))))
    text = " ".join(sentences[: 1 if len(sentences[0]) > 100 else 2])
    return f"The user {'asked' if '?' in text or _QUESTION.match(text) else 'wrote'}: {quoted(text, 160)}"


def _as_wish(clause: str) -> str | None:
    if wish := _WISH.match(clause):
        rest = clause[wish.end() :].removeprefix("for ")
        if stems(rest) and not re.search(r"\byou\b|^(?:at|about|because)\b|^\W", rest):
            return f"wanted {_reported(rest)}"
    order = _ORDER.match(clause)
    rest = clause[order.end() if order else 0 :]
    is_command = rest.partition(" ")[0].lower() in _COMMANDS
    if (order or is_command) and len(stems(rest)) > (not is_command) and not re.search(r"\byou\b", rest):
        return f"asked the agent to {_reported(rest[:1].lower() + rest[1:])}"
    return None


def _is_about_self(sentence: str) -> bool:
    return bool(_ABOUT_SELF.match(sentence)) and not re.search(r"\byou\b|\?", sentence, re.I)


def _reported(words: str) -> str:
    return _FIRST_PERSON.sub(lambda found: _THIRD_PERSON[found[0].lower()], words).rstrip(".?!, ")


def _sentence(predicate: str) -> str:
    line = clip(_SPLICE.sub("; ", predicate), 180)
    return f"The user {line}" + ("" if line.endswith("\u2026") else ".")


def quoted(text: str, limit: int = 100) -> str:
    """Ends a sentence. What was taken out is marked, so that nobody is misquoted."""
    line = clip(_GAP_RUN.sub("[\u2026]", text.replace('"', "'")), limit)
    return f'"{line}"' if line.endswith((".", "?", "!", "\u2026", "\u3002", "\uff1f")) else f'"{line}".'
