"""The arguments of the `subagent` tool."""

from typing import Literal

from msgspec import Struct

from dexter.system.jsontext import JsonObject


class Step(Struct, frozen=True):
    task: str
    agent: str = ""
    isolation: Literal["worktree"] | None = None


class Request(Struct, frozen=True):
    # `agent` and `isolation` also hold for each step that has none.
    task: str = ""
    agent: str = ""
    isolation: Literal["worktree"] | None = None
    tasks: tuple[Step, ...] = ()
    chain: tuple[Step, ...] = ()


def call_line(arguments: JsonObject) -> str:
    for name, words in (("tasks", "{} in parallel"), ("chain", "a chain of {}")):
        if isinstance(steps := arguments.get(name), list) and steps:
            return words.format(len(steps))
    return f"{arguments.get('agent') or 'worker'}: {arguments.get('task', '')}"
