"""Answers of the language model, kept so that none is paid for twice, and what they cost."""

from tracelake.lake.table import CONVERSATION, FLOAT, INT, TEXT, TIME, Table

LLM_CALLS = Table(
    "llm_calls",
    grain="One request to the language model about one segment, with its answer or its failures.",
    key=("request_key",),
    time="started_at",
    order=("conversation_key",),
    columns={
        "request_key": (TEXT, "Hash of the conversation, model and prompt."),
        "conversation_key": CONVERSATION["conversation_key"],
        "started_at": (TIME, "When the segment began."),
        "called_at": (TIME, "The last try, by the real clock."),
        "response": (TEXT, "The validated and masked answer, as JSON. Null while there is none."),
        "failure_count": (INT, "Runs in which this request failed. From 3, tries are spaced out."),
        "reason": (TEXT, "Why the last try failed."),
        "settings_hash": (TEXT, "Of the `[llm]` settings. Failures under other settings are forgiven."),
    },
)

LLM_SPENDING = Table(
    "llm_spending",
    grain="One UTC day's use of the language model, by the real clock.",
    key=("day_start",),
    columns={
        "day_start": (TIME, "Midnight."),
        "call_count": (INT, "Requests sent, retries included, and those reserved by a run under way."),
        "cost_usd": (FLOAT, "Of the calls whose price is known. A reserved call counts at its worst case."),
    },
)
