"""Takes out what is particular to one conversation, so that the same thing reads alike in all of them."""

import re
from collections.abc import Iterable

from tracelake.observe.local.sentences import clip

GAP = "\u2026"
"""Stands where a name, id, date or amount was."""

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_CONTACT = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\b(?:https?://|www\.)\S*[\w/]")
_ADDRESS = re.compile(
    r"\b\d{1,5}\w? (?:[A-Za-z]+ ){1,3}(?i:street|st|avenue|ave|road|rd|drive|dr|lane|ln|boulevard|blvd|way"
    r"|court|place|terrace)\b(?:,? (?:[A-Z][\w-]+|\d+)\b){0,8}"
)
_DATE = re.compile(
    rf"\b(?:{_MONTH}\.? (?:the )?{_DAY}|(?:the )?{_DAY} (?:of )?(?:{_MONTH}|(?:this"
    rf"|next) month))\b(?:,? \d{{4}})?"
    r"|\b(?:(?:next|this|last) )?(?:mon|tues|wednes|thurs|fri|satur|sun)day\b(?: (?:next|this) week)?"
    r"|\b\d{1,2}(?::\d\d)? ?(?:[ap]\.?m\b|o'clock)",
    re.I,
)
_MONEY = re.compile(r"[$\u00a3\u20ac\u00a5] ?\d(?:[\d,.]*\d)?k?|\b\d(?:[\d,.]{0,15}\d)? ?[$\u00a3\u20ac]")
_TOKEN = re.compile(r"#?[A-Za-z0-9_]+(?:[-./:,][A-Za-z0-9_]+)*")
_TERM = re.compile(r"[23][A-Za-z]{1,2}|[A-Za-z]{1,5}\d|401k|[45][gGkK]|[iI]18n", re.A)
"""Words that hold a digit and are no id: 2FA, S3, mp3."""
_DIGIT = re.compile(r"\d")
_NAMED = re.compile(
    r"\b((?i:my name is|my name's|name is|named|under the name)|(?:Dr|Mr|Mrs|Ms|Prof)\b\.?)"
    r" [^\W\d_][\w'-]*(?: [A-Z][a-z][\w'-]*){0,2}"
)
_QUOTED = re.compile(r"""(?<!\w)(?:'[^'\n]{1,120}'|"[^"\n]{1,120}")(?!\w)""")
_PATH = re.compile(r"(?<![\w/])(?:/[\w.-]+){2,}/?")
_GAPS = re.compile(rf"{GAP}(?:'s)?(?:(?:[ ,-]|\band\b)*{GAP})*")
_LEAD_IN = re.compile(
    rf"\(\s*{GAP}\s*\)|(?:\b(?:on|at|in|for|from|to|by|of|with|near|around|about|between|called|named|"
    rf"titled|number|id|the|an?) ){{0,3}}{GAP}",
    re.I,
)
_LOOSE_PUNCTUATION = re.compile(r" (?=[,.;:!?](?:\s|$))|[,:](?= ?[,.!?])")


def without_particulars(text: str, values: Iterable[str] = ()) -> str:
    """A sentence with gaps for contacts, addresses, dates, amounts, ids, stated names and `values`."""
    if "@" in text or "//" in text or "www." in text:
        text = _CONTACT.sub(GAP, text)
    text = _NAMED.sub(lambda found: "the doctor" if found[1].startswith("Dr") else GAP, text)
    text = _DATE.sub(GAP, text)
    if _DIGIT.search(text):
        text = _MONEY.sub("money", _ADDRESS.sub(GAP, text))
    lowered = text.lower()
    for value in sorted({value for value in values if value.lower() in lowered}, key=lambda v: (-len(v), v)):
        text = re.sub(rf"""["']?(?<!\w){re.escape(value)}(?!\w)["']?""", GAP, text, flags=re.I)
    if _DIGIT.search(text):
        text = _TOKEN.sub(_gap_for_id, text)
    return _GAPS.sub(GAP, text)


def _gap_for_id(token: re.Match[str]) -> str:
    return GAP if _DIGIT.search(token[0]) and not _TERM.fullmatch(token[0]) else token[0]


def close_gaps(text: str) -> str:
    """Drops each gap with the words that led to it: "a flight to … on …" gives "a flight"."""
    closed = " ".join(_LEAD_IN.sub(" ", text).split())
    return _LOOSE_PUNCTUATION.sub("", closed).strip(" ,;:")


def error_gist(message: str, values: Iterable[str] = ()) -> str:
    """An error's first sentence, in the words that every occurrence of it shares."""
    first = re.split(r"(?<=[a-z\d]{2}\.) (?=[A-Z])|\n|; ", message.strip()[:400], maxsplit=1)[0]
    general = without_particulars(_PATH.sub(GAP, _QUOTED.sub(GAP, first)), values)
    gist = _LOOSE_PUNCTUATION.sub("", " ".join(general.replace(GAP, " ").replace("`", "").split()))
    gist = clip(gist.replace("( )", "").strip(" .,:;!-"), 110)
    return gist if gist[1:2].isupper() else gist[:1].lower() + gist[1:]
