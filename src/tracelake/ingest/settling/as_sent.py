"""What a span said itself. Kept beside it, so that its trace can be settled afresh as more arrives."""

import msgspec
from msgspec import Struct

from tracelake.ingest.attribution import Attribution
from tracelake.ingest.records import Span
from tracelake.ingest.values import content_key

PART_BITS = 3
"""A span's parts have its `record_key`, but for these bits."""

USAGE = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.cost.usd",
)
OPERATIONS = {"llm_call": "chat", "tool_call": "execute_tool"}


class AsSent(Struct, omit_defaults=True):
    type: str
    defaults: dict[str, str]
    """Attribution from the file's path, for what no span of the trace states."""
    stated: dict[str, str] = {}
    pinned: dict[str, str] = {}
    """The scope of the token that sent it. Spans from other scopes have no say in its trace."""
    usage: list[int | float | None] = []
    """In the order of USAGE."""


read_as_sent = msgspec.json.Decoder(AsSent).decode


def seal(span: Span, stated: dict[str, str], attribution: Attribution, *, key_by_scope: bool = True) -> Span:
    """Gives a span its attribution and key. Two spans are the same if their scope and ids are."""
    if span.metadata:
        stated = stated | {"metadata": span.metadata}
    span.conversation_id = span.trace_id
    for column, value in (attribution.defaults | stated).items():
        setattr(span, column, value)
    owner = attribution.defaults | (stated if key_by_scope else attribution.pinned)
    key = content_key([owner["organization"], owner["project"], span.trace_id, span.span_id])
    span.record_key = key & ~PART_BITS | (None, "start", "end").index(span.part)
    span.operation = OPERATIONS.get(span.type, span.operation)
    span.response_model = span.response_model or span.request_model
    span.request_model = span.request_model or span.response_model
    usage = [
        span.input_tokens,
        span.output_tokens,
        span.cache_read_tokens,
        span.cache_write_tokens,
        span.cost_usd,
    ]
    own = AsSent(span.type, attribution.defaults, stated, attribution.pinned, usage if any(usage) else [])
    span.as_sent = msgspec.json.encode(own).decode()
    return span
