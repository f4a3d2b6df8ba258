"""What the pipeline derives from spans, and the queues between its stages."""

import polars as pl

from tracelake.lake.table import ATTRIBUTION, CONVERSATION, FLOAT, INT, TEXT, TIME, Columns, Table

_ACTIVITY: Columns = {
    "started_at": (TIME, "Its first chat activity."),
    "last_activity_at": (TIME, "The start of its last span."),
    "duration_ms": (FLOAT, "From the start of its first span to the end of its last."),
    "span_count": (INT, "Spans of chat activity."),
    "trace_count": (INT, "Distinct trace ids."),
    "turn_count": (INT, "User messages; where none is a span of its own, traces with a model call."),
    "llm_call_count": (INT, "Model calls."),
    "failed_llm_call_count": (INT, "Model calls that failed."),
    "tool_call_count": (INT, "Tool calls."),
    "failed_tool_call_count": (INT, "Tool calls marked as failed."),
    "error_count": (INT, "Spans of any type whose status is `Error`."),
    "input_tokens": (INT, "Null where no span reports any."),
    "output_tokens": (INT, "Null where no span reports any."),
    "cost_usd": (FLOAT, "The sum of the costs that are known."),
    **ATTRIBUTION,
    "commit_count": (INT, "Distinct recipe commits. Above 1, the version columns hold the latest."),
}

CONVERSATIONS = Table(
    "conversations",
    grain="One conversation.",
    key=("conversation_key",),
    time="started_at",
    daily=True,
    order=("conversation_key",),
    columns={
        **CONVERSATION,
        **_ACTIVITY,
        "models": (pl.List(TEXT), "The models asked for."),
        "agent_names": (pl.List(TEXT), "The agents that took part."),
        "segment_count": (INT, "Its segments."),
        "status": (TEXT, "`analysed` when all its segments are; else `failed`, `pending` or `open`."),
        "title": (TEXT, "The summary of its first main request."),
        "resolution": (TEXT, "The last one observed: `resolved`, `blocked` or `abandoned`."),
        "sentiment": (TEXT, "The last one observed: `positive` or `negative`."),
    },
)

SEGMENTS = Table(
    "segments",
    grain="One stretch of a conversation with no gap of 30 minutes.",
    key=("segment_id",),
    time="started_at",
    daily=True,
    order=("conversation_key", "segment"),
    columns={
        **CONVERSATION,
        "segment_id": (TEXT, "Derived from the conversation and the segment's start."),
        "segment": (INT, "Its place in the conversation, from 0."),
        **_ACTIVITY,
        "source_hash": (TEXT, "Covers its spans and all earlier ones. A change means it is observed again."),
        "status": (TEXT, "`open` (not yet quiet for 30 minutes), `pending`, `failed` or `analysed`."),
        "reason": (TEXT, "Why it is pending or failed."),
        "observer": (TEXT, "The observer and version that analysed it."),
        "observation_count": (INT, "Null until it is analysed."),
    },
)

OBSERVATIONS = Table(
    "observations",
    grain="One current observation about one segment.",
    key=("observation_id",),
    time="observed_at",
    daily=True,
    order=("conversation_key",),
    columns={
        **CONVERSATION,
        "observation_id": (TEXT, "A UUID derived from its scope, content and observer."),
        "segment_id": (TEXT, "The segment that it is about."),
        "segment": (INT, "That segment's place in the conversation."),
        "observed_at": (TIME, "When the segment began."),
        "lens": (TEXT, "One of the five lenses."),
        "label": (TEXT, "A short tag, such as `tool_call_failed`."),
        "summary": (TEXT, "One masked sentence."),
        "topic": (TEXT, "The masked text that is embedded and clustered."),
        "severity": (TEXT, "`low`, `medium` or `high`."),
        "confidence": (FLOAT, "The chance that it is right."),
        "resolution": (TEXT, "On `task_resolution` only: `resolved`, `blocked` or `abandoned`."),
        "sentiment": (TEXT, "On `user_sentiment` only: `positive` or `negative`."),
        "evidence": (pl.List(TEXT), "The `span_id`s behind it, the most telling first."),
        "trace_id": (TEXT, "The trace of its first evidence."),
        "observer": (TEXT, "The observer and its version."),
        **ATTRIBUTION,
    },
)

SUPERSEDED_OBSERVATIONS = Table(
    "superseded_observations",
    grain="One observation that a late trace or another observer replaced.",
    key=("observation_id",),
    time="observed_at",
    columns={
        **OBSERVATIONS.columns,
        "superseded_at": (TIME, "By the pipeline's clock."),
        "superseded_by": (TEXT, "The new observation on the same lens that took its place, if any."),
    },
)

_QUEUED_CONVERSATION: Columns = {
    "conversation_key": CONVERSATION["conversation_key"],
    "first_time": (TIME, "With `last_time`, where to look for its spans."),
    "last_time": (TIME, "Included."),
}

SESSIONIZE_QUEUE = Table(
    "sessionize_queue",
    grain="One conversation with spans that its segments do not reflect yet.",
    key=("conversation_key", "ticket"),
    columns={
        **_QUEUED_CONVERSATION,
        "span_count": (INT, "How many there are."),
        "ticket": (TEXT, "Tells one landing's entry from another's."),
    },
)

OBSERVE_QUEUE = Table(
    "observe_queue",
    grain="One conversation with a segment that is not analysed.",
    key=("conversation_key",),
    columns={
        **_QUEUED_CONVERSATION,
        "ticket": (TEXT, "Changes with the conversation, so that a stale analysis is dropped."),
        "due_at": (TIME, "When there is next something to do."),
    },
)

JUDGE_QUEUE = Table(
    "judge_queue",
    grain="One analysed segment that the judges in the settings have yet to see.",
    key=("segment_id",),
    columns={
        "conversation_key": CONVERSATION["conversation_key"],
        "segment_id": (TEXT, "The segment."),
        "started_at": (TIME, "When it began."),
        "reason": (TEXT, "Why the last try failed."),
    },
)

ASSIGN_QUEUE = Table(
    "assign_queue",
    grain="One observation that has not been compared with the patterns yet.",
    key=("observation_id",),
    columns={
        "conversation_key": CONVERSATION["conversation_key"],
        "observation_id": (TEXT, "The observation."),
        "observed_at": (TIME, "Where to look for it."),
    },
)
