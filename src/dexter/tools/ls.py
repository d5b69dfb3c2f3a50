"""The `ls` tool."""

import os
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.tools.listing import listing
from dexter.tools.workspace import reads_path, require_folder, resolve


class Arguments(Struct):
    path: str = ""
    limit: Annotated[int, Meta(ge=1)] = 500


async def _run(args: Arguments, context: ToolContext) -> str:
    folder = resolve(context.cwd, args.path or ".")
    require_folder(folder)
    names = sorted(os.listdir(folder), key=lambda name: (name.lower(), name))
    lines = [name + "/" * os.path.isdir(folder / name) for name in names[: args.limit]]
    return listing(lines, context.max_bytes, len(names) > args.limit, "(The folder is empty.)")


TOOL = Tool(
    "ls",
    "List a directory, hidden files included.",
    Arguments,
    _run,
    read_only=True,
    effects=reads_path,
)
