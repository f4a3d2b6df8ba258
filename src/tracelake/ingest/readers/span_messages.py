"""Takes messages, tools and documents out of a span's attributes and events."""

from typing import Any

from tracelake.ingest.readers.messages import (
    read_input,
    read_messages,
    read_output,
    read_system,
    with_finish_reason,
)
from tracelake.ingest.values import Json, as_list, as_object, first, take, unwrap

_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_FINISH = ("gen_ai.response.finish_reasons", "ai.response.finishReason", "llm.finish_reason")
_MAX_KEY_PARTS = 12


def take_event(events: list[Json], name: str) -> Json:
    """The attributes of the first event of this name."""
    for position, event in enumerate(events):
        if event.get("name") == name:
            return dict(events.pop(position)["attributes"])
    return {}


def take_call_messages(attributes: Json, events: list[Json]) -> tuple[list[Json], list[Json]]:
    attributes |= take_event(events, "gen_ai.content.prompt") | take_event(
        events, "gen_ai.content.completion"
    )
    whole = take(attributes, "gen_ai.input.messages", "ai.prompt.messages", "ai.prompt", "gen_ai.prompt")
    inputs = (
        read_input(whole)
        or read_messages(_take_list(attributes, "gen_ai.prompt."), "user")
        or read_messages(_take_list(attributes, "llm.input_messages."), "user")
        or read_input(take(attributes, "gcp.vertex.agent.llm_request"))
        or _take_message_events(events)
    )
    system = read_system(unwrap(take(attributes, "gen_ai.system_instructions")))
    if not any(message["role"] == "system" for message in inputs):
        inputs = system + inputs
    outputs = (
        read_output(take(attributes, "gen_ai.output.messages", "gen_ai.completion"))
        or read_messages(_take_list(attributes, "gen_ai.completion."), "assistant")[:1]
        or read_messages(_take_list(attributes, "llm.output_messages."), "assistant")
        or read_output(take(attributes, "gcp.vertex.agent.llm_response"))
        or _take_vercel_response(attributes)
        or _take_choice(events)
        or read_messages(first(attributes, "final_result"), "assistant")
    )
    reason = unwrap(first(attributes, *_FINISH))
    return inputs, with_finish_reason(outputs, reason[0] if type(reason) is list and reason else reason)


def take_tools(attributes: Json) -> Any:
    return (
        take(attributes, "gen_ai.tool.definitions", "ai.prompt.tools", "gen_ai.agent.tools")
        or _take_list(attributes, "llm.request.functions.")
        or [as_object(tool).get("json_schema") for tool in _take_list(attributes, "llm.tools.")]
    )


def take_documents(attributes: Json) -> list[Any] | None:
    """None unless the span is a retrieval that recorded what it found, if only nothing."""
    if "gen_ai.retrieval.documents" in attributes:
        return as_list(attributes.pop("gen_ai.retrieval.documents"))
    documents = _take_list(attributes, "retrieval.documents.")
    found_none = as_object(attributes.get("output.value")).get("documents") == []
    return documents if documents or found_none else None


def _take_message_events(events: list[Json]) -> list[Json]:
    messages = []
    for event in events:
        if role := _MESSAGE_EVENTS.get(str(event.get("name"))):
            messages.append({"role": role} | _with_blocks(event["attributes"], "content"))
    events[:] = [event for event in events if str(event.get("name")) not in _MESSAGE_EVENTS]
    return read_messages(messages, "user")


def _take_choice(events: list[Json]) -> list[Json]:
    choice = _with_blocks(take_event(events, "gen_ai.choice"), "message")
    if type(message := choice.get("message")) is str and as_object(message).keys() & {
        "role",
        "content",
        "tool_calls",
    }:
        choice["message"] = as_object(message)
    return read_output(choice) if choice else []


def _with_blocks(fields: Json, name: str) -> Json:
    """Content is either plain text or a JSON list of blocks."""
    blocks = as_list(fields.get(name))
    return fields | {name: blocks} if blocks and all(type(block) is dict for block in blocks) else fields


def _take_vercel_response(attributes: Json) -> list[Json]:
    message = {
        "role": "assistant",
        "content": take(attributes, "ai.response.text", "ai.response.object", "ai.result.text"),
        "tool_calls": take(attributes, "ai.response.toolCalls", "ai.result.toolCalls"),
    }
    return read_messages(message, "assistant") if message["content"] or message["tool_calls"] else []


def _take_list(attributes: Json, prefix: str) -> list[Any]:
    """Rebuilds a list from flattened keys such as `gen_ai.prompt.0.role`."""
    tree: Json = {}
    for name in [name for name in attributes if name.startswith(prefix)]:
        *path, leaf = name.removeprefix(prefix).split(".", _MAX_KEY_PARTS)
        if not path or not _is_index(path[0]):
            continue
        branch = tree
        for step in path:
            if type(branch.setdefault(step, {})) is not dict:
                break
            branch = branch[step]
        else:
            branch[leaf] = attributes.pop(name)
    return list(_as_lists(tree))


def _as_lists(tree: Any) -> Any:
    if type(tree) is not dict:
        return tree
    if not all(map(_is_index, tree)):
        fields = {name: _as_lists(value) for name, value in tree.items()}
        return _with_blocks(fields, "content") if _has_typed_blocks(fields) else fields
    items = [tree[index] for index in sorted(tree, key=int)]
    return [_as_lists(_unwrapped(item)) for item in items]


def _has_typed_blocks(message: Json) -> bool:
    content = message.get("content")
    return type(content) is str and content.startswith("[{") and '"type"' in content


def _unwrapped(item: Any) -> Any:
    """OpenInference names each item once more: `llm.input_messages.0.message.role`."""
    inner = next(iter(item.values())) if type(item) is dict and len(item) == 1 else None
    return inner if type(inner) is dict and not all(map(_is_index, inner)) else item


def _is_index(name: str) -> bool:
    return name.isascii() and name.isdigit() and len(name) < 10
