"""One reader a trace format. A record's keys say which, so one file may mix formats."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from tracelake.ingest.attribution import Attribution
from tracelake.ingest.records import Record, Rejected
from tracelake.ingest.values import Json

UNSUPPORTED = (
    "Not in a supported format. tracelake reads its native traces, OTLP (JSON or protobuf), Langfuse "
    "exports, LangSmith runs, and OpenAI or Anthropic chat logs"
)


@dataclass
class Reading:
    """What a reader knows besides the record. It lasts for one block."""

    attribution: Attribution
    threads: dict[int, str] = field(default_factory=dict)
    """For chat logs without ids: the conversation that each history seen so far belongs to."""
    thread_ends: dict[str, int] = field(default_factory=dict)
    keys: set[int] = field(default_factory=set)
    """For chat logs: the spans that earlier lines gave already."""


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    fits: Callable[[Json], bool]

    def read(self, record: Any, reading: Reading) -> Iterator[Record | Rejected]:
        # Imported on first use: most runs see one format.
        found: Iterator[Record | Rejected] = import_module(f"{__name__}.{self.module}").read(record, reading)
        return found


def _has(record: Json, *names: str) -> bool:
    return not record.keys().isdisjoint(names)


def _lists(record: Json, name: str, fits: Callable[[Json], bool]) -> bool:
    items = record.get(name)
    return type(items) is list and bool(items) and type(items[0]) is dict and fits(items[0])


def _is_surely_native(record: Json) -> bool:
    return "sessionId" in record and "type" in record and not _has(record, "startTime", "start_time")


def _is_meant_as_native(record: Json) -> bool:
    """So that a trace that lacks a required field is told which. Flat span dumps have `traceId` too."""
    if _has(record, "spanId", "span_id", "spans", "spanContext", "startTimeUnixNano"):
        return False
    return _has(record, "traceId", "sessionId") or (
        "type" in record and _has(record, "llm", "tool", "response")
    )


def _is_langfuse(record: Json) -> bool:
    if "observations" in record and _has(record, "trace", "id"):
        return True
    if "id" not in record:
        return _lists(record, "data", lambda row: "id" in row and _is_langfuse(row))
    if _has(record, "traceId", "trace_id"):
        return "type" in record and _has(record, "startTime", "start_time") and "run_type" not in record
    return (
        "timestamp" in record
        and _has(record, "projectId", "project_id")
        and _has(record, "bookmarked", "release")
    )


def _is_langsmith(record: Json) -> bool:
    return _has(record, "run_type", "dotted_order") or any(
        _lists(record, name, lambda run: _has(run, "run_type", "dotted_order"))
        for name in ("post", "patch", "runs")
    )


def _is_chat(record: Json) -> bool:
    request = record.get("request")
    if type(request) is dict and type(request.get("body")) is dict:
        request = request["body"]
    if type(request) is dict and ("messages" in request or ("input" in request and "model" in request)):
        return True
    return _lists(record, "messages", lambda message: "role" in message)


NATIVE = Format("native", "native", _is_surely_native)
LANGFUSE = Format("Langfuse", "langfuse", _is_langfuse)
LANGSMITH = Format("LangSmith", "langsmith", _is_langsmith)
CHAT = Format("chat log", "chat", _is_chat)
FORMATS = (
    Format("OTLP traces", "otlp", lambda record: _has(record, "resourceSpans", "resource_spans", "batches")),
    Format("OTLP logs", "otlp_logs", lambda record: _has(record, "resourceLogs", "resource_logs")),
    Format("OTLP metrics", "otlp_logs", lambda record: _has(record, "resourceMetrics", "resource_metrics")),
    LANGSMITH,
    LANGFUSE,
    CHAT,
)
EXPORT_FORMATS = (LANGFUSE, LANGSMITH)
"""Those that also come as Parquet or CSV."""


def recognise(record: Any) -> Format | None:
    if type(record) is list:
        return CHAT if _is_chat({"messages": record}) else None
    if type(record) is not dict:
        return None
    if NATIVE.fits(record) and "traceId" in record:
        return NATIVE
    found = next((candidate for candidate in FORMATS if candidate.fits(record)), None)
    return found or (NATIVE if _is_meant_as_native(record) else None)
