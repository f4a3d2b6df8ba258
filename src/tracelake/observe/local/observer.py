"""Runs every local detector over a segment."""

from collections.abc import Sequence
from functools import cached_property

from tracelake.conversations.segment import Segment
from tracelake.observe.findings import Analysis, Finding, Postponed
from tracelake.observe.local.acts import read_acts
from tracelake.observe.local.ending import Ending
from tracelake.observe.local.failures import find_failures
from tracelake.observe.local.intent import find_requests, intent_findings
from tracelake.observe.local.predictors import (
    LinearModel,
    OutcomeModel,
    load_annoyance_model,
    load_outcome_model,
)
from tracelake.observe.local.reading import Reading
from tracelake.observe.local.resolution import resolution_finding
from tracelake.observe.local.sentiment import sentiment_findings
from tracelake.observe.local.shipped import weights_digest
from tracelake.observe.local.signals import Signals, outcome_signals, sentiment_signals
from tracelake.observe.local.struggle import find_struggles

_RULES_VERSION = 3
"""Raise it when a rule changes what is observed. The weights name themselves."""


class LocalObserver:
    halted: str | None = None

    def __init__(self) -> None:
        self.version = f"local-{_RULES_VERSION}-{weights_digest()}"

    def observe(self, segments: Sequence[Segment]) -> list[Analysis | Postponed]:
        outcome, annoyance = load_outcome_model(), load_annoyance_model()
        return [Analysis(self.version, case.findings(outcome, annoyance)) for case in open_cases(segments)]


class Case:
    """All that is known of a segment before the outcome and annoyance models have their say."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.ending = Ending(reading)
        self.requests = find_requests(reading)
        self.trouble = [*find_failures(reading), *find_struggles(reading)]

    @cached_property
    def outcome_signals(self) -> Signals | None:
        """None where there is no task, or no trace of the agent's side."""
        reading = self.reading
        has_task = self.requests or (reading.calls and (reading.user_turns or reading.agent_turns))
        if self.ending.fatal_error is None and not (has_task and reading.first_reply is not None):
            return None
        return outcome_signals(self.ending, self.requests[0].text if self.requests else "", self.trouble)

    @cached_property
    def sentiment_signals(self) -> Signals | None:
        return sentiment_signals(self.ending) if self.reading.user else None

    def findings(self, outcome: OutcomeModel, annoyance: LinearModel) -> list[Finding]:
        findings = [*intent_findings(self.reading, self.requests), *self.trouble]
        if self.outcome_signals:
            findings.append(
                resolution_finding(self.ending, self.trouble, outcome.chance(self.outcome_signals))
            )
        if self.sentiment_signals:
            findings += sentiment_findings(self.ending, annoyance.chance(self.sentiment_signals))
        return findings


def open_cases(segments: Sequence[Segment]) -> list[Case]:
    readings = [Reading(segment) for segment in segments]
    read_acts(readings)
    return [Case(reading) for reading in readings]
