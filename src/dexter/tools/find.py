"""The `find` tool."""

import asyncio
import os
import time
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext
from dexter.tools import tree
from dexter.tools.listing import listing
from dexter.tools.workspace import reads_path, require_folder, resolve, shown

_PATHS_BETWEEN_PAUSES = 200


class Arguments(Struct):
    pattern: Annotated[str, Meta(description="A glob, such as *.py or src/**/*.{ts,tsx}")]
    path: str = ""
    limit: Annotated[int, Meta(ge=1)] = 1000


async def _run(args: Arguments, context: ToolContext) -> str:
    root = resolve(context.cwd, args.path or ".")
    require_folder(root)
    matches = tree.glob_matcher(args.pattern.removeprefix(f"{root}/"))
    deadline = time.monotonic() + tree.SEARCH_SECONDS
    found: list[str] = []
    note = ""
    for count, path in enumerate(tree.walk(root)):
        if matches(shown(root, path)):
            found.append(shown(context.cwd, path) + "/" * os.path.isdir(path))
        if len(found) > args.limit:
            break
        if count % _PATHS_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
            if time.monotonic() > deadline:
                note = f"\n[Stopped after {tree.SEARCH_SECONDS:g} s; search a smaller folder.]"
                break
    more = len(found) > args.limit
    return listing(sorted(found[: args.limit]), context.max_bytes, more, "No files match.") + note


_DESCRIPTION = "Find files and folders by name with a glob. Honours .gitignore."
TOOL = Tool("find", _DESCRIPTION, Arguments, _run, read_only=True, effects=reads_path)
