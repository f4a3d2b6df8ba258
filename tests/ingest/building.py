"""Builders for records in the other formats."""

import json

from tests.support import START

START_NS = int(START.timestamp()) * 10**9


def attributes(values):
    def wrap(value):
        if isinstance(value, list | dict):
            return {"stringValue": json.dumps(value)}
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"doubleValue" if isinstance(value, float) else "stringValue": value}

    return [{"key": key, "value": wrap(value)} for key, value in values.items()]


def span(number, parent=None, at=0, seconds=1, trace=1, values=None, **fields):
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {number}",
        "startTimeUnixNano": str(START_NS + int(at * 10**9)),
        "endTimeUnixNano": str(START_NS + int((at + seconds) * 10**9)),
        "attributes": attributes(values or {}),
        **fields,
    }


def request(*spans, resource=None):
    return {
        "resourceSpans": [
            {"resource": {"attributes": attributes(resource or {})}, "scopeSpans": [{"spans": list(spans)}]}
        ]
    }


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(tokens=None, inputs=None, answer=None, model="gpt-4o"):
    """The attributes of a model call."""
    values = {
        "gen_ai.usage.input_tokens": tokens,
        "gen_ai.input.messages": inputs,
        "gen_ai.output.messages": answer and [said("assistant", answer)],
    }
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": model} | {
        k: v for k, v in values.items() if v
    }


AGENT = {"gen_ai.operation.name": "invoke_agent"}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
