"""Chooses which spans of a segment speak, when several levels of a trace carry the same messages."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tracelake.conversations.history import Item, read_items

SpanRow = Mapping[str, Any]


@dataclass(slots=True)
class Step:
    span: SpanRow
    inputs: list[Item]
    outputs: list[Item]
    ending: bool = False
    """An enclosing span comes twice: with its input as it starts, and its output or failure as it ends."""


def read_steps(spans: Sequence[SpanRow]) -> list[Step]:
    steps = [
        Step(span, read_items(span["gen_ai.input.messages"]), read_items(span["gen_ai.output.messages"]))
        for span in spans
    ]
    enclosed = {span["trace_id"] for span in spans if span["type"] == "agent"}
    if not enclosed:
        return steps
    traces: dict[str, list[int]] = defaultdict(list)
    for position, span in enumerate(spans):
        if span["trace_id"] in enclosed:
            traces[span["trace_id"]].append(position)
    endings: dict[int, list[Step]] = defaultdict(list)
    for positions in traces.values():
        starts = [spans[position]["start_time"] for position in positions]
        for ending in _settle_enclosing([steps[position] for position in positions]):
            end = ending.span["start_time"] + timedelta(microseconds=_duration(ending) // 1_000)
            endings[positions[bisect_right(starts, end) - 1]].append(ending)
    return [each for position, step in enumerate(steps) for each in (step, *endings.get(position, ()))]


def _settle_enclosing(trace: list[Step]) -> Iterator[Step]:
    """Enclosing spans speak only where the model calls are silent. Yields their endings, innermost first."""
    calls = [step for step in trace if step.span["type"] == "llm_call" and not step.span.get("inside_tool")]
    prompts = [item.text for call in calls for item in call.inputs if item.kind == "user"]
    answered = any(call.outputs for call in calls)
    agents = sorted((step for step in trace if step.span["type"] == "agent"), key=_duration)
    outer = [step for step in agents if not step.span.get("inside_tool")]
    asker = next((step for step in reversed(outer) if step.inputs), None)
    answerer = next((step for step in reversed(outer) if step.outputs), None)
    for step in agents:
        wraps_call = step.span.get("gen_ai.response.model") is not None
        if not prompts:
            step.inputs = step.inputs if step is asker or wraps_call else []
        elif step is asker and step.inputs[-1].kind == "user" and _is_wrapped(step.inputs[-1].text, prompts):
            step.inputs = step.inputs[-1:]
        else:
            step.inputs = []
        speaks = not answered and (step is answerer or wraps_call)
        yield Step(step.span, [], step.outputs if speaks else [], ending=True)
        step.outputs = []


def _is_wrapped(question: str, prompts: list[str]) -> bool:
    """The model got the user's words only inside a template, as with retrieval."""
    question = question.strip()
    return all(prompt.strip() != question for prompt in prompts) and any(question in each for each in prompts)


def _duration(step: Step) -> int:
    return step.span["duration_ns"] or 0
