"""The feeling that the user showed toward the agent, and what set it off."""

from tracelake.observe.findings import Finding, Severity
from tracelake.observe.local.acts import NEGATIVE, SETBACKS
from tracelake.observe.local.ending import Ending
from tracelake.observe.local.intent import generalise
from tracelake.observe.local.phrasing import quoted
from tracelake.observe.local.reading import Reading, Sentence, strongest

_CALM = 0.2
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


def sentiment_findings(ending: Ending, annoyance: float) -> list[Finding]:
    """`annoyance` is the chance that the user was annoyed."""
    if annoyance > 0.5:
        return [_negative(ending.reading, annoyance)]
    findings = []
    praise, said = strongest(ending.parting, "praise")
    if said and praise > 0.7:
        topic = "The user was pleased with the agent's help"
        summary = f"{topic}: {quoted(generalise(ending.reading, said.text))}"
        findings.append(
            _positive(ending, "praise", summary, 0.6 + 0.35 * praise - annoyance / 2, said, topic)
        )
    elif ending.thanks and annoyance < _CALM:
        # Politeness, mostly, so it barely clears the bar.
        general, particular = _occasion(ending)
        topic, summary = (
            f"The user was appreciative {general}",
            f"The user was appreciative {particular or general}.",
        )
        findings.append(
            _positive(ending, "thanks", summary, 0.6 - 0.1 * annoyance / _CALM, ending.thanks, topic)
        )
    return findings


def _occasion(ending: Ending) -> tuple[str, str]:
    """What the thanks came after, in general and in particular."""
    if made := [call for call in ending.changes if call.worked]:
        return "once their request had gone through", f"once {made[-1].title} had gone through"
    if ending.handoff is not None:
        return "on being passed on to a person", ""
    if strongest(ending.last_word, *SETBACKS)[0] > 0.6:
        return "although the agent could not give them what they asked for", ""
    return "of the agent's answer", ""


def _positive(ending: Ending, label: str, summary: str, chance: float, said: Sentence, topic: str) -> Finding:
    evidence = ending.reading.spans(said.position)
    return Finding(
        "user_sentiment", label, summary, "low", chance, evidence, sentiment="positive", topic=topic
    )


def _negative(reading: Reading, chance: float) -> Finding:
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
    if sum(s.acts["annoyed"] + s.acts["give_up"] > 0.7 for s in reading.user) > 1:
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
