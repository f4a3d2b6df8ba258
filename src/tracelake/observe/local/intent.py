"""What the user wanted."""

import re
from dataclasses import dataclass

from tracelake.observe.findings import MAX_PER_LENS, Finding
from tracelake.observe.local.calls import Call
from tracelake.observe.local.causes import Cause
from tracelake.observe.local.particulars import GAP, close_gaps, without_particulars, without_people
from tracelake.observe.local.phrasing import bare_request, quoted, request_summary, without_filler
from tracelake.observe.local.reading import Reading, Sentence
from tracelake.observe.local.sentences import clip, name_words, overlap, split_sentences, stems, word_set

_TOPIC_CHARACTERS = 220
_SERVED_TOPIC_CHARACTERS = 70
_ANOTHER = re.compile(
    r"\b(?:also|another|one (?:more|other|last)|additionally|as well|while you're|separately)\b", re.I
)
_SMALL_TALK = re.compile(
    r"\W*(?:hi|hello|hey|yo|hola|hallo|bonjour|thanks|thank you|bye|good \w+|test)?\W*", re.I
)
_IDENTITY = re.compile(r"\b(?:my|the) [\w ]{0,20}(?:name|id|email|address|code|number) is\b", re.I)
_PRONOUN = re.compile(r"^.{0,40}\bto \w+ (?:it|them)\b")
_NO_TITLE = re.compile(r"\b(?:i|my|me|we|you|your|dear|hi|hello|please|this|following|below)\b|[:,]$", re.I)
_MANNER = re.compile(r"\bto (?:use|pay|confirm|make sure|mention)\b|\byou (?:please )?confirm\b")
"""How a request is to be met, which is no request of its own."""
_THANKS = re.compile(r"(?:thanks|thank you)[\w ]{0,12} for\b[^,;?]*$", re.I)
_PROPER_NAME = re.compile(r"(?<=[a-z,] )(?!I\b)[A-Z][a-z]+(?:(?: (?:of|de|the|and))? [A-Z][a-z]+)*(?:'s)?")
_PLACE_OR_PERSON = re.compile(r"\b(?:in|at|to|from|near|for|with|by|between|called|named) $")
_ROUTE = re.compile(rf"(?:(?<=[a-z] )[A-Z][a-z]+|{GAP}) to {GAP}")
_TITLE = re.compile(r"""(?<!\w)(?:'[A-Z][^'\n]{3,80}'|"[A-Z][^"\n]{3,80}")(?!\w)""")
_VAGUE = re.compile(
    r"\b(?:(?:help|assistance|assist me|questions?|issues?|problems?|concerns?) (?:with|about|regarding)"
    r"|(?:calling"
    r"|reaching out) (?:about|regarding)|(?:some|a few|a|of) (?:changes?|modifications?|adjustments?|things)"
    r"|looking at)\b(?! \w+ing\b(?<!upcoming)(?<!existing)(?<!pending))",
    re.I,
)
_SAME_ACTION = tuple(
    map(
        stems,
        (
            "change update modify edit move switch upgrade downgrade reassign correct",
            "book reserve schedule create add make",
            "cancel delete remove",
            "exchange swap replace",
            "return refund",
        ),
    )
)
_PERSON_ARGUMENT = re.compile(
    r"(?:first|last|full|customer|user|guest|renter|patient|contact)_?name|email|recipient"
)
_FREE_TEXT = {
    "query",
    "q",
    "summary",
    "reason",
    "description",
    "text",
    "message",
    "body",
    "thought",
    "question",
}
_ALL_PURPOSE = word_set(
    "kb knowledge web docs documents articles faq retrieve think calculate submit file files terminal "
    "assistant "
    "agent user customer identity authenticate directory http url browser grep glob ticket"
)


@dataclass(frozen=True)
class Request:
    sentences: list[Sentence]
    confidence: float

    @property
    def position(self) -> int:
        return self.sentences[0].position

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences)


def find_requests(reading: Reading) -> list[Request]:
    """The main one first."""
    earlier = [
        stems(sentence)
        for turn in reading.segment.context[-200:]
        if turn.role == "user"
        for sentence in split_sentences(turn.text)
    ]
    fresh = [s for s in reading.user if not any(overlap(stems(s.text), old) > 0.6 for old in earlier)]
    main = _main_request(reading, fresh, resumed=bool(earlier))
    if main is None:
        return []
    requests = [main]
    if _is_title(reading, main.sentences[0]):
        return requests
    for sentence in fresh:
        if len(requests) < MAX_PER_LENS and _is_further(reading, sentence, requests):
            requests.append(Request([sentence], main.confidence * (0.85 - 0.05 * len(requests))))
    return requests


def _wanting(sentence: Sentence) -> float:
    acts = sentence.acts
    return acts["request"] + 0.3 * (acts["persists"] + acts["human"])


def _main_request(reading: Reading, sentences: list[Sentence], *, resumed: bool) -> Request | None:
    sentences = [s for s in sentences if not _SMALL_TALK.fullmatch(without_filler(s.text))]
    if not sentences:
        return None
    alone = len(reading.user_turns) == 1 and not resumed
    # Whatever set the agent to work was said before it went to work.
    work = next(
        (call.position for call in reading.calls[:1] if not _is_all_purpose(call)), len(reading.turns)
    )
    sentences = [s for s in sentences if s.position < work] or sentences
    best = max(map(_wanting, sentences))
    if not alone and best < (0.6 if resumed else 0.0 if reading.calls else 0.25):
        return None
    if alone and _is_title(reading, sentences[0]):
        return Request(sentences[:1], 0.9)
    lead = next(s for s in sentences if _wanting(s) >= min(0.4, 0.8 * best))
    if _VAGUE.search(lead.text) and not alone:
        plainer = (s for s in sentences if _wanting(s) > 0.7 and not _VAGUE.search(s.text))
        lead = next((s for s in plainer if s.position >= lead.position), lead)
    message = [s for s in sentences if s.position == lead.position]
    # "I want to return them" says nothing without the sentence before it.
    subject = message[: message.index(lead)][-1:] if _PRONOUN.search(lead.text) else []
    subject = [s for s in subject if _adds_to_request(s, alone=True) and len(stems(s.text)) > 1]
    chosen = [s for s in message if s is lead or s in subject or _adds_to_request(s, alone=alone)]
    further = [at for at, s in enumerate(chosen) if at > chosen.index(lead) and _opens_another(s)]
    return Request(chosen[: min([4, *further])], 0.55 + 0.4 * _wanting(lead))


def _is_title(reading: Reading, sentence: Sentence) -> bool:
    """The impersonal first line of a ticket or a bug report."""
    line, _, body = reading.turns[sentence.position].text.strip().partition("\n")
    is_line = line.strip("#* \r") == sentence.text and len(line.split()) > 2
    return is_line and len(body) > 100 and not _NO_TITLE.search(sentence.text)


def _adds_to_request(sentence: Sentence, *, alone: bool) -> bool:
    acts = sentence.acts
    if _IDENTITY.search(sentence.text) and acts["request"] < 0.5:
        return False
    if alone:
        return acts["opening"] + acts["closing"] + acts["agree"] < 0.6
    return _wanting(sentence) >= 0.4 and not _VAGUE.search(sentence.text)


def _opens_another(sentence: Sentence) -> bool:
    return sentence.acts["request"] > 0.7 and bool(_ANOTHER.search(sentence.text))


def _is_further(reading: Reading, sentence: Sentence, known: list[Request]) -> bool:
    if sentence.acts["request"] <= 0.7 or sentence.position < known[-1].position:
        return False
    before = [s for s in reading.agent if s.position == sentence.position - 1]
    invited = any("else" in s.text and s.acts["courtesy"] > 0.5 for s in before)
    if not (_opens_another(sentence) or (invited and sentence.position > known[-1].position)):
        return False
    if _VAGUE.search(sentence.text) or _MANNER.search(sentence.text) or _THANKS.match(sentence.text):
        return False
    own = stems(sentence.text)
    return len(own) > 1 and all(overlap(own, stems(request.text)) < 0.5 for request in known)


def intent_findings(reading: Reading, requests: list[Request]) -> list[Finding]:
    findings = []
    for request in requests:
        is_main = request is requests[0]
        general = [text for s in request.sentences if (text := generalise(reading, without_filler(s.text)))]
        call = serving_call(reading, request) if is_main else None
        action = " ".join(dict.fromkeys(name_words(call.name[:80]))).capitalize() if call else None
        if call and (not general or max(map(_wanting, request.sentences)) < 0.2):
            summary, topic = f"The user never stated a request outright; it led to {call.title}.", action
        elif general:
            summary = request_summary(general)
            if _is_title(reading, request.sentences[0]):
                summary = f"The user raised an issue: {quoted(general[0], 160)}"
            topic = clip(bare_request(list(map(close_gaps, general))), _TOPIC_CHARACTERS)
            topic = f"{action}: {clip(topic, _SERVED_TOPIC_CHARACTERS)}" if action else topic
        else:
            continue
        label = "request" if is_main else "further_request"
        evidence = reading.spans(request.position)
        findings.append(
            Finding("user_intent", label, summary, "low", request.confidence, evidence, topic=topic)
        )
    return findings


def generalise(reading: Reading, text: str) -> str:
    """With gaps for particulars. What the agent passed to a tool is one: a city, a title, a person."""
    values, people, lowered = set(), set(), text.lower()
    for call in reading.calls[:30]:
        for name, value in call.arguments:
            if _PERSON_ARGUMENT.search(name.lower()) and not name.lower().endswith("id"):
                parts = re.split(r"[ .]", value.partition("@")[0].lower())
                people |= {part for part in parts if len(part) > 2 and part in lowered and stems(part)}
            elif (
                value[0].isupper() and len(value) > 2 and value in text[1:] and name.lower() not in _FREE_TEXT
            ):
                values.add(value)
    # To an agent that only looks things up, a name is more often a product, and the point of the request.
    handles_records = any(not call.searches_knowledge for call in reading.calls)
    if handles_records:
        text = _TITLE.sub(GAP, text)
    text = without_particulars(without_people(without_particulars(text), sorted(people)), values)
    if handles_records:
        text = _PROPER_NAME.sub(lambda m: GAP if _PLACE_OR_PERSON.search(text, 0, m.start()) else m[0], text)
        text = _ROUTE.sub(GAP, text)
    return text if any(map(str.isalpha, close_gaps(text))) else ""


def serving_call(reading: Reading, request: Request) -> Call | None:
    """The call that says what a request was about. Identity checks and all-purpose tools say nothing."""
    if len(reading.user_turns) == 1:
        return None  # The user said it all at once, and nobody put the agent right.
    calls = [
        call
        for call in reading.calls[:60]
        if call.position > request.position
        and call.kind not in ("code", "handoff")
        and call.cause is not Cause.UNKNOWN_TOOL
        and stems(" ".join(name_words(call.name)))
    ]
    telling = [call for call in calls if call.kind == "write" or not _is_all_purpose(call)]
    if telling and telling[0] is calls[0]:
        return telling[0]
    asked = stems(request.text)
    verbs = asked.union(*actions_in(asked))
    named = {call: stems(" ".join(name_words(call.name))) for call in telling if call.kind == "write"}
    fitting = [
        call
        for call, name in named.items()
        if name & verbs and len(name & verbs - asked) <= len(name & asked)
    ]
    return max(fitting, key=lambda call: len(named[call] & asked), default=None)


def actions_in(word_stems: frozenset[str]) -> set[frozenset[str]]:
    """The kinds of change that these words name, each as the stems of its verbs."""
    return {family for family in _SAME_ACTION if family & word_stems}


def _is_all_purpose(call: Call) -> bool:
    parts = name_words(call.name)
    return (
        call.fetches_record or not _ALL_PURPOSE.isdisjoint(parts) or (call.kind == "read" and len(parts) == 1)
    )
