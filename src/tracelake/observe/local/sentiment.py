"""The feeling that the user showed toward the agent, and what set it off."""

from collections.abc import Sequence

from tracelake.observe.findings import Finding, Severity
from tracelake.observe.local.acts import NEGATIVE
from tracelake.observe.local.ending import Ending
from tracelake.observe.local.intent import generalise
from tracelake.observe.local.phrasing import quoted
from tracelake.observe.local.reading import Reading, Sentence, strongest
from tracelake.observe.local.signals import Signals

_AFTER_AGENT = {
    "refuses": "after the agent declined the request",
    "cannot": "after the agent said that it could not help",
    "not_found": "after the agent found nothing",
    "confused": "after the agent did not understand them",
    "handoff": "at being passed on to someone else",
}
_IN_OWN_WORDS = {
    "repeat": "at having to repeat themselves",
    "correction": "after the agent got something wrong",
    "persists": "when the suggested fix did not work",
}


def sentiment_findings(
    ending: Ending, signals: Signals, annoyance: float, outcome: Sequence[Finding]
) -> list[Finding]:
    """`annoyance` is the chance that the user was annoyed."""
    findings = []
    if annoyance > 0.5:
        findings.append(_negative(ending.reading, signals, annoyance))
    elif positive := _positive(ending, signals, annoyance, outcome):
        findings.append(positive)
    return findings


def _negative(reading: Reading, signals: Signals, chance: float) -> Finding:
    said = max(
        reading.user,
        key=lambda s: s.acts["annoyed"] + sum(s.acts[act] for act in NEGATIVE) - s.acts["give_up"] / 2,
    )
    label, feeling = (
        ("disappointment", "disappointed")
        if said.acts["letdown"] > said.acts["annoyed"] + 0.2
        else ("frustration", "frustrated")
    )
    trigger, places = _trigger(reading, said)
    topic = f"The user was {feeling} {trigger}"
    severity: Severity = "low" if label == "disappointment" else "medium"
    if signals["annoyed"] > 0.8 and (signals["annoyed_again"] > 0.8 or signals["reply_give_up"] > 0.6):
        severity = "high"
    summary = f"{topic}: {quoted(generalise(reading, said.text))}"
    evidence = reading.spans(said.position, *places)
    return Finding(
        "user_sentiment",
        label,
        summary,
        severity,
        min(chance, 0.99),
        evidence,
        sentiment="negative",
        topic=topic,
    )


def _trigger(reading: Reading, said: Sentence) -> tuple[str, list[int]]:
    if reading.first_reply is None or said.position < reading.first_reply:
        return "from the start, before the agent had replied", []
    reply = [at for at in reading.agent_turns if at < said.position][-1:]
    message = [s for s in reading.user if s.position == said.position]
    for act, trigger in _IN_OWN_WORDS.items():
        if strongest(message, act)[0] > 0.5:
            return trigger, reply
    asked = max(at for at in (-1, *reading.user_turns) if at < said.position)
    calls = [call for call in reading.calls_before(said.position) if call.position > asked]
    if calls and calls[-1].failed:
        return f"after {calls[-1].title} failed", [calls[-1].position]
    if errors := [at for at, _ in reading.errors if asked < at < said.position]:
        return "after an error interrupted the agent", errors[-1:]
    heard = [s for s in reading.agent if s.position in reply]
    chance, setback = strongest(heard, *_AFTER_AGENT)
    if setback and chance > 0.5:
        return _AFTER_AGENT[max(_AFTER_AGENT, key=setback.acts.__getitem__)], reply
    if strongest(heard, "asks", "confirms")[0] > 0.5:
        return "by the agent's questions", reply
    return "by the agent's answer", reply


def _positive(
    ending: Ending, signals: Signals, annoyance: float, outcome: Sequence[Finding]
) -> Finding | None:
    reading = ending.reading
    resolved = any(finding.resolution == "resolved" for finding in outcome)
    praise, said = strongest(ending.parting, "praise")
    if said and praise > 0.6:
        label, chance = "praise", 0.55 + 0.4 * praise - annoyance
        topic = "The user was pleased with " + ("the result" if resolved else "how the agent treated them")
    elif signals["thanks"] and resolved:
        # Politeness, mostly. It counts for a little, and only where the user got what they came for.
        said = strongest(ending.parting, "closing", "praise")[1]
        label, chance = "thanks", 0.56 + 0.08 * signals["warm_thanks"] - annoyance
        topic = "The user thanked the agent once the request was met"
    else:
        return None
    if said is None or chance <= 0.5:
        return None
    summary = f"{topic}: {quoted(generalise(reading, said.text))}" if label == "praise" else f"{topic}."
    return Finding(
        "user_sentiment",
        label,
        summary,
        "low",
        chance,
        reading.spans(said.position),
        sentiment="positive",
        topic=topic,
    )
