"""What the model is asked about a segment, and the shape of its answer."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from tracelake.observe.findings import MAX_PER_LENS, Resolution, Sentiment, Severity
from tracelake.observe.llm.excerpt import FORMAT

VERSION = "llm-1"
"""Part of every observation's id. Raise it with any change to this file."""

MAX_SUMMARY_CHARACTERS = 240
MAX_LABEL_CHARACTERS = 40
MAX_EVIDENCE = 5

INSTRUCTIONS = f"""\
You review production conversations of an AI agent for the engineers who run it.

{FORMAT} `detector_findings` come from simple detectors and may be wrong or incomplete: keep what the turns \
bear out, drop the rest, and add what they missed.

Answer with a JSON object of five lists, each with 0 to {MAX_PER_LENS} notes. Leave a list empty when there \
is nothing to note.
- user_intent: what the user wanted, past greetings and identity checks. One note for each distinct \
request, the main one the most confident. Label: request.
- task_resolution: one note on how it ended and why, with `resolution`: resolved, blocked (the agent could \
not or did not do it) or abandoned (the user left). Believe tool results over the agent's claims.
- user_sentiment: a feeling shown toward the agent and what set it off, with `sentiment`: positive or \
negative. Describing a problem is not anger, and a routine thanks is not worth a note.
- agent_struggle: the agent's own mistakes. Labels: loop, repeated_reply, asked_again, user_correction, \
not_understood, invalid_arguments, invalid_code, unknown_tool, wrong_tool, empty_output, truncated_output, \
malformed_output, step_limit, unsupported_claim, false_success. Check each claim against the tool results \
and the retrieved context, and each tool against what the request needed. Steps that make progress are no \
loop.
- environment_issue: failures of tools, providers or data that the agent did not cause. Labels: \
tool_call_failed, provider_api_error, rate_limit_error, auth_error, timeout_error, context_overflow, \
application_error, empty_retrieval. Talk about an error is not an error.

Each note has:
- evidence: the numbers of the turns that show it, the most telling first.
- summary: one specific English sentence, such as "`refund_order` timed out and the refund was never \
retried." Name the tool and the cause, but no people, addresses, ids or amounts. Summaries are clustered, \
so word the same cause the same way.
- label: a short snake_case tag, from the lists above where one fits.
- severity: the effect on the user: low, medium or high.
- confidence: the chance, from 0 to 1, that the note is right."""


def _steer(**limits: Any) -> Any:
    """Limits for the model to follow. A paid answer that passes them is trimmed, not thrown away."""
    return Field(json_schema_extra=limits)


class Note(BaseModel):
    evidence: Annotated[list[int], _steer(minItems=1, maxItems=MAX_EVIDENCE)]
    summary: Annotated[str, _steer(minLength=1, maxLength=MAX_SUMMARY_CHARACTERS)]
    label: Annotated[str, _steer(maxLength=MAX_LABEL_CHARACTERS)]
    severity: Severity
    # A local server's grammar enforces a list of values, but no range of fractions.
    confidence: Annotated[float, Field(ge=0, le=1), _steer(enum=[step / 20 for step in range(1, 21)])]


class ResolutionNote(Note):
    resolution: Resolution


class SentimentNote(Note):
    sentiment: Sentiment


class Review(BaseModel):
    user_intent: Annotated[list[Note], _steer(maxItems=MAX_PER_LENS)]
    task_resolution: Annotated[list[ResolutionNote], _steer(maxItems=1)]
    user_sentiment: Annotated[list[SentimentNote], _steer(maxItems=MAX_PER_LENS)]
    agent_struggle: Annotated[list[Note], _steer(maxItems=MAX_PER_LENS)]
    environment_issue: Annotated[list[Note], _steer(maxItems=MAX_PER_LENS)]
