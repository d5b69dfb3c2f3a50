"""The `ls` tool."""

from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.system.machine import Machine
from dexter.tools import disk
from dexter.tools.listing import listing
from dexter.tools.workspace import reads_path


class Arguments(Struct):
    path: str = ""
    limit: Annotated[int, Meta(ge=1)] = 500


def tool(machine: Machine) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> str:
        names = await machine.call(disk.names, context.cwd, args.path or ".", args.limit)
        more = len(names) > args.limit
        return listing(names[: args.limit], context.max_bytes, more, "(The folder is empty.)")

    description, effects = (
        "List a directory, hidden files included.",
        partial(reads_path, machine=machine),
    )
    return Tool("ls", description, Arguments, run, read_only=True, effects=effects)
