"""The subagents of one call: from its result, or from their own files until it has one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.session.store import read_header
from dexter.agent.session.summaries import first_prompt
from dexter.ai.messages import blocks_of, text_of
from dexter.extensions.subagents.delegation import PREVIOUS
from dexter.extensions.subagents.request import Request, Step
from dexter.frontends.web.transcripts import id_of
from dexter.swarm.roles import DEFAULT
from dexter.system.clock import file_stamp
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

MAX_CANDIDATES = 256
"""Of the transcripts begun since a call, how many are looked at."""


class Child(Struct, frozen=True, rename="camel"):
    name: str
    task: str
    status: str = ""
    """Empty while the call has no result."""
    error: str | None = None
    cost: float | None = None
    estimated: bool = False
    duration_ms: int = 0
    transcript: str | None = None


def finished(details: JsonObject, line: Callable[[str], str]) -> tuple[Child, ...]:
    try:
        children = msgspec.convert(details.get("tasks", ()), tuple[Child, ...])
    except ValueError:
        return ()
    return tuple(
        replace(
            child,
            **{key: line(getattr(child, key) or "") for key in ("name", "task", "status", "error")},
            transcript=child.transcript and id_of(child.transcript),
        )
        for child in children
    )


def unfinished(
    arguments: JsonObject, since: str, cwd: str, line: Callable[[str], str]
) -> Iterator[Child]:
    """No file names its parent, so a child is the first begun since the call with its very task."""
    with suppress(ValueError):
        request = msgspec.convert(arguments, Request)
        begun = dict(_begun(since))
        for number, step in enumerate(request.tasks or request.chain or [Step(request.task)], 1):
            anywhere = step.isolation or request.isolation
            asked = (path for path, (_, said) in begun.items() if _is_task(said, step.task))
            path = next((path for path in asked if anywhere or begun[path][0] == cwd), None)
            if path:
                del begun[path]
            name = f"{step.agent or request.agent or DEFAULT} {number}"
            yield Child(line(name), line(step.task), transcript=id_of(path) if path else None)


def _is_task(said: str, task: str) -> bool:
    pieces = task.strip().split(PREVIOUS)
    if len(pieces) == 1:
        return said == pieces[0]
    return said.startswith(pieces[0]) and said.endswith(pieces[-1])


def _begun(since: str) -> Iterator[tuple[Path, tuple[str, str]]]:
    """The directory and the prompt of each. A file's name starts with its time."""
    stamp = file_stamp(since)
    later = (path for path in Place.SUBAGENTS.path.glob("*/*.jsonl") if path.name >= stamp)
    for path in sorted(later, key=lambda path: path.name)[:MAX_CANDIDATES]:
        with suppress(InputError, OSError):
            if said := first_prompt(path):
                yield path, (read_header(path).cwd, text_of(blocks_of(said)).strip())
