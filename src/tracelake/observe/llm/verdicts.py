"""One judge: which segments it sees, what it asks the model, and the rows that its verdicts become."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from tracelake.conversations.segment import Segment
from tracelake.ids import derive_key, derive_uuid
from tracelake.lake.table import ATTRIBUTION, CONVERSATION
from tracelake.models.chat import Chat, Prompt, Unanswered
from tracelake.observe.llm.excerpt import FORMAT, Excerpt
from tracelake.observe.llm.observer import as_one_line
from tracelake.settings.observing import Judge

_SCOPE = ("organization", "project", "runtime_group", "environment")
_MAX_REASONING_CHARACTERS = 600
_INSTRUCTIONS = f"""\
You judge a production conversation of an AI agent on one question.

{FORMAT} Believe tool results over the agent's claims.

Answer with a JSON object:
- reasoning: one to three sentences on what the turns show, without people's names or addresses.
- turn: the number of the turn that decides it.
- result: pass if the answer to the question is yes, fail if it is no, or not_applicable if the question \
does not arise in this conversation. Where the question itself says what passes and what fails, follow it.

The question: """


class Verdict(BaseModel):
    reasoning: Annotated[str, Field(json_schema_extra={"maxLength": _MAX_REASONING_CHARACTERS})]
    turn: int
    result: Literal["pass", "fail", "not_applicable"]


def definition_hash(judge: Judge) -> str:
    """Scope and sample rate are left out: they choose segments, and change no verdict."""
    return derive_uuid("judge", judge.name, judge.question)


def sees(judge: Judge, segment: Mapping[str, Any]) -> bool:
    """Samples whole conversations, the same on every run. A higher rate keeps those of a lower one."""
    in_scope = all(getattr(judge, name) in (None, segment[name]) for name in _SCOPE)
    draw = derive_key("sample", judge.name, segment["conversation_key"]) % 1_000_000
    return in_scope and draw < judge.sample_rate * 1_000_000


def ask_judge(
    chat: Chat, judge: Judge, cases: Sequence[tuple[Segment, Excerpt]]
) -> list[dict[str, Any] | Unanswered]:
    """A row of `judgements` for each case, or why there is none."""
    prompts = [Prompt(shown.data, segment.row) for segment, shown in cases]
    verdicts = chat.ask(_INSTRUCTIONS + judge.question, prompts, Verdict)
    return [
        verdict if isinstance(verdict, Unanswered) else _row(chat, judge, segment, shown, verdict)
        for (segment, shown), verdict in zip(cases, verdicts, strict=True)
    ]


def _row(chat: Chat, judge: Judge, segment: Segment, shown: Excerpt, verdict: Verdict) -> dict[str, Any]:
    identity = "judgement", segment.row["segment_id"], definition_hash(judge)
    span_id = shown.span_ids.get(verdict.turn)
    return {
        **{name: segment.row[name] for name in (*CONVERSATION, *ATTRIBUTION, "segment_id")},
        "record_key": derive_key(*identity),
        "event_id": derive_uuid(*identity),
        "timestamp": segment.row["started_at"],
        "time_inferred": segment.spans[0]["time_inferred"],
        "trace_id": next((span["trace_id"] for span in segment.spans if span["span_id"] == span_id), None),
        "span_id": span_id,
        "judge_id": judge.name,
        "result": verdict.result,
        "reasoning": as_one_line(verdict.reasoning, _MAX_REASONING_CHARACTERS),
        "definition_hash": definition_hash(judge),
        "judge_model": chat.model,
    }
