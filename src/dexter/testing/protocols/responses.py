"""OpenAI's Responses, on a server that stores nothing."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from dexter.testing.generation import Block, Generated, signature_of
from dexter.testing.protocols import Events, Json, Protocol, id_problems, stream_problems
from dexter.testing.script import Request

MIN_OUTPUT_TOKENS = 16
_HEAD: Json = {"id": "resp_scripted", "object": "response", "created_at": 0, "output": []}
_HEAD |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
_PREFIXES = {"thinking": "rs", "text": "msg", "call": "fc"}


def _events(made: Generated, body: Json) -> Events:
    for number, event in enumerate(_unnumbered(made, body)):
        yield event | {"type": f"response.{event['type']}", "sequence_number": number}


def _unnumbered(made: Generated, body: Json) -> Iterator[Json]:
    head = _HEAD | {"model": body["model"]}
    yield {"type": "created", "response": head | {"status": "in_progress"}}
    output: list[Json] = []
    for index, block in enumerate(made.blocks):
        id = f"{_PREFIXES[block.kind]}_{made.serial}_{index}"
        opening, steps, filled = _item(block, body)
        yield {"type": "output_item.added", "output_index": index, "item": {"id": id, **opening}}
        yield from ({**step, "item_id": id, "output_index": index} for step in steps)
        output.append({"id": id, **opening, **filled})
        yield {"type": "output_item.done", "output_index": index, "item": output[-1]}
    usage = {
        "input_tokens": made.prompt,
        "input_tokens_details": {"cached_tokens": made.cached, "cache_write_tokens": 0},
        "output_tokens": made.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": made.prompt + made.output,
    }
    status = made.ending("incomplete", "completed", "completed")
    why = {"reason": "max_output_tokens"} if made.cut else None
    ending = {"status": status, "incomplete_details": why, "output": output, "usage": usage}
    yield {"type": status, "response": head | ending}


def _item(block: Block, body: Json) -> tuple[Json, list[Json], Json]:
    """How an item begins, the events that fill it, and what it then holds."""

    def deltas(name: str, **fields: object) -> list[Json]:
        return [{"type": f"{name}.delta", "delta": piece, **fields} for piece in block.pieces]

    opening: Json
    if block.kind == "call":
        opening = {"type": "function_call", "call_id": block.id, "name": block.name}
        filled = {"arguments": block.text}
        return opening | {"arguments": ""}, deltas("function_call_arguments"), filled
    if block.kind == "text":
        opening = {"type": "message", "role": "assistant", "content": [], "status": "in_progress"}
        part = {"type": "output_text", "text": "", "annotations": []}
        steps = [{"type": "content_part.added", "content_index": 0, "part": part}]
        steps += deltas("output_text", content_index=0, logprobs=[])
        return opening, steps, {"content": [part | {"text": block.text}], "status": "completed"}
    summary = {"type": "summary_text", "text": ""}
    steps = [{"type": "reasoning_summary_part.added", "summary_index": 0, "part": summary}]
    steps += deltas("reasoning_summary_text", summary_index=0)
    thought: Json = {"summary": [summary | {"text": block.text}]}
    if "reasoning.encrypted_content" in body.get("include", ()):
        thought["encrypted_content"] = signature_of(block.text)
    return {"type": "reasoning", "summary": []}, steps, thought


def _problems(request: Request) -> Iterator[str]:
    body = request.json
    yield from stream_problems(body)
    if not body["input"] or body.get("max_output_tokens", MIN_OUTPUT_TOKENS) < MIN_OUTPUT_TOKENS:
        yield f"the request needs input, and room for {MIN_OUTPUT_TOKENS} tokens of output"
    items = [] if isinstance(body["input"], str) else body["input"]
    calls, outputs = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    yield from id_problems(calls)
    if sorted(calls) != sorted(outputs):
        yield "each function_call needs a function_call_output, and the reverse"
    for item, following in itertools.pairwise([*items, {"role": "user"}]):
        if item.get("type") != "reasoning":
            continue
        if not item.get("encrypted_content"):
            yield "a reasoning item needs its encrypted content, since none is stored"
        if following.get("role") == "user" or following.get("type") == "function_call_output":
            yield "a reasoning item needs the item that followed it"


def _codex_problems(request: Request) -> Iterator[str]:
    yield from _problems(request)
    if request.json.get("store") is not False:
        yield "store must be false"
    if any(item.get("role") == "system" for item in request.json["input"]):
        yield "system messages are not allowed"


def _stream_error(status: int, error: Json) -> Json:
    code = {429: "rate_limit_exceeded", 400: "invalid_prompt"}.get(status, "server_error")
    response = _HEAD | {"model": "scripted", "status": "failed", "error": {"code": code, **error}}
    return {"type": "response.failed", "sequence_number": 0, "response": response}


PROTOCOL = Protocol(
    events=_events,
    problems=_problems,
    output_limit=lambda body: body.get("max_output_tokens"),
    closing_events=1,
    stream_error=_stream_error,
)
CODEX = replace(PROTOCOL, problems=_codex_problems)
