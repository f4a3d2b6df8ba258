"""Answers of the language model, kept so that none is paid for twice."""

from tracelake.lake.table import INT, TEXT, TIME, Table

LLM_CALLS = Table(
    "llm_calls",
    grain="One answered request to the language model.",
    key=("request_key",),
    time="called_at",
    columns={
        "request_key": (TEXT, "Hash of the scope, model and prompt."),
        "conversation_key": (INT, "The conversation that the prompt was made from."),
        "called_at": (TIME, "By the pipeline's clock."),
        "response": (TEXT, "The validated answer, as JSON."),
    },
)
