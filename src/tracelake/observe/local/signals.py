"""A segment as numbers, for the outcome and sentiment models. None names a domain, a tool or a product."""

import re
from collections.abc import Sequence
from math import log1p

from tracelake.observe.findings import Finding
from tracelake.observe.local.acts import NEGATIVE, SETBACKS
from tracelake.observe.local.calls import Call
from tracelake.observe.local.ending import Ending
from tracelake.observe.local.intent import actions_in
from tracelake.observe.local.reading import Reading, Sentence, strongest
from tracelake.observe.local.sentences import name_words, overlap, stems

Signals = dict[str, float]

_AGENT_ACTS = ("done", "informs", "asks", "confirms", "promise", "mistake", *SETBACKS)
_USER_ACTS = ("request", "detail", "agree", "closing", "praise", "human", *NEGATIVE)
_STRUGGLES = (
    "false_success",
    "unsupported_claim",
    "loop",
    "repeated_reply",
    "invalid_arguments",
    "malformed_output",
    "empty_output",
    "truncated_output",
)
# A sentence has one act, so these catch the temper in "book the damn flight", which is a request.
_HARSH = re.compile(
    r"\b(?:(?:god)?dam[nm]\w*|f+u+c?k\w*|frea?king|frigg\w+|shit\w*|crap\w*|bloody|wtf|ffs|the hell"
    r"|sucks?|stupid|dumb\w*|idiot\w*|moron\w*|lazy|useless|worthless|hopeless|pathetic|incompetent|ridiculous"
    r"|unacceptable|worst|frustrat\w+|annoy\w+|furious|angry|fed up|disappoint\w+|ugh+|[gj]eez|duh)\b",
    re.I,
)
_PRESSING = re.compile(
    r"\b(?:hurry (?:it )?up|all day|get on with|come on|for ?ever|so (?:long|slow)|too long|your job"
    r"|wast\w+ (?:of |my )+time|(?:third|fourth|fifth|last) time|whatever[.,!]|finally[.,!])|already[.!]",
    re.I,
)
_HURRIED = re.compile(r"\b(?:hurry|asap|now!|quick|faster|pronto)", re.I)
_ADDRESSEE = re.compile(r"\b(?:you|your|u|bot|ai|assistant|robot|machine|computer|service)\b", re.I)
_EMPHATIC = re.compile(r"[?!]{2}")
_PLACEHOLDER = re.compile(
    r"example\.com|<\w[\w ]*>|\[\w[\w ]*\]|\{\w+\}|^(?:unknown|n/a|none|tbd|id)$|_(?:id|here)$", re.I
)
_CONDITION = re.compile(r"\b(?:if|unless|otherwise)\b", re.I)
_NEGATION = re.compile(r"\b(?:not|no|never|without|except)\b|n't", re.I)
_SUPERLATIVE = re.compile(r"\b(?:most|least|m(?:ax|in)imum|(?!requ|inter|sugg)\w{3,}est)\b", re.I)
_RECORD = re.compile(r"\([^()]*\)|\{[^{}]*\}")
_SECOND_THOUGHTS = ("wait,", "however", "maybe", "assum", "seems", "not sure", "might", "actually", "instead")
_CHANGES_OF_MIND = ("actually", "instead", "wait", "second thought", "my mind", "in that case")
_EVERY = re.compile(r"\b(?:all|every|each|both)\b", re.I)
_ASKS_FOR_CHANGE = re.compile(
    r"\b(?:add|book|buy|cancel|change|create|delete|exchange|forward|make|modify|move|plot|reassign|refund"
    r"|remove"
    r"|reply|reserve|return|schedule|send|update|upgrade)\b",
    re.I,
)


def _peaks(prefix: str, sentences: Sequence[Sentence], acts: Sequence[str]) -> Signals:
    return {f"{prefix}_{act}": max([s.acts[act] for s in sentences], default=0.0) for act in acts}


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else 0.0


def outcome_signals(ending: Ending, request: str, findings: Sequence[Finding]) -> Signals:
    reading, work, changes = ending.reading, ending.work, ending.changes
    labels = {finding.label for finding in findings}
    made = [call for call in changes if call.worked]
    last = work[-1] if work else None
    after_call = [s for s in ending.since_last_call if s.position == ending.since_last_call[0].position]
    signals: dict[str, float | bool] = {
        **_peaks("last_word", ending.last_word, _AGENT_ACTS),
        **_peaks("after_call", after_call, _AGENT_ACTS),
        **_peaks("agent", reading.agent, ("done", "mistake", *SETBACKS)),
        **_peaks("reaction", ending.reaction, _USER_ACTS),
        **_peaks("parting", ending.parting, ("closing", "praise", "human", *NEGATIVE)),
        **{label: label in labels for label in _STRUGGLES},
        "user_messages": log1p(len(reading.user_turns)),
        "calls": log1p(len(work)),
        "failed_calls": log1p(sum(call.failed for call in work)),
        "failed_share": _share([call.failed for call in work]),
        "empty_share": _share([call.empty for call in work]),
        "repeated_share": 1 - len({(c.name, c.turn.arguments) for c in work}) / len(work) if work else 0,
        "errors": log1p(len(reading.errors)),
        "changes_made": log1p(len(made)),
        "kinds_of_change": len({call.name for call in made}),
        "changes_failed": log1p(len(changes) - len(made)),
        "last_change_failed": bool(changes) and not changes[-1].worked,
        "last_call_failed": bool(last and last.failed),
        "last_call_empty": bool(last and last.empty),
        "last_call_turned_down": bool(last and last.turned_down),
        "last_call_changed": bool(last and last.kind == "write" and last.worked),
        "ran_code": any(call.kind == "code" for call in work),
        "fatal_error": ending.fatal_error is not None,
        "handoff": ending.handoff is not None,
        "left_waiting": ending.left_waiting,
        "unanswered": ending.unanswered,
        "request_length": log1p(len(reading.turns[reading.user_turns[0]].text)) if reading.user_turns else 0,
        "request_is_conditional": bool(_CONDITION.search(request)),
        "request_covers_many": bool(_EVERY.search(request)),
        "change_not_made": bool(_ASKS_FOR_CHANGE.search(request))
        and bool(work)
        and all(c.kind == "read" for c in work),
        "change_without_reading": bool(made) and work[0].kind == "write",
        "change_after_empty_read": any(c.empty and c.position < made[-1].position for c in work)
        if made
        else False,
        "change_fits_request": max(
            (overlap(stems(" ".join(name_words(c.name))), stems(request)) for c in made[:20]), default=0
        ),
        "last_arguments_length": log1p(len(last.turn.arguments or "")) if last else 0,
        "last_result_length": log1p(len(last.turn.text)) if last else 0,
        "largest_change": log1p(max((len(call.turn.arguments or "") for call in made), default=0)),
        "placeholder_arguments": any(
            _PLACEHOLDER.search(value) for call in made[:20] for value in call.values
        ),
        "guessed_arguments": _guessed_share(reading, made[:20]),
        **_effort(ending, request),
        **_negotiation(reading, made),
    }
    return {name: float(value) for name, value in signals.items()}


def _effort(ending: Ending, request: str) -> dict[str, float | bool]:
    """How hard the agent found it, and how well its last step fits the request."""
    work = ending.work
    own = " ".join(
        t.text[:2_000] for t in ending.reading.turns[-200:] if t.role in ("agent", "thought")
    ).lower()
    arguments = work[-1].turn.arguments or "" if work else ""
    result = work[-1].turn.text[:2_000] if work else ""
    records = _RECORD.findall(result)
    return {
        "agent_words": log1p(len(own)),
        "second_thoughts": log1p(sum(map(own.count, _SECOND_THOUGHTS))),
        "apologies": log1p(own.count("apolog") + own.count("sorry")),
        "arguments_length": log1p(sum(len(call.turn.arguments or "") for call in work)),
        "late_failures": _share([not call.worked for call in work[-4:]]),
        "last_call_fits_request": overlap(stems(request), stems(arguments[:1_000])),
        "last_result_records": log1p(len(records)),
        "last_result_repeats": len(set(records)) < len(records),
        "one_asked_many_found": len(records) > 1 and bool(_SUPERLATIVE.search(request)),
        "request_excludes": bool(_NEGATION.search(request)),
        "request_ranks": bool(_SUPERLATIVE.search(request)),
    }


def _negotiation(reading: Reading, made: Sequence[Call]) -> dict[str, float | bool]:
    """Whether the changes that were made are the ones that were asked for, allowed and agreed."""
    wishes = " ".join(s.text for s in reading.user if s.acts["request"] > 0.5)
    asked = actions_in(stems(wishes))
    done = actions_in(stems(" ".join(word for call in made[:20] for word in name_words(call.name))))
    last_made = made[-1].position if made else -1
    before = [s for s in reading.agent if s.position < last_made]
    after = [s for s in reading.agent if s.position > last_made]
    approvals = {s.position - 1 for s in reading.user if s.acts["agree"] > 0.6}
    said = " ".join(sentence.text for sentence in reading.user).lower()
    targets = [
        (call.name, value) for call in made[:20] for name, value in call.arguments if name.endswith("_id")
    ]
    return {
        "actions_asked": len(asked),
        "actions_not_done": len(asked - done) if reading.calls else 0,
        "actions_not_asked": len(done - asked),
        "changed_after_refusing": strongest(before, "refuses")[0],
        "changed_unconfirmed": bool(made) and 1 - strongest(before, "confirms")[0],
        "approved_not_done": strongest([s for s in after if s.position in approvals], "confirms")[0],
        "changed_twice": len(set(targets)) < len(targets),
        "reads_per_change": log1p((len(reading.calls) - len(made)) / (len(made) + 1)),
        "changes_of_mind": log1p(sum(map(said.count, _CHANGES_OF_MIND))),
        "user_unhappy": strongest(reading.user, *NEGATIVE)[0],
        "user_corrects": strongest(reading.user, "correction", "repeat")[0],
    }


def _guessed_share(reading: Reading, calls: Sequence[Call]) -> float:
    """Of the ids and addresses that went into changes, those that came from nowhere."""
    return _share(
        [
            not reading.was_given(value.lstrip("#"), call.position)
            for call in calls
            for name, value in call.arguments
            if "@" in value or name.lower().endswith(("id", "ids"))
        ]
    )


def sentiment_signals(ending: Ending) -> Signals:
    said = ending.reading.user
    annoyed = [sentence.acts["annoyed"] for sentence in said]
    signals: dict[str, float | bool] = {
        "annoyed": max(annoyed),
        "plainly_annoyed": max(0, max(annoyed) - 0.7) / 0.3,
        "annoyed_throughout": 4 * sum(annoyed) / (len(annoyed) + 2),
        **{
            f"plain_{act}": max(0, strongest(ending.replies, act)[0] - 0.5) / 0.5
            for act in ("letdown", "repeat")
        },
        "thanks": ending.thanks is not None,
        "harsh_words": min(2, sum(bool(_HARSH.search(s.text)) and s.acts["praise"] < 0.5 for s in said)),
        "pressing": min(2, sum(bool(_PRESSING.search(sentence.text)) for sentence in said)),
        "at_odds": max(sum(sentence.acts[act] for act in NEGATIVE) for sentence in said),
        "please": any("please" in sentence.text.lower() for sentence in said),
        "at_the_agent": max((s.acts["annoyed"] for s in said if _ADDRESSEE.search(s.text)), default=0),
        "hurried": any(_HURRIED.search(sentence.text) for sentence in said),
        "praise": strongest(ending.replies, "praise")[0],
        "emphatic": any(
            _EMPHATIC.search(s.text) and s.acts["praise"] + s.acts["closing"] < 0.5 for s in said
        ),
        "setback": strongest(ending.reading.agent, *SETBACKS)[0],
    }
    return {name: float(value) for name, value in signals.items()}
