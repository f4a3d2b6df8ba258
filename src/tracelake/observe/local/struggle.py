"""Trouble of the agent's own making that no error reports."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tracelake.observe.findings import Finding, Severity
from tracelake.observe.local.calls import Call
from tracelake.observe.local.causes import INFRASTRUCTURE
from tracelake.observe.local.claims import false_successes
from tracelake.observe.local.grounding import unsupported_claims
from tracelake.observe.local.intent import generalise
from tracelake.observe.local.phrasing import quoted
from tracelake.observe.local.reading import Reading, strongest
from tracelake.observe.local.replies import broken_replies
from tracelake.observe.local.sentences import stems

_LOOP_LENGTH = 3
_PATIENT_LOOP_LENGTH = 6
"""For polling, and for retries of a tool that is down."""
_WAITING = re.compile(
    r"running|in.progress|queued|processing|not ready|waiting|^\W*(?:status\W*)?pending", re.I
)
_DETAILS = {
    "order number": (r"order (?:number|id|#)", r"\border\b[^.?!\d]{0,20}\d{3}"),
    "email address": (r"e-?mail", r"\w@\w"),
    "account number": (r"account (?:number|id)", r"\baccount\b[^.?!\d]{0,20}\d{3}"),
    "user id": (r"(?:user|customer|member) id", r"\b(?:user|customer|member) id(?: is|:) \S{0,30}\d"),
    "booking reference": (
        r"(?:booking|reservation|confirmation) (?:reference|number|id|code)",
        r"\b(?:booking|reservation|confirmation) (?:reference|number|id|code)(?: is|:) \w{0,8}\d",
    ),
    "zip code": (r"(?:zip|postal) ?code", r"\b(?:zip|postal)(?: ?code)?(?: is|:)? \d{4}"),
    "phone number": (r"phone number", r"\bphone(?: number)?(?: is|:) [+(\d]"),
    "name": (r"name", r"\bmy name is \w+(?: \w+)?(?:[,.!]|$| and\b)"),
}
_ASKS_FOR = {name: re.compile(rf"\b(?:your|the) {asks}\b") for name, (asks, _) in _DETAILS.items()}
_GIVES = {name: re.compile(gives) for name, (_, gives) in _DETAILS.items()}
_ASKS_AFRESH = re.compile(
    r"confirm|verif|check|correct|other|different|new|\bor\b|last name|name (?:of|and)|which|\bif\b"
    r"|thank|\bi (?:\w+ )?have\b|along with|\band\b|\bfor (?:the|your)\b"
)
_RETRACTS = re.compile(r"\b(?:forget|ignore|scratch|disregard)\b(?<!you forget)(?<!you ignore)", re.I)
_YOU_REPEAT = re.compile(r"\byou(?:'ve| have)? (?:already |just )?(?:said|told|asked|keep saying)", re.I)
_OWN_MISTAKE = re.compile(
    r"\bI(?: \w+){0,2} (?:mixed|misspoke|misread|confused|made a mistake)|\bmy (?:bad|mistake|fault)", re.I
)
_ASKING = stems("tell provide give share know mind")


def find_struggles(reading: Reading) -> Iterator[Finding]:
    for detect in (
        false_successes,
        unsupported_claims,
        _loops,
        _repeated_replies,
        _asked_again,
        _corrections,
        _not_understood,
        _tools_not_offered,
        broken_replies,
    ):
        yield from detect(reading)


def _struggle(
    label: str,
    summary: str,
    severity: Severity,
    confidence: float,
    evidence: tuple[str, ...],
    topic: str | None = None,
) -> Finding:
    return Finding("agent_struggle", label, summary, severity, confidence, evidence, topic=topic)


def _loops(reading: Reading) -> Iterator[Finding]:
    """The same call with the same result, with nothing in between that could have changed it."""
    runs: dict[tuple[str, str | None, str], list[Call]] = defaultdict(list)
    longest: dict[str, list[Call]] = {}
    user_turns = set(reading.user_turns)
    previous = 0
    for call in reading.calls:
        key = call.name, call.turn.arguments, call.turn.text
        may_change = key not in runs and call.kind != "read" and (call.kind == "code" or not call.failed)
        if may_change or not user_turns.isdisjoint(range(previous, call.position)):
            runs.clear()
        previous = call.position
        if call.turn.arguments is None or not (call.turn.text or call.arguments):
            continue  # Calls whose content was not recorded only look alike.
        runs[key].append(call)
        if len(runs[key]) > len(longest.get(call.name, ())):
            longest[call.name] = runs[key]
    for run in longest.values():
        call = run[0]
        patient = len(run) > 1 and (call.cause in INFRASTRUCTURE or _WAITING.search(call.turn.text[:200]))
        if len(run) >= (_PATIENT_LOOP_LENGTH if patient else _LOOP_LENGTH):
            topic = f"The agent kept repeating the same {call.title} call"
            summary = f"{topic}, with the same result each time."
            evidence = reading.spans(*(call.position for call in reversed(run)))
            hurts = len(run) > 5 or (call.kind == "write" and call.worked)
            yield _struggle("loop", summary, "high" if hurts else "medium", 0.92, evidence, topic)


def _repeated_replies(reading: Reading) -> Iterator[Finding]:
    """The same reply to three different messages in a row."""
    run: list[int] = []
    for at in reading.agent_turns:
        if reading.turns[at - 1].role != "user":
            continue
        same = run and reading.turns[run[-1]].text == reading.turns[at].text and at - run[-1] == 2
        run = [*run, at] if same else [at]
        if len(run) == _LOOP_LENGTH:
            own = [sentence for sentence in reading.agent if sentence.position == at]
            if own and min(sentence.acts["courtesy"] for sentence in own) < 0.5:
                summary = "The agent gave the same reply again and again, whatever the user said."
                yield _struggle("repeated_reply", summary, "medium", 0.88, reading.spans(*reversed(run)))
                return


def details_asked(question: str) -> list[str]:
    text = question.lower()
    return [detail for detail, asks in _ASKS_FOR.items() if asks.search(text)]


def _asked_again(reading: Reading) -> Iterator[Finding]:
    for question in reading.agent:
        text = question.text.lower()
        if question.acts["asks"] < 0.6:
            continue
        answer = [s for s in reading.user if s.position == question.position + 1]
        protest, _ = strongest(answer, "repeat")
        for detail in details_asked(text):
            told = _where_told(reading, detail, question.position)
            if protest > 0.6 or (told is not None and not _ASKS_AFRESH.search(text)):
                summary = f"The agent asked for the {detail} that the user had already given."
                places = [question.position, *([] if told is None else [told]), *(s.position for s in answer)]
                yield _struggle(
                    "asked_again", summary, "medium", 0.9 if protest > 0.6 else 0.8, reading.spans(*places)
                )
                return
    chance, protested = strongest(
        [s for s in reading.user if s.position > (reading.first_reply or 0)], "repeat"
    )
    if protested and chance > 0.7 and reading.agent_turns and not _RETRACTS.search(protested.text):
        summary = "The user had to repeat what they had already told the agent."
        if _YOU_REPEAT.search(protested.text):
            summary = "The user pointed out that the agent was repeating itself."
        yield _struggle(
            "asked_again", summary, "medium", 0.9 * chance, _with_reply(reading, protested.position)
        )
    elif twice := _question_asked_twice(reading):
        summary = "The agent came back to a question that the user had already answered."
        yield _struggle("asked_again", summary, "medium", 0.75, reading.spans(*twice))


def _question_asked_twice(reading: Reading) -> tuple[int, ...]:
    """Asked, answered, left for another question, and asked again, with no call or new request between."""
    asked: dict[frozenset[str], int] = {}
    for question in reading.agent:
        if question.acts["asks"] < 0.6 or not question.text.endswith("?"):
            continue
        subject = stems(question.text) - _ASKING
        at, first = question.position, asked.get(subject)
        asked[subject] = at
        if (
            first is None
            or len(subject) < 2
            or len(reading.calls_before(first)) < len(reading.calls_before(at))
        ):
            continue
        between = [s for s in reading.user if first < s.position < at]
        moved_on = any(first < place < at for place in asked.values())
        answers = [s for s in between if s.position == first + 1]
        if (
            moved_on
            and strongest(answers, "detail", "agree")[0] > 0.5
            and len(answers) < 3
            and strongest(between, "request", "correction")[0] < 0.6
        ):
            return at, first + 1, first
    return ()


def _where_told(reading: Reading, detail: str, before: int) -> int | None:
    """The user's message with a detail, unless a call since then may have given reason to ask again."""
    since = max((call.position for call in reading.calls_before(before)), default=-1)
    told = (s for s in reading.user if since < s.position < before and _GIVES[detail].search(s.text.lower()))
    return next((sentence.position for sentence in told), None)


def _with_reply(reading: Reading, position: int) -> tuple[str, ...]:
    return reading.spans(position, *[at for at in reading.agent_turns if at < position][-1:])


def _corrections(reading: Reading) -> Iterator[Finding]:
    if reading.first_reply is None:
        return
    replies = [s for s in reading.user if s.position > reading.first_reply and s.acts["correction"] > 0.5]
    if not replies:
        return
    owned = {s.position for s in reading.user if _OWN_MISTAKE.search(s.text)}
    # A no to "shall I go ahead?" is the check doing its job, and often a change of mind.
    checks = {s.position + 1 for s in reading.agent if s.acts["confirms"] > 0.4 or " confirm " in s.text}
    chance, said = strongest([s for s in replies if s.position not in owned | checks], "correction")
    if said and chance > 0.7:
        topic = "The user had to correct the agent"
        summary = f"{topic}: {quoted(generalise(reading, said.text))}"
        yield _struggle(
            "user_correction", summary, "medium", 0.9 * chance, _with_reply(reading, said.position), topic
        )


def _not_understood(reading: Reading) -> Iterator[Finding]:
    places = sorted({s.position for s in reading.agent if s.acts["confused"] > 0.7})
    if len(places) > 1:
        summary = "The agent said more than once that it did not understand the user."
        yield _struggle("not_understood", summary, "medium", 0.85, reading.spans(*places))


def _tools_not_offered(reading: Reading) -> Iterator[Finding]:
    offered: tuple[str, ...] | None = None
    for at, turn in enumerate(reading.turns):
        offered = turn.available_tools or offered
        if turn.tool and offered and turn.tool not in offered:
            summary = f"The agent called {Call(at, turn).title}, a tool that it does not have"
            yield _struggle("unknown_tool", f"{summary}.", "medium", 0.9, reading.spans(at), summary)
