"""Whether the task was resolved, and why. The transcript gives the reason, and a model the confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tracelake.observe.findings import Finding, Resolution, Severity
from tracelake.observe.local.ending import Ending
from tracelake.observe.local.failures import call_failure, error_failure
from tracelake.observe.local.reading import Reading, strongest
from tracelake.observe.local.struggle import details_asked

_PLAIN = 0.6
"""How likely a sentence must be to do something for a summary to say that it does."""
_SETBACKS = {
    "refuses": ("declined", "The agent declined the request as not allowed"),
    "not_found": ("nothing_found", "The agent could not find what the user was after"),
    "cannot": ("agent_unable", "The agent told the user that it could not do what they asked"),
    "confused": ("not_understood", "The agent did not understand the request"),
}
_BROKEN_REPLIES = {
    "malformed_output": "raw output and no answer",
    "empty_output": "empty",
    "truncated_output": "cut off",
}


@dataclass(frozen=True)
class Reason:
    resolution: Resolution
    label: str
    text: str
    evidence: tuple[str, ...]
    certain: bool = False
    """Whatever the model thinks: the trace leaves no room for doubt."""


def resolution_finding(ending: Ending, findings: Sequence[Finding], chance: float) -> Finding:
    """`chance` is that of a good outcome. An ending that only looks good is resolved, at a low confidence."""
    obstacle = _obstacle(ending, findings)
    if obstacle and obstacle.label == "nothing_found" and (answer := _answered_no(ending)):
        reason, confidence = answer, max(chance, _PLAIN)
    elif obstacle and (obstacle.certain or chance < 0.5):
        reason, confidence = obstacle, max(1 - chance, 0.7 * obstacle.certain)
    else:
        reason, confidence = _achievement(ending), chance
    doubt = max((f.confidence for f in findings if f.label == "unsupported_claim"), default=0.0)
    if reason.resolution == "resolved" and doubt:
        text = f"{reason.text}, but said something that its sources do not support"
        reason, confidence = replace(reason, text=text), min(confidence, 1 - doubt)
    summary = reason.text + "."
    if reason.resolution == "resolved" and confidence < 0.4 and not doubt:
        summary = f"{reason.text}, but the trace gives little sign that the result is right."
    severity: Severity = "low" if reason.resolution == "resolved" else "high" if reason.certain else "medium"
    confidence = min(max(confidence, 0.01), 0.99)
    return Finding(
        "task_resolution",
        reason.label,
        summary,
        severity,
        confidence,
        reason.evidence,
        reason.resolution,
        topic=reason.text,
    )


def _answered_no(ending: Ending) -> Reason | None:
    """To "do I have any meetings?", an empty list is the answer."""
    reading, call = ending.reading, ending.open_failure
    if call is None or call.searches_knowledge or not ending.since_last_call or len(ending.work) > 1:
        return None
    if not reading.asked_whether(call.position):
        return None
    text = f"The agent checked with {call.title} and told the user that there was nothing"
    return Reason(
        "resolved", "answered", text, reading.spans(call.position, ending.since_last_call[0].position)
    )


def _obstacle(ending: Ending, findings: Sequence[Finding]) -> Reason | None:
    reading = ending.reading
    last = len(reading.turns) - 1
    if (at := ending.fatal_error) is not None:
        failure = error_failure(reading.turns[at].text, reading.errors[-1][1])
        text = f"The task ended on an error: {_lowered(failure.what)}"
        return Reason("blocked", "ended_on_error", text, reading.spans(at), certain=True)
    for finding in findings:
        if finding.label == "false_success" and len(finding.evidence) > 1:
            text = "The agent reported success, but the call that it relied on had failed"
            return Reason("blocked", "false_success", text, finding.evidence, certain=True)
        if finding.label == "false_success":
            text = "The agent reported success without calling a tool to do the work"
            return Reason("blocked", "false_success", text, finding.evidence, certain=True)
        if finding.label in _BROKEN_REPLIES and finding.evidence == reading.spans(last):
            text = f"The agent's last reply was {_BROKEN_REPLIES[finding.label]}"
            return Reason("blocked", "broken_reply", text, finding.evidence)
    return _failed_work(ending) or _setback(ending) or _departure(ending)


def _failed_work(ending: Ending) -> Reason | None:
    reading, call = ending.reading, ending.lost_change or ending.open_failure
    if call is None:
        return None
    evidence = reading.spans(call.position, *(sentence.position for sentence in ending.last_word))
    if call.failed:
        failure = call_failure(reading, call)
        because = _lowered(failure.what) if failure else f"the last {call.title} run failed"
        text = f"The task was left undone because {because}"
        return Reason("blocked", "tool_failure", text, evidence, certain=call is ending.lost_change)
    if call.empty and call.kind != "write":
        return Reason(
            "blocked", "nothing_found", f"The task stopped when {call.title} found nothing", evidence
        )
    return Reason(
        "blocked", "unavailable", f"What the user asked for was not available from {call.title}", evidence
    )


def _setback(ending: Ending) -> Reason | None:
    reading = ending.reading
    recent = ending.last_word if ending.handoff is None else reading.agent[-12:]
    chance, said = strongest(recent, *_SETBACKS)
    act = max(_SETBACKS, key=said.acts.__getitem__) if said and chance > _PLAIN else None
    if ending.handoff is not None:
        how = (
            "declined the request and passed" if act == "refuses" else "did not settle the request and passed"
        )
        return Reason(
            "blocked", "handed_off", f"The agent {how} the user on to a person", reading.spans(ending.handoff)
        )
    if said and act:
        return Reason("blocked", *_SETBACKS[act], reading.spans(said.position))
    return None


def _departure(ending: Ending) -> Reason | None:
    reading = ending.reading
    last = reading.spans(len(reading.turns) - 1)
    final = [s for s in ending.parting if s.position == reading.user_turns[-1]] if ending.parting else []
    for acts, sentences, label, text in (
        (("give_up",), ending.parting, "user_gave_up", "The user gave up before the request was met"),
        (
            ("persists", "correction"),
            final,
            "not_fixed",
            "The user left saying that the agent's answer had not helped",
        ),
        (
            ("annoyed", "letdown", "repeat"),
            final,
            "user_gave_up",
            "The user left unhappy before the request was met",
        ),
        (("human",), final, "unanswered", "The user asked for a person and did not get one"),
    ):
        chance, said = strongest(sentences, *acts)
        if said and chance > _PLAIN:
            return Reason("abandoned", label, text, reading.spans(said.position))
    if ending.left_waiting:
        text = f"The user stopped replying while the agent waited for {_awaited(reading)}"
        return Reason("abandoned", "user_left", text, last)
    if ending.unanswered:
        return Reason("abandoned", "unanswered", "The user's last message got no reply", last)
    if (
        reading.turns[-1].role == "agent"
        and strongest(reading.agent[-2:], "promise")[0] > 0.8
        and not ending.changes
    ):
        return Reason("abandoned", "unfinished", "The agent said that it would act, and then stopped", last)
    return None


def _awaited(reading: Reading) -> str:
    final = [sentence for sentence in reading.agent if sentence.position == reading.agent_turns[-1]]
    chance, question = strongest(final, "asks")
    if strongest(final, "confirms")[0] > chance:
        return "a confirmation"
    details = details_asked(question.text) if question else []
    return f"their {details[0]}" if details else "an answer"


def _achievement(ending: Ending) -> Reason:
    reading = ending.reading
    reply = [sentence.position for sentence in ending.last_word[:1]] or [len(reading.turns) - 1]
    if made := [call for call in ending.changes if call.worked]:
        text = f"The agent carried out the request with {made[-1].title}"
        return Reason("resolved", "completed", text, reading.spans(made[-1].position, *reply))
    if ending.handoff is not None:
        text = "The agent explained what it could not do and passed the user on to a person"
        return Reason("resolved", "referred", text, reading.spans(ending.handoff, *reply))
    if strongest(ending.since_last_call, "refuses")[0] > _PLAIN:
        return Reason(
            "resolved",
            "explained",
            "The agent explained why the request is not allowed",
            reading.spans(*reply),
        )
    if test := next((call for call in reversed(ending.work) if call.runs_tests), None):
        text = f"The agent worked on the code, and its last test run {'failed' if test.failed else 'passed'}"
        return Reason("resolved", "completed", text, reading.spans(test.position, *reply))
    if used := [call for call in ending.work if not call.failed]:
        call = used[-1]
        label, did = (
            ("answered", "answered from")
            if call.kind == "read"
            else ("completed", "worked through the request with")
        )
        return Reason(
            "resolved", label, f"The agent {did} {call.title}", reading.spans(call.position, *reply)
        )
    if strongest(ending.last_word, "done")[0] > _PLAIN:
        return Reason("resolved", "completed", "The agent reported the request done", reading.spans(*reply))
    source = "from retrieved documents" if any(turn.documents for turn in reading.turns) else "directly"
    return Reason("resolved", "answered", f"The agent answered the user {source}", reading.spans(*reply))


def _lowered(clause: str) -> str:
    return clause[:1].lower() + clause[1:]
