"""Each protocol from the server's side: what it streams, and what its strictest server refuses.

Nothing here is shared with the client, so that one mistake cannot hide another.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dexter.testing.generation import Generated
from dexter.testing.script import Request

Json = dict[str, Any]
Events = Iterator[Json | bytes]
MAX_TOOLS = 128
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def server_sent(event: Mapping[str, Any]) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


@dataclass(frozen=True, kw_only=True)
class Protocol:
    events: Callable[[Generated, Json], Events]
    """From the reply and the request's body."""
    problems: Callable[[Request], Iterator[str]]
    output_limit: Callable[[Json], int | None]
    closing_events: int
    """How many events follow the last block."""
    stream_error: Callable[[int, Json], Json | bytes]
    """From a status and an object with a `message`."""
    error_body: Callable[[int, Json], Json] = lambda _, error: {"type": "error", "error": error}
    frame: Callable[[Mapping[str, Any]], bytes] = server_sent
    content_type: str = "text/event-stream"


def stream_problems(body: Json) -> Iterator[str]:
    if not body["model"] or body.get("stream") is not True:
        yield "the request must name a model and ask for a stream"


def tool_problems(tools: list[tuple[str, Json]], present: bool) -> Iterator[str]:
    """`tools` holds names and schemas."""
    if present and not 0 < len(tools) <= MAX_TOOLS:
        yield f"tools must hold 1 to {MAX_TOOLS} entries"
    if len({name for name, _ in tools}) < len(tools):
        yield "tool names must be unique"
    for name, schema in tools:
        if not NAME.fullmatch(name):
            yield f"{name!r} is not a valid tool name"
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
            yield f"the parameters of {name} must be a plain object"


def id_problems(ids: Iterable[str], pattern: re.Pattern[str] = NAME) -> Iterator[str]:
    used: set[str] = set()
    for id in ids:
        if not pattern.fullmatch(id) or id in used:
            yield f"the call id {id!r} is invalid or was used before"
        used.add(id)


def turn_problems(roles: list[str]) -> Iterator[str]:
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield "roles must alternate, from the user's to the user's"
