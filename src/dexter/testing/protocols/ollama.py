"""Ollama's own chat API: an object on each line."""

import json
from collections.abc import Iterator

from dexter.testing.generation import Generated
from dexter.testing.protocols import Events, Json, Protocol, chat
from dexter.testing.script import Request


def _events(made: Generated, body: Json) -> Events:
    def line(**message: object) -> Json:
        head = {"model": body["model"], "created_at": "1970-01-01T00:00:00Z", "done": False}
        return {**head, "message": {"role": "assistant", "content": "", **message}}

    for block in made.blocks:
        if block.kind != "call":
            field = "content" if block.kind == "text" else "thinking"
            yield from (line(**{field: piece}) for piece in block.pieces)
        elif block.arguments is not None:
            function = {"name": block.name, "arguments": block.arguments}
            yield line(tool_calls=[{"id": block.id, "function": function}])
        elif not made.cut:
            yield {"error": f"error parsing tool call: raw={block.text!r}"}
            return
    yield line() | {
        "done": True,
        "done_reason": made.ending("length", "stop", "stop"),
        "prompt_eval_count": made.prompt,
        "prompt_eval_cached_count": made.cached,
        "eval_count": made.output,
    }


def _problems(request: Request) -> Iterator[str]:
    # Ollama's own client sends an empty list of tools.
    yield from chat.function_problems({k: v for k, v in request.json.items() if v != []})
    yield from chat.order_problems(request.json["messages"])


def _error(status: int, error: Json) -> Json:
    return {"error": error["message"]}


PROTOCOL = Protocol(
    events=_events,
    problems=_problems,
    output_limit=lambda body: body.get("options", {}).get("num_predict"),
    closing_events=1,
    stream_error=_error,
    error_body=_error,
    frame=lambda event: json.dumps(event).encode() + b"\n",
    content_type="application/x-ndjson",
)
