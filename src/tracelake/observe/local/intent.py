"""What the user wanted."""

import re
from dataclasses import dataclass

from tracelake.observe.findings import MAX_PER_LENS, Finding
from tracelake.observe.local.calls import Call
from tracelake.observe.local.particulars import GAP, close_gaps, without_particulars
from tracelake.observe.local.phrasing import request_summary, without_filler
from tracelake.observe.local.reading import Reading, Sentence
from tracelake.observe.local.sentences import clip, name_words, overlap, split_sentences, stems, word_set

_TOPIC_CHARACTERS = 220
_ANOTHER = re.compile(
    r"\b(?:also|another|one (?:more|other|last)|additionally|as well|while you're|separately)\b", re.I
)
_SMALL_TALK = re.compile(
    r"\W*(?:hi|hello|hey|yo|hola|hallo|bonjour|thanks|thank you|bye|good \w+|test)?\W*", re.I
)
_IDENTITY = re.compile(r"\b(?:my|the) [\w ]{0,20}(?:name|id|email|address|code|number) is\b", re.I)
_PROPER_NAME = re.compile(r"(?<=[a-z,] )(?!I\b)[A-Z][a-z]+(?:(?: (?:of|de|the|and))? [A-Z][a-z]+)*(?:'s)?")
_PLACE_OR_PERSON = re.compile(r"\b(?:in|at|to|from|near|for|with|by|called|named) $")
_TITLE = re.compile(r"""(?<!\w)(?:'[A-Z][^'\n]{3,80}'|"[A-Z][^"\n]{3,80}")(?!\w)""")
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
    best = max(map(_wanting, sentences))
    if not alone and best < (0.6 if resumed else 0.1 if reading.calls else 0.25):
        return None
    lead = next(s for s in sentences if _wanting(s) >= min(0.4, 0.8 * best))
    message = [s for s in sentences if s.position == lead.position]
    chosen = [s for s in message if s is lead or _adds_to_request(s, alone=alone)]
    further = [at for at, s in enumerate(chosen) if at > chosen.index(lead) and _opens_another(s)]
    return Request(chosen[: min([4, *further])], 0.55 + 0.4 * _wanting(lead))


def _adds_to_request(sentence: Sentence, *, alone: bool) -> bool:
    acts = sentence.acts
    if _IDENTITY.search(sentence.text) and acts["request"] < 0.5:
        return False
    return acts["opening"] + acts["closing"] + acts["agree"] < 0.6 if alone else _wanting(sentence) >= 0.4


def _opens_another(sentence: Sentence) -> bool:
    return sentence.acts["request"] > 0.7 and bool(_ANOTHER.search(sentence.text))


def _is_further(reading: Reading, sentence: Sentence, known: list[Request]) -> bool:
    if sentence.acts["request"] <= 0.7 or sentence.position < known[-1].position:
        return False
    before = [s for s in reading.agent if s.position == sentence.position - 1]
    invited = any("else" in s.text and s.acts["courtesy"] > 0.5 for s in before)
    if not (_opens_another(sentence) or (invited and sentence.position > known[-1].position)):
        return False
    own = stems(sentence.text)
    return len(own) > 1 and all(overlap(own, stems(request.text)) < 0.5 for request in known)


def intent_findings(reading: Reading, requests: list[Request]) -> list[Finding]:
    findings = []
    for request in requests:
        general = [text for s in request.sentences if (text := generalise(reading, without_filler(s.text)))]
        if not general:
            continue
        topic = clip(" ".join(general), _TOPIC_CHARACTERS)
        if action := serving_call(reading, request, main=request is requests[0]):
            topic = f"{' '.join(name_words(action.name)).capitalize()}: {topic}"
        label = "request" if request is requests[0] else "further_request"
        evidence = reading.spans(request.position)
        findings.append(
            Finding(
                "user_intent",
                label,
                request_summary(general),
                "low",
                request.confidence,
                evidence,
                topic=topic,
            )
        )
    return findings


def generalise(reading: Reading, text: str) -> str:
    """What the agent passed to a tool as a value is a particular: a city, a title, a person."""
    values = {
        value
        for call in reading.calls[:30]
        for name, value in call.arguments
        if name.lower() not in _FREE_TEXT and len(value) > 2 and value[0].isupper() and value in text
    }
    text = without_particulars(_TITLE.sub(GAP, text) if reading.calls else text, values)
    if reading.calls:
        text = _PROPER_NAME.sub(lambda m: GAP if _PLACE_OR_PERSON.search(text, 0, m.start()) else m[0], text)
    general = close_gaps(text)
    return general if any(map(str.isalpha, general)) else ""


def serving_call(reading: Reading, request: Request, *, main: bool) -> Call | None:
    """The call that says what a request was about. Identity checks and all-purpose tools say nothing."""
    asked = stems(request.text)
    calls = [
        call
        for call in reading.calls[:60]
        if call.position > request.position
        and call.kind not in ("code", "handoff")
        and call.cause is None
        and (call.kind == "write" or not _ALL_PURPOSE.intersection(name_words(call.name)))
        and stems(" ".join(name_words(call.name)))
    ]
    searches = [call for call in calls if call.kind != "read" or not _fetches_record(call)]
    if main and searches and searches[0] is calls[0] and len(reading.user_turns) > 1:
        return searches[0]
    named = [
        call for call in searches if call.kind == "write" and asked & stems(" ".join(name_words(call.name)))
    ]
    return max(named, key=lambda call: len(asked & stems(" ".join(name_words(call.name)))), default=None)


def _fetches_record(call: Call) -> bool:
    return all(name.lower().endswith(("id", "number", "email", "reference")) for name, _ in call.arguments)
