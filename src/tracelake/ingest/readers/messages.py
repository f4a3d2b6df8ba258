"""Chat messages in any provider's or framework's shape, as OpenTelemetry's `{role, parts}`."""

from collections.abc import Iterator
from typing import Any

from tracelake.ingest.values import Json, as_json, as_list, as_name, as_object, as_text, first, unwrap

_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
}
_CALLS = ("tool_call", "tool-call", "tool_use", "server_tool_use", "function_call", "function")
_RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_REASONING = ("reasoning", "thinking", "redacted_thinking")
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
_TEXT_BLOCK_KEYS = {"type", "text", "annotations", "cache_control"}
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_FINISH = ("finish_reason", "stop_reason", "finishReason", "stopReason")
_QUESTIONS = ("input", "prompt", "query", "question", "message", "new_message", "user_input", "text")
_ANSWERS = ("output", "answer", "final_output", "result", "response", "raw", "text", "completion")


def read_input(value: Any) -> list[Json]:
    """From a request body, a list of messages or a bare prompt. Empty if it is none of those."""
    value = unwrap(value)
    if type(value) is not dict or _role(value):
        return read_messages(value, "user")
    system = first(value, *_SYSTEM) or first(as_object(value.get("config")), *_SYSTEM)
    body = first(value, "messages", "contents", "prompts", *_QUESTIONS)
    if body is None and len(arguments := as_list(value.get("args"))) == 1:
        body = arguments[0]
    return [*read_system(system), *(read_input(body) if type(body) is dict else read_messages(body, "user"))]


def read_system(value: Any) -> list[Json]:
    parts = list(_parts(value.get("parts", value) if type(value) is dict else value))
    return [{"role": "system", "parts": parts}] if parts else []


def read_output(value: Any) -> list[Json]:
    """From a response body, a list of messages or bare text. Empty if it is none of those."""
    value = unwrap(value)
    if type(value) is not dict:
        return read_messages(value, "assistant")
    if options := as_list(first(value, "choices", "candidates", "generations")):
        # The first choice is the one that a conversation goes on from.
        return read_output(options[0][0] if type(options[0]) is list and options[0] else options[0])
    if history := as_list(value.get("messages")):
        return [message for message in read_messages(history[-1:], "assistant") if message["role"] != "user"]
    inner = first(value, "message", "content")
    if type(inner) is dict:
        messages = read_messages(inner, "assistant")
    elif _role(value):
        messages = read_messages(value, "assistant")
    elif inner is not None or value.get("tool_calls"):
        messages = read_messages(value | {"role": "assistant", "content": inner}, "assistant")
    else:
        messages = read_output(first(value, *_ANSWERS))
    reason = first(value | as_object(value.get("generation_info")), *_FINISH)
    return with_finish_reason(messages, reason or as_object(value.get("incomplete_details")).get("reason"))


def with_finish_reason(messages: list[Json], reason: Any) -> list[Json]:
    if messages and (name := as_name(reason)):
        messages[-1].setdefault("finish_reason", name.lower())
    return messages


def read_messages(value: Any, default_role: str) -> list[Json]:
    if type(value) is not list:
        return [] if value is None or value == "" else [_message(value, default_role)]
    if len(value) == 2 and type(value[0]) is str and value[0] in _ROLES:  # LangChain's (role, text)
        return [_message({"role": value[0], "content": value[1]}, default_role)]
    return [message for item in value for message in read_messages(item, default_role)]


def read_tool_definitions(value: Any) -> str | None:
    """Each with its `name` at the top, however the provider wraps it."""
    tools = []
    for item in as_list(value):
        tool = {"name": item} if type(unwrap(item)) is str else as_object(item)
        tool = as_object(first(tool, "function", "toolSpec")) or tool
        tools += as_list(first(tool, "function_declarations", "functionDeclarations")) or [tool]
    return as_json(tools or None)


def text_of(content: Any) -> str | None:
    """A tool's result, without the wrapping of a list of text blocks."""
    if type(content) is dict and content.keys() == {"type", "value"}:
        content = content["value"]
    if type(content) is list and content and all(map(_is_text_block, content)):
        return "\n".join(as_text(block["text"]) or "" for block in content)
    return as_text(content)


def _is_text_block(block: Any) -> bool:
    return type(block) is dict and "text" in block and block.keys() <= _TEXT_BLOCK_KEYS


def _role(message: Json) -> str | None:
    if type(path := message.get("id")) is list and path and "kwargs" in message:
        name = path[-1]  # A serialised LangChain object, such as AIMessageChunk.
    else:
        name = first(message, "role", "type")
    if type(name) is not str:
        return None
    name = name.strip().lower()
    known = _ROLES.get(name.removesuffix("chunk").removesuffix("message"))
    return known or (name if message.get("role") else None)


def _message(message: Any, default_role: str) -> Json:
    if type(message) is not dict:
        return {"role": default_role, "parts": list(_parts(message))}
    role = _role(message)
    has_parts = not message.keys().isdisjoint(("parts", "tool_calls", "kwargs"))
    if role is None and not has_parts and ("type" in message or "content" not in message):
        part = _part(message)  # It stands alone, as in OpenAI's Responses API.
        by_kind = {"tool_call": "assistant", "reasoning": "assistant", "tool_call_response": "tool"}
        return {"role": by_kind.get(part["type"], default_role), "parts": [part]}
    message = as_object(message.get("kwargs")) or as_object(message.get("data")) or message
    content = first(message, "parts", "content", "contents", "text", "refusal")
    parts = list(_parts(content))
    if role == "tool" and not any(part["type"] == "tool_call_response" for part in parts):
        parts = [_result({**message, "id": None} if "tool_call_id" in message else message, content)]
    if type(thought := message.get("reasoning_content")) is str and thought:
        parts.insert(0, {"type": "reasoning", "content": thought})
    calls = as_list(
        message.get("tool_calls") or as_object(message.get("additional_kwargs")).get("tool_calls")
    )
    if not any(part["type"] == "tool_call" for part in parts):
        parts += [_call(call) for call in (*calls, message.get("function_call")) if type(call) is dict]
    if parts and all(part["type"] == "tool_call_response" for part in parts):
        role = "tool"
    return with_finish_reason([{"role": role or default_role, "parts": parts}], first(message, *_FINISH))[0]


def _parts(content: Any) -> Iterator[Json]:
    if type(content) is list:
        for item in content:
            yield from _parts(item)
    elif type(content) is dict:
        yield _part(content)
    elif content is not None and content != "":
        yield {"type": "text", "content": as_text(content)}


def _part(part: Json) -> Json:
    kind = as_name(part.get("type"))
    if kind in _CALLS:
        return _call(part)
    if kind in _RESULTS:
        return _result(part, first(part, "response", "result", "content", "output"))
    if type(call := first(part, "toolUse", "function_call", "functionCall")) is dict:
        return _call(call)
    if type(result := first(part, "toolResult", "function_response", "functionResponse")) is dict:
        return _result(result, first(result, "response", "content"))
    text = first(part, "text", "content", "thinking", "refusal", "summary")
    if kind in _REASONING or part.get("thought") is True or "reasoningContent" in part:
        return {"type": "reasoning", "content": text_of(text or None) or ""}
    if kind in ("text", "input_text", "output_text", "refusal") or (kind is None and "text" in part):
        return {"type": "text", "content": as_text(text) or ""}
    if kind is None and part.keys().isdisjoint(
        ("image", "document", "inline_data", "inlineData", "file_data")
    ):
        return {"type": "text", "content": as_text(part)}
    return {**part, "type": kind or "blob"}


def _call(call: Json) -> Json:
    fields = call | as_object(call.get("function"))
    return {
        "type": "tool_call",
        "id": as_name(first(call, *_CALL_IDS)),
        "name": as_name(first(fields, "name", "toolName")),
        "arguments": unwrap(first(fields, "arguments", "input", "args")),
    }


def _result(result: Json, content: Any) -> Json:
    part: Json = {
        "type": "tool_call_response",
        "id": as_name(first(result, *_CALL_IDS)),
        "response": text_of(content),
    }
    if name := as_name(first(result, "name", "toolName")):
        part["name"] = name
    outcome = first(result, "is_error", "isError", "status")
    if type(content) is dict and content.get("type") in ("error-text", "error-json"):
        outcome = True
    if type(outcome) is bool or outcome in ("error", "success"):
        part["is_error"] = outcome in (True, "error")
    return part
