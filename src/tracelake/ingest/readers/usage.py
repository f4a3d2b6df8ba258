"""Token counts, which each provider names and splits in its own way."""

from typing import Any

from tracelake.ingest.records import Span
from tracelake.ingest.values import as_count, as_object, first


def set_usage(span: Span, input: Any, output: Any, cache_read: Any = None, cache_write: Any = None) -> None:
    """`input` includes the cached tokens, unless it is plainly too small to."""
    counts = [as_count(count) for count in (input, output, cache_read, cache_write)]
    if counts[:2] == [None, None] or not any(counts):  # Exports write 0 for a call that reported nothing.
        return
    span.input_tokens, span.output_tokens, span.cache_read_tokens, span.cache_write_tokens = counts
    cached = (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)
    if cached > (span.input_tokens or 0):
        span.input_tokens = (span.input_tokens or 0) + cached


def read_usage(span: Span, value: Any) -> None:
    """From the `usage` of OpenAI or Anthropic, or LangChain's `usage_metadata`."""
    usage = as_object(value)
    details = as_object(first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details"))
    input = as_count(first(usage, "prompt_tokens", "input_tokens", "promptTokens", "inputTokens"))
    read = as_count(usage.get("cache_read_input_tokens"))
    written = as_count(usage.get("cache_creation_input_tokens"))
    if input is not None and "prompt_tokens" not in usage and not details:
        input += (read or 0) + (written or 0)  # Anthropic counts them apart.
    set_usage(
        span,
        input,
        first(usage, "completion_tokens", "output_tokens", "completionTokens", "outputTokens"),
        first(details, "cached_tokens", "cache_read") if read is None else read,
        details.get("cache_creation") if written is None else written,
    )
