"""Finds, among a pattern's own texts, the short phrases that say best what all of them say."""

import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

MAX_NAME_CHARACTERS = 160
_TEXTS_READ = 300
_CANDIDATE_TEXTS = 60
_SHORT_WORDS = 6
_COMMON_SHARE = 0.25
_SHARED_WORDING = 0.3
"""A phrase whose words are in fewer of the texts is only an example of them, and its name says so."""

_CLAUSE_END = re.compile(
    r"(?<=[.?!;\u3002])\s+|,? (?:but|because|so) |, (?=(?:can|could|please|what|how|why) )"
    r"|,? and (?=(?:now )?I(?:'d like| would like| want(?:ed)?| need) )"
)
_DETAIL = re.compile(r", | (?:and|that|which|as well|since|right now|for (?=the|my|a)) ?\b")
HEADING = re.compile(r"^[A-Z][a-z ]{2,60}: ")
"""The local observer opens a request's topic with the tool that served it: "Cancel order: ..."."""
_COMMAND = re.compile(
    r"(?:add|book|buy|cancel|change|check|close|create|delete|exchange|find|get|list|lookup|make|modify|open|pay"
    r"|play|refund|remove|reserve|reset|return|schedule|search|send|set|track|transfer|update) ",
    re.I,
)
_PREAMBLE = re.compile(
    r"^(?:\W*(?:hi|hello|hey|excuse me|yes|ok|okay|well|so|and|also|please|just|there(?=[,.!])"
    r"|(?:can|could|would|will) you|help me(?: to)?|know(?= (?:wh|how))"
    r"|(?:i|we|the user|user)(?:'d| would|'m| am| was)?(?: really| just| also)?"
    r" (?:(?:like|want|wants|wanted|need|needs|needed|wish|looking|trying|calling|have|asked(?: the agent)?)"
    r" to(?= \w+ \w)|wanna)|(?:i(?= need| want)|the(?= user| agent| task)))\b[\s,.!]+)+",
    re.I,
)
_QUESTION = re.compile(
    r"(?:wh(?:at|en|ere|ich|o|y)|how|is|are|am|can|could|does|did|will|would|should|may|has)\b"
    r"|(?:do|have) (?:i|we|you)\b",
    re.I,
)
_SIGN_OFF = re.compile(r"(?:,? (?:please|thanks|thank you|for me))+(?=[?.!]*$)", re.I)
_DEPENDENT = re.compile(r"^(?:it|they|that)\b|^\w+ (?:it|them|mine|that)\b|\b(?:it|them|the|my|a)\W*$", re.I)
"""A name that leans on the sentence before it."""
_BACKGROUND = re.compile(
    r"I(?:'ve| have)?(?: \w+ly| just)? (?:bought|booked|ordered|placed|purchased|received)\b"
)
"""What leads up to a request."""
_WORD = re.compile(r"[^\W_]+")
_STOP_WORDS = frozenset(
    _WORD.findall(
        "a am an and any are at be been can could d did do does for from had has have help how i if in "
        "is it like ll m me my need of on or please s t that the there this to ve want was what when "
        "where why will with would you your"
    )
)


def typical(members: pl.DataFrame, count: int) -> pl.DataFrame:
    """The commonest and best fitting texts, each with one of its observations."""
    texts = members.group_by("topic").agg(pl.min("observation_id"), pl.max("score"), copies=pl.len())
    merit = pl.col("score") + 0.05 * pl.col("copies").log()
    return texts.with_columns(merit=merit).sort("merit", "topic", descending=[True, False]).head(count)


def candidate_names(members: pl.DataFrame, *, whole: bool) -> list[tuple[str, str]]:
    """Names, the best first, each with the observation it is from. `whole` keeps sentences in one piece."""
    texts = typical(members, _TEXTS_READ)
    # By the users' own words: a tool's name makes a good name only if they would call it that.
    stems = Counter[str]()
    for topic, copies in texts.select("topic", "copies").rows():
        stems.update(dict.fromkeys(_stems(HEADING.sub("", topic)), copies))
    total = int(texts["copies"].sum())
    shares = {stem: count / total for stem, count in stems.items()}
    gist = sum(sorted(share**2 for share in shares.values())) or 1
    common = _COMMON_SHARE * max(shares.values(), default=1)
    rated = []
    for topic, id, merit in texts.head(_CANDIDATE_TEXTS).select("topic", "observation_id", "merit").rows():
        for clause, is_fragment in [(topic, False)] if whole else _clauses(topic):
            name = _as_name(clause)
            own = sorted(shares.get(stem, 0) for stem in _stems(name)) or [0]
            covers = sum(share**2 for share in own) / gist
            # A word that few of the texts have is one person's detail, or a typing error.
            oddities = sum(1.0 if share * total < 2 else max(1 - share / common, 0) for share in own)
            length = len(name.split())
            wordiness = 0 if whole else max(length - _SHORT_WORDS, 2 * (3 - length), 0)
            is_dependent = not whole and bool(_DEPENDENT.search(name))
            flaws = 0.12 * oddities + 0.03 * wordiness + 0.05 * is_fragment + 0.15 * is_dependent
            flaws += 0.5 * ("\u2026" in name) + 0.4 * (is_fragment and bool(_BACKGROUND.match(name)))
            if name and not whole and sum(own) / len(own) < _SHARED_WORDING:
                name = f"Requests like \u201c{name}\u201d"
            if name:
                rated.append((merit + 0.4 * covers - flaws, name, id))
    return [
        (name, id) for _, name, id in sorted(rated, key=lambda row: (-round(row[0], 6), len(row[1]), row[1]))
    ]


def one_line(text: str, limit: int) -> str:
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= limit else f"{line[: limit - 1].rsplit(' ', 1)[0]}\u2026"


def _clauses(topic: str) -> Iterator[tuple[str, bool]]:
    """Each stretch that could stand alone, and whether it is only a part of the text."""
    if (heading := HEADING.match(topic)) and _COMMAND.match(topic):
        yield heading[0], False
    clauses = _CLAUSE_END.split(HEADING.sub("", topic))
    for clause in clauses:
        yield clause, len(clauses) > 1
        if len(clause.split()) > 2 * _SHORT_WORDS - 2:
            openings = (clause[: match.start()] for match in _DETAIL.finditer(clause))
            yield from (
                (opening, True) for opening in openings if len(_stems(opening)) > 1 and " " in opening[15:]
            )


def _as_name(clause: str) -> str:
    core = _SIGN_OFF.sub("", _PREAMBLE.sub("", one_line(clause, 400))).strip(" .,;:!>")
    core = core.lower() if core.isupper() and core.count(" ") > 1 else core
    core = re.sub(r"\bi\b(?=[ '])", "I", core)
    core = re.sub(r"(?i)^know\b", "Find out", core.rstrip("?! ")) + "?" * bool(_QUESTION.match(core))
    return one_line(core[:1].upper() + core[1:], MAX_NAME_CHARACTERS)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in _WORD.findall(text.lower()) if word not in _STOP_WORDS}
