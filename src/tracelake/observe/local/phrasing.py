"""From a user's words to a sentence about them."""

import re

from tracelake.observe.local.sentences import clip, word_set

_FILLER = re.compile(
    r"^(?:\W*(?:(?:hi|hello|hey|hiya|yo|greetings)(?: there| again| assistant)?|good (?:morning|afternoon"
    r"|evening)"
    r"|yes|yeah|yep|ok|okay|well|um+|uh+|oh|so|actually|also|and|but|alright|great|sure|thanks|thank you"
    r"|sorry"
    r"|one more thing|additionally|by the way)\b[\s,.!:;-]+(?=\w))+",
    re.I,
)
_INTRODUCTION = re.compile(
    r"\b(?:(?i:my name(?: is|'s)) [\w'-]+|(?i:i'?m|i am|this is|it's) [A-Z][a-z]+)(?: [A-Z][a-z]+)?"
    r"(?:,? and\b|,|\.|$) ?"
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
    r"(?:like|love|want|wanted|need|needed|wish|looking|hoping|trying|calling|have(?= to))\b ?",
    re.I,
)
_ORDER = re.compile(r"(?:(?:can|could|would|will) you (?:please |also |kindly )*|please,? )(?=\w)", re.I)
_POLITE_OPENING = re.compile(
    rf"^(?:{_WISH.pattern}to |{_ORDER.pattern})(?:(?:help|assist) (?:me )?(?:to |with )?|know (?=wh|how))?",
    re.I,
)
_COMMANDS = word_set(
    "add book buy cancel change check close create delete find fix forward get give help list look make move "
    "play "
    "reassign refund remind remove reply reserve reset schedule search send set show summarize tell "
    "translate turn "
    "update write explain"
)
_THIRD_PERSON = {
    "i am": "they are", "i'm": "they're", "i was": "they were", "i've": "they've", "i'd": "they'd",
    "i'll": "they'll", "i": "they", "me": "them", "my": "their", "mine": "theirs", "myself": "themselves",
    "we": "they", "our": "their", "your": "the",
}  # fmt: skip
_FIRST_PERSON = re.compile(rf"\b(?:{'|'.join(_THIRD_PERSON)})\b(?!['.]\w)", re.I)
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
    first = sentences[0]
    if (wish := _WISH.match(first)) and len(" ".join(sentences)) - len(first) < 1.5 * len(first):
        rest = first[wish.end() :]
        if rest and not re.search(r"\byou\b|^at\b", rest):
            return f"The user wanted {_reported(rest.removeprefix('for '))}."
    order = _ORDER.match(first)
    if len(sentences) == 1 and (order or first.partition(" ")[0].lower() in _COMMANDS):
        rest = _reported(first[order.end() if order else 0 :])
        return f"The user asked the agent to {rest[:1].lower()}{rest[1:]}."
    text = " ".join(sentences)
    return f"The user {'asked' if '?' in text or _QUESTION.match(text) else 'wrote'}: {quoted(text, 160)}"


def _reported(words: str) -> str:
    return clip(_FIRST_PERSON.sub(lambda found: _THIRD_PERSON[found[0].lower()], words), 160).rstrip(".?!, ")


def quoted(text: str, limit: int = 100) -> str:
    """Ends a sentence."""
    line = clip(text.replace('"', "'"), limit)
    return f'"{line}"' if line.endswith((".", "?", "!", "\u2026", "\u3002", "\uff1f")) else f'"{line}".'
