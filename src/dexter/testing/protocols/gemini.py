"""Google's `streamGenerateContent`, at the Gemini API and on Vertex AI."""

import base64
import json
import re
from collections.abc import Iterator

from dexter.testing.generation import Generated, signature_of
from dexter.testing.protocols import Events, Json, Protocol, tool_problems
from dexter.testing.script import Request

_UNCHECKED = re.compile(r"/models/gemini-[12]\b")
"""These models ask for no signatures."""
_STATUSES = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}


def _events(made: Generated, body: Json) -> Events:
    def chunk(part: Json, **fields: object) -> Json:
        candidate = {"content": {"role": "model", "parts": [part]}, "index": 0, **fields}
        return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": made.prompt}}

    # The signature of the thinking rides on the first call, or else on an empty last part.
    thought = next((block.text for block in made.blocks if block.kind == "thinking"), None)
    signed = {"thoughtSignature": signature_of(thought)} if thought else {}
    reason = made.ending("MAX_TOKENS", "STOP", "STOP")
    for block in made.blocks:
        if block.kind != "call":
            mark = {"thought": True} if block.kind == "thinking" else {}
            yield from (chunk({"text": piece, **mark}) for piece in block.pieces)
        elif block.arguments is not None:
            yield chunk({"functionCall": {"name": block.name, "args": block.arguments}, **signed})
            signed = {}
        elif not made.cut:
            reason = "MALFORMED_FUNCTION_CALL"
    thoughts = made.output // 2 if thought else 0
    usage = {"promptTokenCount": made.prompt, "cachedContentTokenCount": made.cached}
    usage |= {"candidatesTokenCount": made.output - thoughts, "thoughtsTokenCount": thoughts}
    usage["totalTokenCount"] = made.prompt + made.output
    yield chunk({"text": "", **signed}, finishReason=reason) | {"usageMetadata": usage}


def _problems(request: Request) -> Iterator[str]:
    body = request.json
    declared = [tool for group in body.get("tools", ()) for tool in group["functionDeclarations"]]
    schemas = [(tool["name"], tool["parametersJsonSchema"]) for tool in declared]
    yield from tool_problems(schemas, "tools" in body)
    if {body["contents"][0]["role"], body["contents"][-1]["role"]} != {"user"}:
        yield "the first and the last turn must be the user's"
    unanswered: list[str] = []
    for turn in body["contents"]:
        parts = turn["parts"]
        if not parts or any(part == {"text": ""} for part in parts):
            yield "a turn or a text is empty"
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        if [response["name"] for response in responses] != unanswered:
            yield "the function responses of a turn must match the calls of the turn before"
        if not all(isinstance(response["response"], dict) for response in responses):
            yield "a function's response must be an object"
        calls = [part for part in parts if "functionCall" in part]
        if calls and "thoughtSignature" not in calls[0] and not _UNCHECKED.search(request.path):
            yield "the first call of a turn needs a thought signature"
        for part in parts:
            base64.b64decode(part.get("thoughtSignature", ""), "-_", validate=True)
        unanswered = [part["functionCall"]["name"] for part in calls]


def _error(status: int, error: Json) -> Json:
    return {"error": {"code": status, "status": _STATUSES.get(status, "INTERNAL"), **error}}


PROTOCOL = Protocol(
    events=_events,
    problems=_problems,
    output_limit=lambda body: body.get("generationConfig", {}).get("maxOutputTokens"),
    closing_events=1,
    stream_error=lambda status, error: json.dumps(_error(status, error), indent=2).encode() + b"\n",
    error_body=_error,
)
