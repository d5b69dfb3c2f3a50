"""A step of a script as the response to a request, in that request's protocol."""

import json
from collections.abc import Mapping

from dexter.testing.generation import generate
from dexter.testing.protocols import (
    Events,
    Protocol,
    anthropic,
    bedrock,
    chat,
    gemini,
    mistral,
    ollama,
    pi,
    responses,
)
from dexter.testing.script import Call, Failure, Raw, Reply, Request

_PROTOCOLS = {
    "openai-responses": responses.PROTOCOL,
    "azure-openai-responses": responses.PROTOCOL,
    "openai-codex-responses": responses.CODEX,
    "anthropic-messages": anthropic.PROTOCOL,
    "google-generative-ai": gemini.PROTOCOL,
    "google-vertex": gemini.PROTOCOL,
    "bedrock-converse-stream": bedrock.PROTOCOL,
    "mistral-conversations": mistral.PROTOCOL,
    "pi-messages": pi.PROTOCOL,
    "ollama-chat": ollama.PROTOCOL,
}


def protocol_of(request: Request) -> Protocol:
    return _PROTOCOLS.get(request.api, chat.PROTOCOL)


def problems(request: Request) -> list[str]:
    try:
        return list(protocol_of(request).problems(request))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        return [f"the body is malformed: {error!r}"]


def events_for(reply: Reply, request: Request, serial: int) -> Events:
    protocol, body = protocol_of(request), request.json
    made = generate(reply, request, serial, protocol.output_limit(body))
    return filter(None, protocol.events(made, body))


def as_raw(step: str | Call | Reply | Failure | Raw, request: Request, serial: int) -> Raw:
    match step:
        case str():
            return as_raw(Reply(step), request, serial)
        case Call():
            return as_raw(Reply(calls=[step]), request, serial)
        case Reply():
            return Raw(events_for(step, request, serial), pause_seconds=step.pause_seconds)
        case Failure():
            return _failure(step, request, serial)
        case Raw():
            return step


def as_json(value: object, status: int, headers: Mapping[str, str] = {}) -> Raw:
    fields = {"content-type": "application/json", **headers}
    return Raw([json.dumps(value).encode()], status=status, headers=fields)


def _failure(step: Failure, request: Request, serial: int) -> Raw:
    protocol = protocol_of(request)
    error = {"message": step.error} if isinstance(step.error, str) else dict(step.error)
    if step.after is None:
        return as_json(protocol.error_body(step.status, error), step.status, step.headers)
    events = list(protocol.events(generate(step.after, request, serial, None), request.json))
    begun = events[: -protocol.closing_events]
    return Raw([*begun, protocol.stream_error(step.status, error)], headers=step.headers)
