"""The records that landing writes."""

from tracelake.lake.table import ATTRIBUTION, BOOL, CONVERSATION, FLOAT, INT, TEXT, TIME, Columns, Table

_RECORD: Columns = {
    "record_key": (INT, "64-bit hash of what makes the record itself. A repeat is a duplicate."),
    "time_inferred": (BOOL, "The record had no time, and took its file's or its line's."),
    "attributes": (TEXT, "JSON object of the fields that have no column."),
    "source_file": (TEXT, "The inbox file that first brought it."),
    "source_line": (INT, "The line of that file where the record starts."),
    "source_index": (INT, "Rises with its position in that file, and orders ties in time."),
}

SPANS = Table(
    "spans",
    grain="One trace: a message, model call, tool call, error or other step.",
    key=("record_key", "trace_id"),
    time="start_time",
    daily=True,
    order=("conversation_key", "start_time"),
    rows_per_group=10_000,
    rows_per_file=250_000,
    columns={
        **CONVERSATION,
        "trace_id": (TEXT, "As sent."),
        "span_id": (TEXT, "As sent, or derived from the content where the format has none."),
        "parent_span_id": (TEXT, "The enclosing span."),
        "type": (
            TEXT,
            "`user_message`, `agent_response`, `llm_call`, `tool_call`, `error`, `agent` (a step that "
            "encloses calls or retrieves documents) or `other` (not chat activity).",
        ),
        "name": (TEXT, "The span's own name."),
        "start_time": (TIME, "When it happened."),
        "duration_ns": (INT, "How long it took."),
        "status": (TEXT, "`Ok`, `Error` or `Unset`."),
        "status_message": (TEXT, "What went wrong."),
        "text": (TEXT, "The text of a user message, agent response or error."),
        "retrieved_context": (TEXT, "JSON: `query`, and `documents` with `content`, `source` and `score`."),
        "gen_ai.operation.name": (TEXT, "`chat` for a model call, `execute_tool` for a tool call."),
        "gen_ai.agent.name": (TEXT, "The agent or sub-agent."),
        "gen_ai.provider.name": (TEXT, "Who served the model."),
        "gen_ai.request.model": (TEXT, "The model asked for."),
        "gen_ai.request.temperature": (FLOAT, "The sampling temperature."),
        "gen_ai.response.model": (TEXT, "The model that answered, or else the one asked for."),
        "gen_ai.response.id": (TEXT, "The provider's id for the answer."),
        "gen_ai.input.messages": (TEXT, "JSON list of `{role, parts}`, as in OpenTelemetry's GenAI schema."),
        "gen_ai.output.messages": (TEXT, "The same for the answer, with `finish_reason` where known."),
        "gen_ai.usage.input_tokens": (INT, "Cached tokens included. Counted once, so safe to sum."),
        "gen_ai.usage.output_tokens": (INT, "Counted once, so safe to sum."),
        "gen_ai.usage.cache_read.input_tokens": (INT, "The input tokens that were read from a cache."),
        "gen_ai.usage.cache_creation.input_tokens": (INT, "The input tokens that were written to one."),
        "gen_ai.cost.usd": (FLOAT, "From the trace, or else from the model's list price."),
        "gen_ai.tool.name": (TEXT, "The tool called."),
        "gen_ai.tool.call.id": (TEXT, "Joins a call to its request and result."),
        "gen_ai.tool.call.arguments": (TEXT, "JSON, or plain text where the trace had a string."),
        "gen_ai.tool.call.result": (TEXT, "JSON, or plain text where the trace had a string."),
        "gen_ai.tool.definitions": (TEXT, "JSON list of the tools on offer, each with a `name`."),
        "inside_tool": (BOOL, "It ran within a tool call, as a sub-agent does. Null for a native trace."),
        "part": (TEXT, "`start` or `end` while only that half of the span has arrived."),
        "as_sent": (
            TEXT,
            "JSON: the span's own type, usage and attribution, before the rest of its trace corrected them. "
            "Null for a native trace.",
        ),
        **ATTRIBUTION,
        **_RECORD,
    },
)

_EVENT: Columns = {
    **CONVERSATION,
    "event_id": (TEXT, "As sent, or derived from the content."),
    "timestamp": (TIME, "When it was given."),
    "trace_id": (TEXT, "The trace that it is about, or its own."),
    "span_id": (TEXT, "The span that it is about."),
}

FEEDBACK = Table(
    "feedback",
    grain="One piece of feedback from a user.",
    key=("record_key", "event_id"),
    time="timestamp",
    order=("timestamp",),
    columns={
        **_EVENT,
        "name": (TEXT, "Such as `thumbs_down`."),
        "value": (FLOAT, "A rating."),
        "sentiment": (TEXT, "`positive`, `negative` or `neutral`, as sent. Never inferred."),
        "comments": (TEXT, "The user's words."),
        "anonymous_id": (TEXT, "Stands in for `user_id`."),
        "previous_response_id": (TEXT, "The response that it is about."),
        "agent_name": (TEXT, "The agent that it is about."),
        "agent_id": (TEXT, "That agent's id."),
        "properties": (TEXT, "JSON object of further properties."),
        **ATTRIBUTION,
        **_RECORD,
    },
)

JUDGEMENTS = Table(
    "judgements",
    grain="One verdict of one judge, landed from a file or given by a judge in the settings.",
    key=("record_key", "event_id"),
    time="timestamp",
    order=("timestamp",),
    columns={
        **_EVENT,
        "judge_id": (TEXT, "The judge's name."),
        "result": (TEXT, "`pass`, `fail` or `not_applicable`."),
        "reasoning": (TEXT, "Why."),
        "definition_hash": (TEXT, "Changes when the judge's question does."),
        "judge_model": (TEXT, "The model that judged."),
        "experiment_arm_id": (TEXT, "The arm under test."),
        "segment_id": (TEXT, "The segment judged, for a judge in the settings."),
        **ATTRIBUTION,
        **_RECORD,
    },
)
