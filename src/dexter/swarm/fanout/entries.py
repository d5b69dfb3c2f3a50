"""The list of tasks, as a person or a program writes it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct

from dexter.ai.model import THINKING_LEVELS, ThinkingLevel
from dexter.swarm.batch import MAX_TASKS
from dexter.swarm.task import Harness, Isolation
from dexter.system import jsontext
from dexter.system.documents import parse_document, read_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

LIST_VERSION = 1
MAX_NAME_CHARS = 1024
_CHOICES = {
    "thinking": THINKING_LEVELS,
    "isolation": get_args(Isolation),
    "harness": get_args(Harness),
}


class Entry(Struct, frozen=True, omit_defaults=True):
    task: str
    agent: str | None = None
    model: str | None = None
    thinking: ThinkingLevel | None = None
    cwd: str | None = None
    schema: JsonObject | None = None
    isolation: Isolation | None = None
    harness: Harness | None = None


@contextmanager
def blamed(number: int, field: str | None = None) -> Iterator[None]:
    """Say where in the list an `InputError` lies."""
    try:
        yield
    except InputError as error:
        where = "" if field is None else f", `{one_line(field, 60)}`"
        raise InputError(f"Task {number}{where}: {error}") from None


def parse_entries(text: str, source: str) -> list[Entry]:
    items = parse_document(text, source, object)
    if isinstance(items, dict) and "tasks" in (fields := _lowered(items)):
        if fields.pop("version", LIST_VERSION) != LIST_VERSION:
            raise InputError(f"{source} is not a version {LIST_VERSION} list; update Dexter.")
        items = fields.pop("tasks")
        if fields:
            name = one_line(min(fields), 60)
            raise InputError(f"{source} has `{name}` beside `tasks`; move it into each task.")
    if not isinstance(items, list) or not items:
        raise InputError(f'{source} holds no list of tasks; give one such as [{{"task": "…"}}].')
    if len(items) > MAX_TASKS:
        raise InputError(f"{source} has more than {MAX_TASKS:,} tasks; split it.")
    return [_entry(number, item) for number, item in enumerate(items, 1)]


def _entry(number: int, item: object) -> Entry:
    if not isinstance(item, dict):
        raise InputError(f'Task {number} is not an object; write it as {{"task": "…"}}.')
    fields = {}
    for name, value in _lowered(item).items():
        with blamed(number, name):
            fields[name] = _value(name, value)
    if not fields.get("task"):
        with blamed(number, "task"):
            raise InputError("It is missing or empty; say what to do.")
    entry = Entry(**fields)
    if entry.schema is not None:
        with blamed(number, "schema"):
            _check_schema(jsontext.encode(entry.schema))
    return entry


def _value(name: str, value: object) -> Any:
    """A blank string counts as null."""
    if name not in Entry.__struct_fields__:
        raise InputError(f"There is no such field; use {', '.join(Entry.__struct_fields__)}.")
    if value is None or (name == "schema" and isinstance(value, dict)):
        return value
    if not isinstance(value, str):
        wanted = "an object or a path" if name == "schema" else "a string"
        raise InputError(f"It must be {wanted}, not {one_line(jsontext.dumps(value), 60)}.")
    if not (word := value.strip()):
        return None
    if name in _CHOICES:
        if word.lower() not in _CHOICES[name]:
            raise InputError(f"It must be one of {', '.join(_CHOICES[name])}.")
        return word.lower()
    if name != "task" and "\0" in value:
        raise InputError("It holds a NUL character; remove that.")
    if name != "task" and len(value) > MAX_NAME_CHARS:
        raise InputError(f"It is over {MAX_NAME_CHARS:,} characters long; give a name or a path.")
    if name == "schema":
        return _schema_at(value)
    return value if name in ("task", "cwd") else word


def _lowered(fields: JsonObject) -> JsonObject:
    return {name.lower(): value for name, value in fields.items()}


@cache
def _schema_at(given: str) -> JsonObject:
    path = os.path.expanduser(given)
    if not os.path.isfile(path) or not (schema := read_document(Path(path), JsonObject)):
        raise InputError(f"{one_line(path)} is missing or empty; name a JSON schema file.")
    return schema


@cache
def _check_schema(encoded: bytes) -> None:
    from dexter.tools import submit

    submit.tool(jsontext.loads(encoded))
