"""pi's messages."""

from collections.abc import Iterator

from dexter.testing.generation import Generated, signature_of
from dexter.testing.protocols import Events, Json, Protocol, tool_problems
from dexter.testing.script import Request


def _usage(fresh: int = 0, output: int = 0, cached: int = 0) -> Json:
    counts = {"input": fresh, "output": output, "cacheRead": cached, "cacheWrite": 0}
    cost = dict.fromkeys((*counts, "total"), 0)
    return {**counts, "totalTokens": sum(counts.values()), "cost": cost}


def _events(made: Generated, body: Json) -> Events:
    yield {"type": "start"}
    for index, block in enumerate(made.blocks):
        kind, at = "toolcall" if block.kind == "call" else block.kind, {"contentIndex": index}
        opening: Json = {}
        ending: Json = {"content": block.text}
        if block.kind == "call":
            opening = {"id": block.id, "toolName": block.name}
            call = {"type": "toolCall", "id": block.id, "name": block.name}
            ending = {"toolCall": {**call, "arguments": block.arguments or {}}}
        elif block.kind == "thinking":
            ending["contentSignature"] = signature_of(block.text)
        yield {"type": f"{kind}_start", **at, **opening}
        yield from ({"type": f"{kind}_delta", **at, "delta": piece} for piece in block.pieces)
        yield {"type": f"{kind}_end", **at, **ending}
    usage = _usage(made.prompt - made.cached, made.output, made.cached)
    yield {"type": "done", "reason": made.ending("length", "toolUse", "stop"), "usage": usage}


def _problems(request: Request) -> Iterator[str]:
    messages = request.json["context"]["messages"]
    tools = [tool for message in messages for tool in message.get("toolsAdded", ())]
    yield from tool_problems([(tool["name"], tool["parameters"]) for tool in tools], bool(tools))
    if not request.json["model"] or messages[-1]["role"] == "assistant":
        yield "the request must name a model and must not end with the assistant's message"
    replies = (message["content"] for message in messages if message["role"] == "assistant")
    calls = [block["id"] for blocks in replies for block in blocks if block["type"] == "toolCall"]
    if calls != [message["toolCallId"] for message in messages if message["role"] == "toolResult"]:
        yield "each toolCall needs a toolResult, and the reverse"


def _stream_error(status: int, error: Json) -> Json:
    said = f"{status} {error['message']}"
    return {"type": "error", "reason": "error", "usage": _usage(), "errorMessage": said}


PROTOCOL = Protocol(
    events=_events,
    problems=_problems,
    output_limit=lambda body: body.get("options", {}).get("maxTokens"),
    closing_events=1,
    stream_error=_stream_error,
)
