"""What the agent told the user that its tools and documents do not bear out."""

import re
from collections.abc import Iterator

from tracelake.observe.findings import Finding
from tracelake.observe.local.calls import Call
from tracelake.observe.local.reading import Reading, Sentence, strongest
from tracelake.observe.local.sentences import name_words, overlap, stems

# What is claimed: the words that claim it, and the words in the name of a tool that could have done it.
_ACTIONS = {
    "refund": (
        "refunded|refund|credited|certificate|voucher",
        "refund cancel return exchange modify update credit certificate voucher",
    ),
    "cancellation": ("cancell?ed|cancellation", "cancel delete remove close terminate unsubscribe"),
    "return": ("return|returned|exchanged?", "return exchange modify"),
    "booking": (
        "booked|reserved|scheduled|purchased|booking|reservation|appointment",
        "book reserve schedule buy create add purchase update",
    ),
    "deletion": ("deleted|removed", "delete remove cancel update modify clear"),
    "message": ("sent|forwarded|emailed|replied", "send forward reply email notify resend reset"),
    "change": (
        "updated|changed|modified|upgraded|downgraded|rescheduled|reassigned|moved|reset|unlocked",
        "",
    ),
    "new record": ("created|added|submitted|filed|placed|plotted", ""),
}
_ACTION_WORDS = {name: re.compile(rf"\b(?:{claim})\b") for name, (claim, _) in _ACTIONS.items()}
_DONE = (
    r"(?:cancell?ed|refunded|issued|processed|booked|reserved|(?:re)?scheduled|purchased|deleted|removed"
    r"|sent|forwarded"
    r"|emailed|updated|changed|modified|(?:up|down)graded|reassigned|moved|reset|unlocked|created|added"
    r"|submitted|filed"
    r"|placed|confirmed|credited|exchanged|completed|initiated|plotted)\b"
)
_CLAIM = re.compile(
    rf"\b(?:i've|i have|i|we've|we have|(?:has|have)(?: now)? been|is now|are now|(?:refund|order"
    rf"|booking) is)"
    rf" (?:now |just |successfully |gone ahead and )*{_DONE}|\bsuccessfully {_DONE}|\b(?:was|is) successful"
    rf"|went through"
)
_HEDGED = re.compile(
    r"\?|\b(?:if|once|after|when|whether|until|unless|not|no|none|never|any|already|previously|cannot|since|because|but|see"
    r"|shows?"
    r"|appears|seems|that|which|airline|understand)\b|n't|i(?:'ve| have)? confirmed"
)
_FIGURE = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?")
_SPELLED = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_LIST_NUMBER = re.compile(r"^\d+[.)] ")
_CODE = re.compile(r"(?<![\w/=-])(?=[A-Z-]{0,12}\d)(?=[\d-]{0,12}[A-Z])[A-Z\d][A-Z\d-]{5,30}\b")
_NAMES_A_CODE = re.compile(
    r"\b(?:tracking|confirmation|reference|ticket|case|booking|reservation) (?:number|code|id)\b", re.I
)
_EXAMPLE = re.compile(r"e\.g|example|such as|like|format|\?", re.I)
_CALENDAR_WORD = re.compile(
    r"\b(?:[A-Z][a-z]{2,5}day|January|February|March|April|June|July|August|\w{4,6}ber)\b"
)


def false_successes(reading: Reading) -> Iterator[Finding]:
    past = [Call(-1, turn) for turn in reading.segment.context if turn.role == "tool"]
    # Where no tool shows in the trace, the calls may simply not be logged.
    if not (reading.calls or past or any(turn.available_tools for turn in reading.turns)):
        return
    for sentence in reading.agent:
        action = _claimed_action(sentence)
        if action is None:
            continue
        calls = past + reading.calls_before(sentence.position)
        tries = [call for call in calls if _could_do(call, action)]
        if any(not call.failed and not call.turned_down for call in tries) or _was_read(calls, action):
            continue
        tries = [call for call in tries if call.position >= 0]
        if tries:
            summary = f"The agent said that the {action} was made although {tries[-1].title} had failed."
            evidence = reading.spans(sentence.position, tries[-1].position)
        elif _may_be_honest(reading, sentence):
            continue
        else:
            summary = f"The agent said that the {action} was made, but called no tool to make it."
            evidence = reading.spans(sentence.position)
        summary = summary.replace("message was made", "message was sent").replace("to make it", "to do so")
        yield Finding("agent_struggle", "false_success", summary, "high", 0.93 if tries else 0.85, evidence)
        return


def _claimed_action(sentence: Sentence) -> str | None:
    if sentence.acts["done"] < 0.4:
        return None
    text = sentence.text.lower()
    claim = _CLAIM.search(text)
    if claim is None or _HEDGED.search(text, 0, claim.end() + 1) or text.endswith("?"):
        return None
    # The verb says it, or else the first thing named up to just past the verb.
    for scope in (claim[0], text[: claim.end() + 40]):
        named = [
            (found.start(), name) for name, said in _ACTION_WORDS.items() if (found := said.search(scope))
        ]
        if named:
            return min(named)[1]
    return None


def _may_be_honest(reading: Reading, claim: Sentence) -> bool:
    """For a claim that no call plainly tried to make true."""
    at = claim.position
    if any(call.kind == "write" and call.worked and call.position > at for call in reading.calls):
        return True
    if strongest([s for s in reading.agent if s.position == at], "confirms", "cannot")[0] > 0.7:
        return True  # What it changed is a draft, which it now asks the user to approve.
    # A call that needed the user's approval acts, whatever its name: `get_ride`.
    last = reading.calls_before(at)[-1:]
    if not (last and last[0].worked and last[0].position == at - 1) or last[0].fetches_record:
        return False
    return strongest([s for s in reading.user if s.position == at - 2], "agree")[0] > 0.4


def _could_do(call: Call, action: str) -> bool:
    if call.kind != "write":
        return call.kind in ("code", "other") or (
            call.kind == "handoff" and action in ("message", "new record")
        )
    # A write that worked gets the benefit of the doubt, unless its name says that it does something else.
    verbs, parts = _ACTIONS[action][1].split(), name_words(call.name)
    is_known = any(part in tools.split() for part in parts for _, tools in _ACTIONS.values())
    return not verbs or not is_known or action == "message" or any(verb in parts for verb in verbs)


def _was_read(calls: list[Call], action: str) -> bool:
    """A look-up showed that it had been done before."""
    states = {
        "refund": "refund",
        "cancellation": "cancel",
        "return": "return",
        "booking": "confirmed",
        "message": "sent",
    }
    state = states.get(action)
    pattern = re.compile(
        rf"(?:status|state|type)\W{{1,4}}\w{{0,10}}{state}|\b{state}\w*_(?:at|on|status)", re.I
    )
    return bool(state) and any(
        call.worked and pattern.search(call.turn.text, 0, 20_000) for call in calls[-20:]
    )


def unsupported_claims(reading: Reading) -> Iterator[Finding]:
    retrievals = [at for at, turn in enumerate(reading.turns) if turn.documents is not None]
    seen = set()
    for sentence in reading.agent:
        at = sentence.position
        asked = max((place for place in reading.user_turns if place < at), default=-1) if retrievals else 0
        sources = [place for place in retrievals if asked <= place <= at]
        if sources:
            found = _beyond_documents(reading, sentence, sources)
        else:
            found = _invented_code(reading, sentence)
        if found and found[0] not in seen:
            seen.add(found[0])
            evidence = reading.spans(at, *sources)
            yield Finding("agent_struggle", "unsupported_claim", found[0], "high", found[1], evidence)


def _beyond_documents(reading: Reading, sentence: Sentence, sources: list[int]) -> tuple[str, float] | None:
    if sentence.acts["informs"] + sentence.acts["done"] + sentence.acts["refuses"] < 0.5 and any(
        sentence.acts.values()
    ):
        return None
    known = reading.given_before(sentence.position + 1)[-200_000:]
    text = _LIST_NUMBER.sub("", sentence.text)
    if text.endswith("?"):
        return None
    figures = _figures(text) - {1.0}
    dates = [word for word in _CALENDAR_WORD.findall(text) if word.lower()[:3] not in known]
    documents = [document for at in sources for document in reading.turns[at].documents or ()]
    has_iso_dates = re.search(r"\d{4}-\d\d-\d\d", known)
    if (figures and not _follow_from(figures, _figures(known))) or (dates and not has_iso_dates):
        if not documents:
            return "The agent stated a figure or date although retrieval had found nothing.", 0.75
        return "The agent stated a figure or date that the retrieved documents do not contain.", 0.8
    own = stems(text)
    if documents and len(own) >= 5 and sentence.acts["informs"] > 0.6 and overlap(own, stems(known)) < 0.2:
        return "The agent made a statement that the retrieved documents do not cover.", 0.6
    return None


def _figures(text: str) -> set[float]:
    named = {
        float(number) for number, word in enumerate(_SPELLED, start=1) if re.search(rf"\b{word}\b", text)
    }
    return named | {float(figure.replace(",", "")[:30]) for figure in _FIGURE.findall(text)}


def _follow_from(stated: set[float], known: set[float]) -> bool:
    """Each is given, or is a rounding, sum or product of what is."""
    few = sorted(known)[:12] if len(known) <= 12 else []
    derived = {round(a + b, 2) for a in few for b in few if a < b} | {
        round(a * b, 2) for a in few for b in few if a < b
    }
    return stated <= known | derived | {float(round(figure)) for figure in known}


def _invented_code(reading: Reading, sentence: Sentence) -> tuple[str, float] | None:
    text = sentence.text
    if not reading.calls or not _NAMES_A_CODE.search(text) or _EXAMPLE.search(text):
        return None
    # A result that was cut or not recorded may have held it.
    if any(not c.turn.text or "omitted" in c.turn.text for c in reading.calls_before(sentence.position)):
        return None
    if any(not reading.was_given(code, sentence.position) for code in _CODE.findall(text)):
        return "The agent quoted a reference number that no tool had returned.", 0.8
    return None
