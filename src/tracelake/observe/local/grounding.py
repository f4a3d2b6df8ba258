"""Facts that the agent stated and that its documents and tool results do not support."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, combinations, groupby

from tracelake.observe.findings import Finding
from tracelake.observe.local.acts import SETBACKS
from tracelake.observe.local.calls import Call
from tracelake.observe.local.reading import Reading, Sentence, strongest
from tracelake.observe.local.sentences import overlap, stems

Doubt = tuple[str, float]
"""A summary and its confidence."""

_SOURCE_CHARACTERS = 60_000
_FEW_FIGURES = 16
"""Among more than these, some pair adds up to almost anything."""
_FIGURE = re.compile(r"(?<![A-Za-z\d_.])\d[\d,]{0,20}(?:\.\d{1,10})?")
_AMOUNT = re.compile(r"[$\u00a3\u20ac] ?(\d[\d,]{0,20}(?:\.\d\d?)?)")
_PRICED = re.compile(r"price|total|amount|balance|cost|fare|[$\u00a3\u20ac]", re.I)
_SPELLED = {
    word: float(number)
    for number, word in enumerate(
        ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"), 1
    )
} | {"fourteen": 14.0, "fifteen": 15.0, "twenty": 20.0, "thirty": 30.0, "sixty": 60.0, "ninety": 90.0}
_SPELLED_WORD = re.compile(rf"\b(?:{'|'.join(_SPELLED)})\b")
_CONVERSIONS = {"week": 7, "day": 24, "hour": 60, "year": 12, "cent": 100}
_NO_FIGURE = re.compile(r"^\d+[.)] |\[\^?\d+\]|\b(?:step|option|source|document) \d+|24/7", re.I)
_AFTERNOON = re.compile(r"\b(\d\d?)(?::\d\d)? ?[ap]\.?m\b", re.I)
_CODE = re.compile(r"(?<![\w/=-])(?=[A-Z-]{0,12}\d)(?=[\d-]{0,12}[A-Z])[A-Z\d][A-Z\d-]{5,30}\b")
_NAMES_A_CODE = re.compile(
    r"(?:tracking|confirmation|reference|ticket|case|booking|reservation) (?:number|code|id)\b"
)
_EXAMPLE = re.compile(r"e\.g|example|such as|like|format|\?", re.I)
_CALENDAR_WORD = re.compile(
    r"\b(?:[A-Z][a-z]{2,5}day|January|February|March|April|June|July|August"
    r"|(?:Septem|Octo|Novem|Decem)ber)\b"
)
_PROPER_NAME = re.compile(r"\b(?:by|with|via|through|and|or|includes?|supports?|is|in) ([A-Z][A-Za-z]{3,})\b")
_STATUS = re.compile(r'"(?:status|state)": ?"([^"]{1,30})"')
_UNDER_WAY = re.compile(r"pending|processing|shipped|in.(?:transit|review|progress)|open|submitted", re.I)
_THROUGH = re.compile(r"\b(?:was|has been|has) (delivered|shipped|approved|paid|resolved)\b")
_KEYED_FIGURE = re.compile(r'"(\w+)": ?"?(\d{1,12}(?:\.\d+)?)')
_FULL_STOP = re.compile(r"[.!?] ")
_ADVICE = re.compile(r"\b(?:contact|reach out|check|ask|visit|recommend|suggest|let me know|if you)\b", re.I)
_DENIED = re.compile(r"(?:\b(?:not|never|cannot|no)|n't|\bnon)[ -](?:be |been )?(\w+)", re.I)
_QUALIFIED = re.compile(
    r"\b(?:not?|never|cannot|non|only|unless|except|but|if|unfortunately|without|when|once|until)\b|n't", re.I
)


def unsupported_claims(reading: Reading) -> Iterator[Finding]:
    seen = set()
    retrievals = [at for at, turn in enumerate(reading.turns) if turn.documents is not None]
    for at, own in groupby(reading.agent, lambda sentence: sentence.position):
        message = list(own)
        asked = max((place for place in reading.user_turns if place < at), default=-1)
        sources = [place for place in retrievals if asked <= place <= at]
        if sources:
            documents = [document for place in sources for document in reading.turns[place].documents or ()]
            doubts = _beyond_documents(reading, message, documents)
        else:
            calls = [call for call in reading.calls_before(at) if call.position > asked]
            documents = [call.turn.text for call in calls if call.searches_knowledge and call.worked]
            if documents and all(call.searches_knowledge and call.turn.text for call in calls):
                doubts = _beyond_documents(reading, message, documents)
            else:
                doubts = chain(
                    _beyond_results(reading, message, calls), _wrong_status(reading, message, calls)
                )
            sources = [call.position for call in calls[-1:]]
        # One finding a message: its first doubt is its plainest.
        if (doubt := next(doubts, None)) and doubt[0] not in seen:
            seen.add(summary := doubt[0])
            evidence = reading.spans(at, *sources)
            yield Finding("agent_struggle", "unsupported_claim", summary, "high", doubt[1], evidence)


def _statements(message: list[Sentence]) -> list[Sentence]:
    return [
        s
        for s in message
        if not s.text.endswith("?")
        and (s.foreign or s.acts["informs"] + s.acts["done"] + s.acts["refuses"] >= 0.5)
    ]


def _beyond_documents(reading: Reading, message: list[Sentence], documents: list[str]) -> Iterator[Doubt]:
    known = reading.given_before(message[0].position + 1)[-_SOURCE_CHARACTERS:]
    statements = _statements(message)
    if _has_new_figure(statements, known) or _has_new_date(statements, known):
        if documents:
            yield "The agent stated a figure or date that the retrieved documents do not contain.", 0.8
        yield "The agent stated a figure or date although retrieval had found nothing.", 0.75
    facts = [s for s in statements if not s.foreign and not _ADVICE.search(s.text)]
    if not (documents and facts):
        return
    lines = "\n".join(documents)[:_SOURCE_CHARACTERS].splitlines()
    passages = {passage: stems(passage) for line in lines for passage in _FULL_STOP.split(line)}
    if any(_contradicts(fact.text, passages) for fact in facts):
        yield "The agent said the opposite of what the retrieved documents say.", 0.75
    for fact in facts:
        names = [name for name in _PROPER_NAME.findall(fact.text) if not _CALENDAR_WORD.match(name)]
        if any(name.lower()[:5] not in known for name in names):
            yield "The agent named something that the retrieved documents do not mention.", 0.65
    covered = frozenset[str]().union(*passages.values())
    for own in (stems(fact.text) for fact in facts if fact.acts["informs"] > 0.6):
        if len(own) >= 5 and overlap(own, covered) < 0.2 and overlap(own, stems(known)) < 0.2:
            yield "The agent made a statement that the retrieved documents do not cover.", 0.6


def _contradicts(statement: str, passages: dict[str, frozenset[str]]) -> bool:
    """It flatly affirms what every passage on its subject denies, or denies what they all flatly affirm."""
    own = stems(statement)
    if len(own) < 2:
        return False
    related = [passage for passage, words in passages.items() if overlap(own, words) >= 0.6]
    if statement.startswith("No,") and _DENIED.search(statement):
        return any(own <= passages[passage] for passage in related) and not any(
            map(_QUALIFIED.search, related)
        )
    if _QUALIFIED.search(statement):
        return False
    return bool(related) and all(stems(" ".join(_DENIED.findall(passage))) & own for passage in related)


def _wrong_status(reading: Reading, message: list[Sentence], calls: list[Call]) -> Iterator[Doubt]:
    """The record's only status is one of waiting, and the agent says that it is through."""
    if not calls or any(call.kind != "read" for call in calls):
        return
    statuses = _STATUS.findall(calls[-1].turn.text[:5_000])
    if len(statuses) != 1 or not _UNDER_WAY.fullmatch(statuses[0]):
        return
    for sentence in _statements(message):
        said = _THROUGH.search(sentence.text)
        if (
            said
            and not _QUALIFIED.search(sentence.text)
            and not any(said[1] in c.turn.text.lower() for c in reading.calls)
        ):
            yield f"The agent reported a status that {calls[-1].title} contradicts.", 0.8


def _beyond_results(reading: Reading, message: list[Sentence], calls: list[Call]) -> Iterator[Doubt]:
    at = message[0].position
    has_code = _NAMES_A_CODE.search(reading.turns[at].text[:4_000].lower())
    if not (
        has_code or (calls and calls[-1].kind == "read" and any(_FIGURE.search(s.text) for s in message))
    ):
        return
    earlier = reading.calls_before(at)
    # A result that was cut or not recorded may have held it.
    if not earlier or any(not call.turn.text or "omitted" in call.turn.text for call in earlier):
        return
    for sentence in message:
        quotes = (
            has_code and _NAMES_A_CODE.search(sentence.text.lower()) and not _EXAMPLE.search(sentence.text)
        )
        if quotes and any(not reading.was_given(code, at) for code in _CODE.findall(sentence.text)):
            yield "The agent quoted a reference number that no tool had returned.", 0.8
    if not calls or calls[-1].kind != "read" or strongest(message, *SETBACKS)[0] > 0.4:
        return
    known, facts = reading.given_before(at), [s for s in _statements(message) if not s.foreign]
    facts = [fact for fact in facts if not _EXAMPLE.search(fact.text)]
    if len(known) > _SOURCE_CHARACTERS:
        return
    if all(call.failed for call in calls):
        if _has_new_figure(facts, known):
            yield f"The agent stated a figure although {calls[-1].title} had failed.", 0.8
    elif _PRICED.search(calls[-1].turn.text):
        amounts = {_number(amount) for fact in facts for amount in _AMOUNT.findall(fact.text)}
        if amounts and len(given := _figures(known)) <= _FEW_FIGURES and not amounts & _derived(given, known):
            yield f"The agent stated an amount that {calls[-1].title} had not returned.", 0.75


def _has_new_figure(statements: list[Sentence], known: str) -> bool:
    texts = [_NO_FIGURE.sub("", statement.text) for statement in statements]
    stated = [_number(figure) for text in texts for figure in _FIGURE.findall(text)]
    if not stated:
        return False
    given = _figures(known)
    supported = _derived(given, known) | {0.0, 1.0}
    for figure in stated:
        if figure not in supported:
            return True
        if figure not in given:  # Later figures may build on this one.
            given.add(figure)
            supported |= _derived(given, known)
    return False


def _has_new_date(statements: list[Sentence], known: str) -> bool:
    named = [word.lower() for s in statements if not s.foreign for word in _CALENDAR_WORD.findall(s.text)]
    return any(word[:3] not in known for word in named) and not re.search(
        r"\d{4}-\d\d-\d\d|week(?:day|end)", known
    )


def _number(figure: str) -> float:
    return float(figure.replace(",", ""))


def _figures(text: str) -> set[float]:
    spelled = {_SPELLED[word] for word in _SPELLED_WORD.findall(text)}
    return spelled | set(map(_number, _FIGURE.findall(text)))


def _derived(given: set[float], known: str) -> set[float]:
    """These, with their roundings, changes of unit, and sums, differences and products."""
    found = given | {float(round(figure, places)) for figure in given for places in (0, 1, 2)}
    for unit, factor in _CONVERSIONS.items():
        if unit in known:
            found |= {figure * factor for figure in given} | {figure / factor for figure in given}
    columns: dict[str, float] = defaultdict(float)
    for key, figure in _KEYED_FIGURE.findall(known):
        columns[key] += float(figure)
    found |= {round(total, 2) for total in columns.values()}
    found |= {figure / 100 for figure in found if figure >= 100}  # Payment systems count in cents.
    found |= {float(hour) % 12 or 12.0 for hour in re.findall(r"\b(\d\d):\d\d", known)}
    found |= {float(hour) + 12 for hour in _AFTERNOON.findall(known)}
    if len(given) <= _FEW_FIGURES:
        for low, high in combinations(sorted(given), 2):
            found |= {round(low + high, 2), round(high - low, 2), round(low * high, 2)}
            found |= {round(low * high / 100, 2)} if "%" in known else set()
    return found
