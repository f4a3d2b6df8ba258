"""What an observer is, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

from tracelake.conversations.segment import Segment

Lens = Literal["user_intent", "task_resolution", "user_sentiment", "agent_struggle", "environment_issue"]
Severity = Literal["low", "medium", "high"]
Resolution = Literal["resolved", "blocked", "abandoned"]
Sentiment = Literal["positive", "negative"]

LENSES: tuple[Lens, ...] = get_args(Lens)
MAX_PER_LENS = 3


@dataclass(frozen=True, slots=True)
class Finding:
    lens: Lens
    label: str
    summary: str
    severity: Severity
    confidence: float
    evidence: tuple[str, ...]
    """Span ids of the segment, the most telling first."""
    resolution: Resolution | None = None
    sentiment: Sentiment | None = None
    topic: str | None = None
    """What to embed and cluster, where that is not the summary."""


@dataclass(frozen=True)
class Analysis:
    observer: str
    """Its name and version. Part of every observation's id."""
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Postponed:
    """The segment stays pending, and the next tick tries again."""

    reason: str


class Observer(Protocol):
    @property
    def halted(self) -> str | None:
        """Why no further segment can be analysed in this run."""

    def observe(self, segments: Sequence[Segment]) -> list[Analysis | Postponed]:
        """One result for each segment, whatever its batch mates."""


def most_telling(findings: Sequence[Finding]) -> list[Finding]:
    """What is worth recording: the best few on each lens, less the doubtful ones."""
    kept: list[Finding] = []
    for lens in LENSES:
        floor = 0.0 if lens in ("user_intent", "task_resolution") else 0.5
        on_lens = [finding for finding in findings if finding.lens == lens and finding.confidence > floor]
        distinct = {finding.summary: finding for finding in sorted(on_lens, key=lambda f: f.confidence)}
        kept += sorted(distinct.values(), key=lambda f: (-f.confidence, f.summary))[:MAX_PER_LENS]
    return kept
