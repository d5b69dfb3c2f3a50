"""The `find` tool."""

from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.system.machine import Machine
from dexter.tools import tree
from dexter.tools.listing import listing
from dexter.tools.workspace import reads_path


class Arguments(Struct):
    pattern: Annotated[str, Meta(description="A glob, such as *.py or src/**/*.{ts,tsx}")]
    path: str = ""
    limit: Annotated[int, Meta(ge=1)] = 1000


def tool(machine: Machine) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> str:
        seconds = tree.SEARCH_SECONDS
        found, late = await machine.follow(
            tree.find, context.cwd, args.path or ".", args.pattern, args.limit, seconds
        )
        note = f"\n[Stopped after {seconds:g} s; search a smaller folder.]" * late
        more = len(found) > args.limit
        return (
            listing(sorted(found[: args.limit]), context.max_bytes, more, "No files match.") + note
        )

    description = "Find files and folders by name with a glob. Honours .gitignore."
    effects = partial(reads_path, machine=machine)
    return Tool("find", description, Arguments, run, read_only=True, effects=effects)
