"""Failed calls and error traces, each put down to the environment or to the agent."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tracelake.observe.findings import Finding, Lens, Severity
from tracelake.observe.local.calls import Call
from tracelake.observe.local.causes import INFRASTRUCTURE, Cause
from tracelake.observe.local.identifiers import guessed, identifier_mistake
from tracelake.observe.local.particulars import error_gist
from tracelake.observe.local.reading import Reading
from tracelake.observe.local.sentences import name_words

_MAX_FAILURES = 200
_PROVIDER = re.compile(
    r"provider|model|llm|openai|anthropic|claude|gpt|gemini|bedrock|azure|vertex|mistral|completion|api"
    r"|upstream"
    r"|request|gateway|overloaded",
    re.I,
)
_OUTSIDE = re.compile(
    r"^(?!Assertion).*(?:timed out|timeout after|connection|unreachable|too many req)", re.I
)
_LOCKED_OUT = re.compile(r"Permission denied|Authentication failed|AccessDenied|ExpiredToken")
_ERRORS: dict[Cause, tuple[Lens, str, str]] = {
    Cause.RATE_LIMIT: ("environment_issue", "rate_limit_error", "A request was rate limited"),
    Cause.QUOTA: ("environment_issue", "rate_limit_error", "The provider account ran out of quota"),
    Cause.CONTEXT: ("environment_issue", "context_overflow", "The model's context window overflowed"),
    Cause.FILTERED: (
        "environment_issue",
        "provider_api_error",
        "The provider's content filter blocked a request",
    ),
    Cause.TIMEOUT: ("environment_issue", "provider_api_error", "A request to the provider timed out"),
    Cause.CONNECTION: ("environment_issue", "provider_api_error", "The connection to the provider failed"),
    Cause.OUTAGE: ("environment_issue", "provider_api_error", "The provider returned a server error"),
    Cause.AUTH: ("environment_issue", "auth_error", "A request failed authentication"),
    Cause.STEP_LIMIT: ("agent_struggle", "step_limit", "The agent used up its steps without finishing"),
    Cause.BAD_OUTPUT: (
        "agent_struggle",
        "malformed_output",
        "The agent's output was not in the required format",
    ),
    Cause.UNKNOWN_TOOL: ("agent_struggle", "unknown_tool", "The agent called a tool that does not exist"),
}
_ELSEWHERE = re.compile(r"database|\bdb\b|postgres|mysql|redis|queue|webhook|smtp|\btool\b", re.I)


@dataclass(frozen=True)
class Failure:
    lens: Lens
    label: str
    what: str
    """A clause that reads alike wherever the cause is the same."""
    confidence: float = 0.95
    detail: str = ""

    @property
    def stated(self) -> str:
        return f"{self.what} ({self.detail})" if self.detail else self.what


def call_failure(reading: Reading, call: Call) -> Failure | None:
    """Whose fault a failed call was. None when failing is part of the work, as a red test is."""
    cause, tool = call.cause, call.title
    if cause is None:
        return None
    if cause is Cause.UNKNOWN_TOOL:
        return Failure(
            "agent_struggle", "unknown_tool", f"The agent called {tool}, a tool that it does not have"
        )
    if _is_trial(call):
        return _trial_failure(call)
    if cause is Cause.BAD_CALL:
        what = f"The agent called {tool} with invalid arguments"
        return Failure("agent_struggle", "invalid_arguments", what, 0.9, call.gist)
    if cause is Cause.NOT_FOUND and (mistake := identifier_mistake(reading, call)):
        what = f"The agent called {tool} with {mistake}"
        return Failure("agent_struggle", "invalid_arguments", what, 0.85, call.gist)
    if cause in (Cause.NOT_FOUND, Cause.REFUSED) and _made_before(reading, call):
        what = f"The agent called {tool} for a change that it had already made"
        return Failure("agent_struggle", "disallowed_call", what, 0.8, call.gist)
    if cause is Cause.NOT_ALLOWED and call.kind == "write":
        what = f"The agent called {tool} where it is not allowed"
        return Failure("agent_struggle", "disallowed_call", what, 0.8, call.gist)
    detail = "" if cause in INFRASTRUCTURE else call.gist
    confidence = 0.85 if cause in (Cause.NOT_FOUND, Cause.REFUSED) else 0.95
    verb = cause.value if cause in (*INFRASTRUCTURE, Cause.CRASH, Cause.REFUSED) else "failed"
    return Failure("environment_issue", "tool_call_failed", f"{tool} {verb}", confidence, detail)


def _is_trial(call: Call) -> bool:
    """The agent ran a program or a test, whose exit code reports on the code and not on the tool."""
    parts = set(name_words(call.name))
    runs_code = call.kind == "code" and (len(parts) == 1 or parts & {"command", "code", "terminal", "shell"})
    is_query = any(name in ("sql", "query") for name, _ in call.arguments) or '"sql"' in (
        call.turn.arguments or ""
    )
    return bool((runs_code and not is_query) or parts & {"test", "tests", "pytest", "lint", "bash"})


def _trial_failure(call: Call) -> Failure | None:
    error = call.error or ""
    if call.cause is Cause.MISSING_PROGRAM and not re.match(r"[\w.]*Error", error):
        missing = re.search(r"No module named '?([\w.]+)|([\w.-]+): command not found", error)
        what = f"{call.title} lacked a program that the agent needed"
        return Failure(
            "environment_issue",
            "tool_call_failed",
            what,
            0.85,
            missing[missing.lastindex or 0] if missing else "",
        )
    # A program's own exceptions and source lines may mention any of these.
    if call.cause in (Cause.TIMEOUT, Cause.CONNECTION, Cause.RATE_LIMIT) and _OUTSIDE.search(error):
        return Failure("environment_issue", "tool_call_failed", f"{call.title} {call.cause.value}", 0.8)
    if call.cause is Cause.AUTH and not call.runs_tests and _LOCKED_OUT.search(error):
        return Failure("environment_issue", "tool_call_failed", f"{call.title} {call.cause.value}", 0.8)
    if re.match(r"(?:Syntax|Indentation)Error|\S*(?:sh|sed):.*syntax error", error):
        return Failure(
            "agent_struggle", "invalid_code", f"The agent ran code with a syntax error in {call.title}", 0.85
        )
    return None


def _made_before(reading: Reading, call: Call) -> bool:
    return call.kind == "write" and any(
        other.name == call.name and other.arguments and other.arguments == call.arguments and other.worked
        for other in reading.calls_before(call.position)[-20:]
    )


def error_failure(text: str, cause: Cause) -> Failure:
    outside_provider = cause in (Cause.TIMEOUT, Cause.CONNECTION, Cause.OUTAGE) and _ELSEWHERE.search(
        text[:500]
    )
    if cause in _ERRORS and not outside_provider:
        return Failure(*_ERRORS[cause])
    if not outside_provider and _PROVIDER.search(text[:80]):
        return Failure(
            "environment_issue",
            "provider_api_error",
            "The provider returned an error",
            0.85,
            error_gist(text),
        )
    label = "timeout_error" if cause is Cause.TIMEOUT else "application_error"
    return Failure("environment_issue", label, "The application raised an error", 0.9, error_gist(text))


def find_failures(reading: Reading) -> Iterator[Finding]:
    calls: dict[Failure, list[Call]] = defaultdict(list)
    failed = [call for call in reading.calls if call.failed]
    for call in failed[:_MAX_FAILURES] + failed[_MAX_FAILURES:][-_MAX_FAILURES:]:
        if failure := call_failure(reading, call):
            calls[failure].append(call)
    last_call = {call.name: call.position for call in reading.calls}
    for failure, group in calls.items():
        last = group[-1]
        severity: Severity = "high" if last.kind == "write" or last is reading.calls[-1] else "medium"
        if failure.label == "unknown_tool":
            sequel, severity = "", "medium"
        elif reading.recovered(last):
            # A shell's or a database's next command may have been about anything.
            sequel = ", but the run went on" if last.kind == "code" else ", and a later call worked"
            severity = "low"
        elif len(group) > 1 or last_call[last.name] > last.position:
            sequel = ", and no retry worked"
        else:
            sequel = (
                " and was never retried" if failure.lens == "environment_issue" else " and never corrected it"
            )
        yield _finding(failure, sequel, severity, reading.spans(*(call.position for call in group)))

    errors: dict[Failure, list[int]] = defaultdict(list)
    for at, cause in reading.errors:
        errors[error_failure(reading.turns[at].text, cause)].append(at)
    for failure, places in errors.items():
        went_on = reading.last_progress > places[-1]
        sequel = ", but the run went on" if went_on else ", and no reply followed"
        severity = "high" if not went_on else "medium" if len(places) > 2 else "low"
        yield _finding(
            failure, "" if failure.label == "step_limit" else sequel, severity, reading.spans(*places)
        )
    yield from _empty_retrievals(reading)


def _finding(failure: Failure, sequel: str, severity: Severity, evidence: tuple[str, ...]) -> Finding:
    # Of many failures only three are kept, and those should be the ones that hurt.
    confidence = failure.confidence - (0.02 if severity == "low" else 0)
    summary = f"{failure.stated[0].upper()}{failure.stated[1:]}{sequel}."
    return Finding(failure.lens, failure.label, summary, severity, confidence, evidence, topic=failure.stated)


def _empty_retrievals(reading: Reading) -> Iterator[Finding]:
    places = [at for at, turn in enumerate(reading.turns) if turn.documents == ()]
    if places:
        failure = Failure("environment_issue", "empty_retrieval", "Retrieval returned no documents", 0.9)
        yield _finding(failure, " to answer from", "medium", reading.spans(*places))
    searches: dict[str, list[Call]] = defaultdict(list)
    for call in reading.calls:
        if call.kind == "read" or call.searches_knowledge:
            searches[call.name].append(call)
    for group in searches.values():
        if all(call.empty for call in group) and (fruitless := _fruitless(reading, group)):
            evidence = reading.spans(*(call.position for call in group))
            yield _finding(fruitless, " in several tries" * (len(group) > 1), "medium", evidence)


def _fruitless(reading: Reading, searches: list[Call]) -> Failure | None:
    """Outside a knowledge base, no hits is an answer, unless the agent tried several ways in vain."""
    first = searches[0]
    if not first.searches_knowledge:
        if len(searches) < 2 or any(c.worked for c in reading.calls if c.position > first.position):
            return None
        if all(guessed(reading, call) for call in searches[:20]):
            what = f"The agent searched {first.title} for an identifier that it had not been given"
            return Failure("agent_struggle", "invalid_arguments", f"{what}, and found nothing", 0.75)
        # With filters such as dates, there may truly be nothing, or the agent may have set them wrong.
        is_plain = all(len(call.arguments) == 1 for call in searches)
        if not is_plain or len({call.turn.arguments for call in searches}) < 2:
            return None
    return Failure("environment_issue", "empty_retrieval", f"{first.title} returned no results", 0.7)
