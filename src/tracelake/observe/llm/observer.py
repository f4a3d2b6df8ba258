"""Has a language model review each segment, with the local observer's findings as leads."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from tracelake.conversations.segment import Segment
from tracelake.models.chat import Chat, Prompt, Unanswered
from tracelake.observe.findings import LENSES, Analysis, Finding, Observer, Postponed, most_telling
from tracelake.observe.llm import question
from tracelake.observe.llm.excerpt import Excerpt, excerpt, has_content
from tracelake.observe.llm.question import Review
from tracelake.settings import Settings


@dataclass(frozen=True)
class LlmObserver:
    chat: Chat
    local: Observer
    settings: Settings

    @property
    def halted(self) -> str | None:
        return None if self.settings.observer.kind == "hybrid" else self.chat.stopped

    def observe(self, segments: Sequence[Segment]) -> list[Analysis | Postponed]:
        if self.halted:
            return [Postponed(self.halted)] * len(segments)
        is_hybrid = self.settings.observer.kind == "hybrid"
        results = self.local.observe(segments)
        prompts: dict[int, Prompt] = {}
        excerpts: dict[int, Excerpt] = {}
        for place, (segment, local) in enumerate(zip(segments, results, strict=True)):
            if isinstance(local, Postponed) or not has_content(segment):
                continue
            if is_hybrid and _is_sure(local.findings, self.settings.observer.sure_from):
                continue
            if self.chat.stopped:
                results[place] = Postponed(self.chat.stopped)
                continue
            leads = most_telling(local.findings)
            noted = {span_id for lead in leads for span_id in lead.evidence[: question.MAX_EVIDENCE]}
            shown = excerpts[place] = excerpt(segment, self.settings, noted)
            data = shown.data | {"detector_findings": [_as_lead(lead, shown) for lead in leads]}
            prompts[place] = Prompt(data, segment.row, partial(_is_grounded, shown))
        reviews = self.chat.ask(question.INSTRUCTIONS, list(prompts.values()), Review)
        name = f"{question.VERSION}:{self.chat.model}"
        for place, review in zip(prompts, reviews, strict=True):
            results[place] = (
                Postponed(review.reason)
                if isinstance(review, Unanswered)
                else Analysis(name, list(_findings(segments[place], excerpts[place], review)))
            )
        return results


def _is_sure(findings: Sequence[Finding], sure_from: float) -> bool:
    """Sure of the outcome, and of each fault or ill feeling being there or not. Thanks don't matter."""
    outcome = max((f.confidence for f in findings if f.lens == "task_resolution"), default=0)
    faults = ("agent_struggle", "environment_issue")
    troubles = (f.confidence for f in findings if f.lens in faults or f.sentiment == "negative")
    return outcome >= sure_from and all(max(chance, 1 - chance) >= sure_from for chance in troubles)


def _as_lead(finding: Finding, shown: Excerpt) -> dict[str, object]:
    turns = [number for number, span_id in shown.span_ids.items() if span_id in finding.evidence]
    return {
        "lens": finding.lens,
        "label": finding.label,
        "summary": finding.summary,
        "confidence": round(float(finding.confidence), 2),
        "evidence": turns[: question.MAX_EVIDENCE],
    }


def _is_grounded(shown: Excerpt, review: Review) -> bool:
    """A note with no real turn behind it spoils the answer: to drop it would report all as well."""
    notes = [note for lens in LENSES for note in getattr(review, lens)]
    return all(note.summary.strip() and shown.span_ids.keys() & note.evidence for note in notes)


def _findings(segment: Segment, shown: Excerpt, review: Review) -> Iterator[Finding]:
    user_spoke = any(turn.role == "user" and turn.text.strip() for turn in segment.turns)
    for lens in LENSES:
        if lens in ("user_intent", "user_sentiment") and not user_spoke:
            continue
        for note in getattr(review, lens):
            evidence = dict.fromkeys(shown.span_ids[turn] for turn in note.evidence if turn in shown.span_ids)
            label = "_".join(re.findall(r"[a-z0-9]+", note.label.lower()))
            yield Finding(
                lens,
                label[: question.MAX_LABEL_CHARACTERS] or "other",
                as_one_line(note.summary, question.MAX_SUMMARY_CHARACTERS),
                note.severity,
                note.confidence,
                tuple(evidence)[: question.MAX_EVIDENCE],
                resolution=getattr(note, "resolution", None),
                sentiment=getattr(note, "sentiment", None),
            )


def as_one_line(text: str, longest: int) -> str:
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"
