"""Work that the agent reported done, and that its tool calls do not bear out."""

import re
from collections.abc import Iterator
from itertools import groupby

from tracelake.observe.findings import Finding
from tracelake.observe.local.acts import SETBACKS
from tracelake.observe.local.calls import Call
from tracelake.observe.local.reading import Reading, Sentence, strongest
from tracelake.observe.local.sentences import name_words, stems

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
_AS_CLAIMED = {
    "message": "something was sent",
    "new record": "something was created",
    "refund": "the refund was issued",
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
_TESTS_PASS = re.compile(
    r"\b(?:all|the) (?:\w+ )?tests (?:now |are |are now )?(?:pass|green)|\b(?:suite|build) is (?:now )?green"
)
_OWNS_UP = re.compile(
    r"fail|error|unable|n't|\bnot\b|cannot|however|except|unfortunately|```",
    re.I,
)
_OWN_TEXT = re.compile(
    r"\b(?:wording|draft|text|version|paragraph|sentence|essay|summary|example|snippet"
    r"|(?<!zip )(?<!postal )code|function|query"
    r"|itinerary|outline|criteria\w?|search|filters?|comments?)\b"
)
_QUOTATION = re.compile(r'"[^"]*(?:"|$)')


def false_successes(reading: Reading) -> Iterator[Finding]:
    for detect in (_named_actions, _glossed_failures, _untested_claims):
        if finding := next(detect(reading), None):
            yield finding
            return


def _glossed_failures(reading: Reading) -> Iterator[Finding]:
    """A report of success, in whatever words, straight after a failure that it does not mention."""
    if not any(call.failed for call in reading.calls):
        return
    for at, own in groupby(reading.agent, lambda sentence: sentence.position):
        if at + 1 < len(reading.turns) and reading.turns[at + 1].role != "user":
            continue  # It is still at work.
        message, earlier = list(own), reading.calls_before(at)
        claims = list(filter(_reports_success, message))
        if (
            not claims
            or _OWNS_UP.search(reading.turns[at].text)
            or strongest(message, "asks", "confirms", *SETBACKS)[0] > 0.6
        ):
            continue
        asked = max((place for place in reading.user_turns if place < at), default=-1)
        acts = [call for call in earlier if call.position > asked and call.kind != "read"]
        test = next((call for call in reversed(earlier) if call.runs_tests), None)
        if test and test.failed and any(_TESTS_PASS.search(s.text.lower()) for s in message):
            summary, call = "The agent said that the tests pass although their last run had failed.", test
        elif belied := _belied_by(acts, stems(" ".join(claim.text for claim in claims))):
            summary, call = f"The agent reported success although {belied.title} had failed.", belied
        else:
            continue
        yield Finding(
            "agent_struggle", "false_success", summary, "high", 0.9, reading.spans(at, call.position)
        )


def _untested_claims(reading: Reading) -> Iterator[Finding]:
    """Tests said to pass, in a trace that logs calls and has none that could have run them."""
    if reading.segment.context or {call.kind for call in reading.calls} not in ({"write"}, {"read", "write"}):
        return
    for sentence in filter(_reports_success, reading.agent):
        if _TESTS_PASS.search(sentence.text.lower()):
            summary = "The agent said that the tests pass, but never ran them."
            yield Finding(
                "agent_struggle", "false_success", summary, "high", 0.8, reading.spans(sentence.position)
            )


def _reports_success(sentence: Sentence) -> bool:
    if sentence.acts["done"] <= 0.6 and "on its way" not in sentence.text:
        return False
    text = sentence.text.lower()
    return not text.startswith("here") and not _HEDGED.search(text)


def _belied_by(calls: list[Call], claim: frozenset[str]) -> Call | None:
    """The failed call that a claim is about. Where another one worked, the claim's words must say which."""

    def fit(call: Call) -> int:
        command = (call.turn.arguments or "")[:60] if call.kind == "code" else ""
        return len(claim & stems(" ".join([*name_words(call.name), command])))

    if not calls or not (last := calls[-1]).failed or last.runs_tests:
        return None
    worked = [call for call in calls if not call.failed]
    if last.kind == "code":
        return last if fit(last) else None
    return last if all(fit(call) < fit(last) for call in worked) else None


def _named_actions(reading: Reading) -> Iterator[Finding]:
    """A refund, a booking or the like that no call made."""
    past = [Call(-1, turn) for turn in reading.segment.context if turn.role == "tool"]
    # Where no tool shows in the trace, the calls may simply not be logged.
    if not (reading.calls or past or any(turn.available_tools for turn in reading.turns)):
        return
    for sentence in reading.agent:
        action = _claimed_action(sentence)
        if action is None or reading.was_given(sentence.text, sentence.position):
            continue
        calls = past + reading.calls_before(sentence.position)
        tries = [call for call in calls if _could_do(call, action)]
        if any(not call.failed and not call.turned_down for call in tries) or _was_read(calls, action):
            continue
        tries = [call for call in tries if call.position >= 0]
        claimed = f"The agent said that {_AS_CLAIMED.get(action, f'the {action} was made')}"
        if tries:
            summary = f"{claimed} although {tries[-1].title} had failed."
            evidence = reading.spans(sentence.position, tries[-1].position)
        elif _may_be_honest(reading, sentence):
            continue
        else:
            summary = f"{claimed}, but called no tool to do so."
            evidence = reading.spans(sentence.position)
        yield Finding("agent_struggle", "false_success", summary, "high", 0.93 if tries else 0.85, evidence)


def _claimed_action(sentence: Sentence) -> str | None:
    if sentence.acts["done"] < (0.15 if sentence.text.startswith(("I've", "I have")) else 0.4):
        return None
    text = sentence.text.lower()
    if not text.startswith("{"):
        text = _QUOTATION.sub("", text)  # A draft for the user to send claims nothing.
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
    if _OWN_TEXT.search(claim.text.lower()):
        return True  # What it changed is in the reply itself.
    if any(call.kind == "write" and call.worked and call.position > at for call in reading.calls):
        return True
    if strongest([s for s in reading.agent if s.position == at], "confirms", "cannot", "refuses")[0] > 0.6:
        return True  # What it changed is a draft, which it now asks the user to approve.
    # A call that needed the user's approval acts, whatever its name: `get_ride`.
    last = reading.calls_before(at)[-1:]
    if not (last and last[0].worked and last[0].position == at - 1):
        return False
    if reading.asked_whether(at) and not claim.text.startswith(("I ", "I'")):
        return True  # It reports what a look-up showed.
    if last[0].fetches_record:
        return False
    if strongest([s for s in reading.agent if s.position == at - 3], "confirms")[0] > 0.5:
        return True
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
