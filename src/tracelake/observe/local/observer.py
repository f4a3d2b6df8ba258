"""Runs every local detector over a segment."""

from collections.abc import Sequence

from tracelake.conversations.segment import Segment
from tracelake.observe.findings import Analysis, Finding, Postponed

VERSION = "local-1"


class LocalObserver:
    def observe(self, segments: Sequence[Segment]) -> list[Analysis | Postponed]:
        return [Analysis(VERSION, _findings(segment)) for segment in segments]


def _findings(segment: Segment) -> list[Finding]:
    requests = [turn for turn in segment.turns if turn.role == "user" and turn.text.strip()][:1]
    failures = [turn for turn in segment.turns if turn.ok is False]
    return [
        *(Finding("user_intent", "request", t.text[:200], "low", 0.5, (t.span_id,)) for t in requests),
        *(
            Finding(
                "environment_issue", "tool_call_failed", f"`{t.tool}` failed.", "medium", 0.9, (t.span_id,)
            )
            for t in failures
        ),
    ]
