"""What real servers refuse, gathered from the strictest of each protocol."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dexter.testing.script import Request

MAX_TOOLS = 128
MAX_CACHE_MARKS = 4
MIN_THINKING_BUDGET = 1024
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_OPENAI_ID = re.compile(r".{1,40}")

Json = dict[str, Any]


def problems(request: Request) -> list[str]:
    rules = _anthropic if request.api == "anthropic-messages" else _openai
    try:
        if request.api == "openai-responses":
            return list(_responses(request.json))
        return [*_shared(request.json), *rules(request.json)]
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        return [f"the body is malformed: {error!r}"]


def _shared(body: Json) -> Iterator[str]:
    if not body["model"] or body.get("stream") is not True:
        yield "the request must name a model and ask for a stream"
    tools = [tool.get("function", tool) for tool in body.get("tools", ())]
    if "tools" in body and not 0 < len(tools) <= MAX_TOOLS:
        yield f"tools must hold 1 to {MAX_TOOLS} entries"
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tool names must be unique"
    for tool in tools:
        schema = tool.get("parameters") or tool["input_schema"]
        if not _NAME.fullmatch(tool["name"]):
            yield f"{tool['name']!r} is not a valid tool name"
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
            yield f"the parameters of {tool['name']} must be a plain object"


def _openai(body: Json) -> Iterator[str]:
    messages = body["messages"]
    if messages[0]["role"] in ("system", "developer"):
        messages = messages[1:]
    if messages[0]["role"] != "user" or messages[-1]["role"] == "assistant":
        yield "the messages must start with the user's and must not end with the assistant's"
    unanswered: list[str] = []
    used: set[str] = set()
    previous = ""
    for message in messages:
        role, calls = message["role"], message.get("tool_calls", ())
        if role == "tool":
            if message["tool_call_id"] not in unanswered:
                yield "a tool message answers no call of the message before it"
            unanswered = [id for id in unanswered if id != message["tool_call_id"]]
        elif unanswered:
            break
        elif role == previous or role not in ("user", "assistant"):
            yield "roles must alternate, after one leading system message"
        if not message["content"] and not calls:
            yield f"a message of the role {role} is empty"
        for call in calls:
            if not _OPENAI_ID.fullmatch(call["id"]) or call["id"] in used:
                yield f"the call id {call['id']!r} is invalid or was used before"
            if not isinstance(json.loads(call["function"]["arguments"]), dict):
                yield "the arguments of a call must be a JSON object"
            used.add(call["id"])
            unanswered.append(call["id"])
        previous = role
    if unanswered:
        yield f"calls must be followed by a tool message each; {unanswered} have none"


def _responses(body: Json) -> Iterator[str]:
    if not body["model"] or not body["input"] or body.get("stream") is not True:
        yield "the request must name a model, have input and ask for a stream"
    items = [] if isinstance(body["input"], str) else body["input"]
    calls, outputs = (
        {item["call_id"] for item in items if item.get("type") == kind}
        for kind in ("function_call", "function_call_output")
    )
    if calls != outputs:
        yield "each function_call needs a function_call_output, and the reverse"


def _anthropic(body: Json) -> Iterator[str]:
    first, *rest = body["messages"]
    messages = [first, *(message for message in rest if message["role"] != "system")]
    if [message["role"] for message in messages] != ["user", "assistant"] * (len(messages) // 2) + [
        "user"
    ]:
        yield "roles must alternate, from the user's to the user's"
    thinking = body.get("thinking", {"type": "disabled"})
    budget = thinking.get("budget_tokens")
    if body["max_tokens"] < 1 or (
        budget and not MIN_THINKING_BUDGET <= budget < body["max_tokens"]
    ):
        yield "max_tokens must be positive and above a thinking budget of 1024 or more"
    if thinking["type"] != "disabled" and "temperature" in body:
        yield "temperature cannot be set with thinking"
    everything = [*body.get("tools", ()), *_blocks(body.get("system", []))]
    unanswered: list[str] = []
    used: set[str] = set()
    for message in messages:
        blocks = _blocks(message["content"])
        everything += blocks
        leading = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        if not blocks:
            yield "a message is empty"
        if set(leading) != set(unanswered) or len(results) != len(unanswered):
            yield "each tool_use needs one tool_result, at the start of the next message"
        everything += [part for result in results for part in _blocks(result.get("content", []))]
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for id in unanswered:
            if not _NAME.fullmatch(id) or id in used:
                yield f"the call id {id!r} is invalid or was used before"
            used.add(id)
    if any(block.get("type") == "text" and not block["text"].strip() for block in everything):
        yield "text blocks must not be blank"
    if any(block.get("type") == "thinking" and not block["signature"] for block in everything):
        yield "thinking blocks need their signature"
    if sum("cache_control" in block for block in everything) > MAX_CACHE_MARKS:
        yield f"at most {MAX_CACHE_MARKS} blocks may have cache_control"


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
