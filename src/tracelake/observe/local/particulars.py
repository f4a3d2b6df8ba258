"""Takes out what is particular to one conversation, so that the same thing reads alike in all of them."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from tracelake.observe.local.sentences import clip
from tracelake.observe.local.shipped import load_weights, unpack_terms

GAP = "\ue000"
"""Stands where an id, date, place or title was, until `close_gaps`."""

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_CONTACT = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\b(?:https?://|www\.)\S*[\w/]")
_ADDRESS = re.compile(
    r"\b\d{1,5}\w? (?:[A-Za-z]+ ){1,3}(?i:street|st|avenue|ave|road|rd|drive|dr|lane|ln|boulevard|blvd|way"
    r"|court|place|terrace)\b(?:,? (?:(?!I\b)[A-Z][\w-]+|\d+)\b){0,8}"
)
_DATE = re.compile(
    rf"\b(?:{_MONTH}\.? (?:the )?{_DAY}|(?:the )?{_DAY} (?:of )?(?:{_MONTH}|(?:this"
    rf"|next) month))\b(?:,? \d{{4}})?"
    r"|\b\d{1,2}(?::\d\d)? ?(?:[ap]m\b|[ap]\.m\.|o'clock)",
    re.I,
)
_WEEKDAY = re.compile(
    r"\b(?:(?:next|this|last|every) )?(?:mon|tues|wednes|thurs|fri|satur|sun)day\b(?: (?:next|this) week)?",
    re.I,
)
_MONEY = re.compile(
    r"[$\u00a3\u20ac\u00a5] ?\d(?:[\d,.]{0,15}\d)?k?\b"
    r"|\b\d(?:[\d,.]{0,15}\d)? ?(?:[$\u00a3\u20ac]|(?:dollars?|euros?|pounds?|usd|eur|gbp)\b)",
    re.I,
)
_COUNT = re.compile(
    r"(?<![\w#.:/<>=-])(?<!\ba )(?<!\ban )\d{1,3}(?:\.\d+)?(?= [a-z]{2,20}[^su\W]s\b| people\b)"
)
_NEEDS_A_FIGURE = re.compile(r"\b(?:an?|the|my|than|under|over|below|above|least|most) $")
_TOKEN = re.compile(r"#?[A-Za-z0-9_]+(?:[-./:,][A-Za-z0-9_]+)*%?")
_TERM = re.compile(r"[23][A-Za-z]{1,2}|[A-Za-z]{1,5}\d|[a-z]{3,8}(?:8|16|32|64)|401k|[45][gGkK]|[iI]18n")
"""Words that hold a digit and are no id: 2FA, S3, float16."""
_DIGIT = re.compile(r"\d")
_TITLED = re.compile(r"\b(?:the )?(Dr|Mr|Mrs|Ms|Prof)\b\.? [^\W\d_][\w'-]*(?: [A-Z][a-z][\w'-]*)?")
_INTRODUCED = re.compile(r"\b(?i:my name is|my name's|under the name) [\w'-]+(?: [A-Z][a-z][\w'-]*){0,2}")
_MAYBE_PERSON = re.compile(
    r"\b[A-Z][a-z]{2,}\b(?: [A-Z][a-z][A-Za-z]*\b)?|\b[a-z]{3,}(?='s| is | has)"
    r"|(?:(?<=\bto )|(?<=\bfor )|(?<=\bwith |\bfrom |\bmeet |\bcall |\btell ))[a-z]{3,}"
)
_JOURNEY = re.compile(
    r"\b(?:in|(?:flights?|fly|flying|trains?|bus|trip|travel\w*|going|ride) (?:\w+ \w+ )?(?:to|from)) $"
)
"""What comes next is a place, though people are called Milan and Florence too."""
_QUOTED = re.compile(r"""(?<!\w)(?:'[^'\n]{1,120}'|"[^"\n]{1,120}")(?!\w)""")
_PATH = re.compile(r"(?<![\w/])(?:/[\w.-]+){2,}/?")
_GAPS = re.compile(rf"{GAP}(?:'s)?(?:(?:[ ,-]|\band\b){{0,6}}{GAP})*")
_LINKS = (
    "on|at|in|for|from|to|by|of|with|near|around|about|between|after|before|since|until|than"
    "|called|named|titled"
)
_DANGLING_GAP = re.compile(
    rf"(?:\b(?:{_LINKS}|under|numbers?|ids?|code|reference|the|an?|is|and):? ){{0,4}}{GAP}"
    rf"(?=\s*(?:$|[^\w\s]|(?:{_LINKS}|and|but|or|so|because|if|that|which|please|i|is|was|has)\b))",
    re.I,
)
_NUMBERED = re.compile(
    rf"(?:(?<=\b(?:on|in|to|of) )|(?<=\bfor )|(?<=\b(?:from|with) )|(?<=\b(?:cancel|refund|return|change) ))"
    rf"(order|item|booking|reservation|flight|invoice|ticket|account)(?: number| id)? {GAP}"
)
_OBJECT_GAP = re.compile(
    rf"\b(listen to|(?<=to )(?:see|view|play|hear|watch|buy|visit)|want) {GAP}(?=[.,?!]|$| by)"
)
_HOLLOW = re.compile(r"\((?:e\.g\.|[\w ]{0,20} )?\W{0,4}(?<=[ (])\)|`\s*`|\[\s*\]")
_LOOSE_PUNCTUATION = re.compile(r" (?=[,.;:!?](?:\s|$))|[,:](?= ?[,.!?])")


@cache
def _names() -> frozenset[str]:
    return frozenset(unpack_terms(load_weights("names")["names"]))


def without_people(text: str, known: Iterable[str] = ()) -> str:
    """`known` are names that the conversation itself gives away."""
    text = _TITLED.sub(
        lambda found: "the doctor" if found[1] == "Dr" else "someone", _INTRODUCED.sub(GAP, text)
    )
    for name in known:
        text = re.sub(rf"(?<![\w.@]){re.escape(name)}(?![\w@]|\.\w)", "someone", text, flags=re.I)

    def anonymous(found: re.Match[str]) -> str:
        first, _, second = found[0].partition(" ")
        if first.lower() in _names():
            return GAP if _JOURNEY.search(text[: found.start()][-40:]) else "someone"
        return f"{first} someone" if second.lower() in _names() else found[0]

    return re.sub(r"someone(?: someone)+", "someone", _MAYBE_PERSON.sub(anonymous, text))


def without_particulars(text: str, values: Iterable[str] = ()) -> str:
    """Leaves gaps for contacts, addresses, dates, amounts, ids and `values`."""
    if "@" in text or "//" in text or "www." in text:
        text = _CONTACT.sub(GAP, text)
    text = _WEEKDAY.sub(GAP, text)
    if _DIGIT.search(text):
        text = _ADDRESS.sub(GAP, _DATE.sub(GAP, text))
        text = _COUNT.sub(_in_words("several"), _MONEY.sub(_in_words("money"), text))
    lowered = text.lower()
    for value in sorted({value for value in values if value.lower() in lowered}, key=lambda v: (-len(v), v)):
        text = re.sub(rf"""["']?(?<!\w){re.escape(value)}(?!\w)["']?""", GAP, text, flags=re.I)
    if _DIGIT.search(text):
        text = _TOKEN.sub(_gap_for_id, text)
    return _GAPS.sub(GAP, text)


def _in_words(word: str) -> Callable[[re.Match[str]], str]:
    """A word for a figure reads well in "send money", and not in "a money fee" or "less than several"."""
    return lambda found: GAP if _NEEDS_A_FIGURE.search(found.string[: found.start()][-12:]) else word


def _gap_for_id(token: re.Match[str]) -> str:
    return GAP if _DIGIT.search(token[0]) and not _TERM.fullmatch(token[0]) else token[0]


def close_gaps(text: str) -> str:
    """Drops each gap, and the words that led only to it: "a flight to _ on _" gives "a flight"."""
    text = text.replace(" named someone", "")
    if GAP in text:
        text = _NUMBERED.sub(lambda found: f"{'an' if found[1][0] in 'aeiou' else 'a'} {found[1]}", text)
        text = _HOLLOW.sub(
            "", _DANGLING_GAP.sub(" ", _OBJECT_GAP.sub(r"\1 something", text)).replace(GAP, " ")
        )
    return _LOOSE_PUNCTUATION.sub("", " ".join(text.split())).strip(" ,;:")


def error_gist(message: str, values: Iterable[str] = ()) -> str:
    """An error's first sentence, in the words that every occurrence of it shares."""
    first = re.split(r"(?<=[a-z\d]{2}\.) (?=[A-Z])|\n|; |(?<= one of)\b", message.strip()[:400], maxsplit=1)[
        0
    ]
    general = without_particulars(_PATH.sub(GAP, _QUOTED.sub(GAP, first)), values)
    # A figure is part of the message's grammar, so its place is kept.
    general = re.sub(rf"\b(is|paid|got|than) {GAP}", r"\1 N", general.replace(" several ", " "))
    gist = clip(close_gaps(general).replace("`", "").strip(" .,:;!-"), 110)
    gist = re.sub(r" one of$", " one of the allowed values", gist)
    return gist if gist[1:2].isupper() else gist[:1].lower() + gist[1:]
