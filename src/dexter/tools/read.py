"""The `read` tool."""

import base64
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.agent.truncation import MAX_RESULT_LINES, too_large
from dexter.ai.messages import Image
from dexter.system.machine import Machine
from dexter.tools import paging
from dexter.tools.seen import SeenFiles
from dexter.tools.workspace import reads_path


class Arguments(Struct):
    path: str
    offset: Annotated[int, Meta(description="First line, from 1")] | None = None
    limit: Annotated[int, Meta(description="Number of lines")] | None = None


def tool(seen: SeenFiles, machine: Machine) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if (args.offset or 0) < 0 or (args.limit or 0) < 0:
            raise ToolError("offset and limit cannot be negative.")
        limit, max_bytes, uncut = args.limit or 0, context.max_bytes, context.for_program
        if not uncut:
            limit = min(limit or MAX_RESULT_LINES, MAX_RESULT_LINES)
        first = args.offset or 1
        content, real, digest, following = await machine.holder(context.cwd / args.path).follow(
            paging.read, context.cwd, args.path, first, limit, max_bytes, uncut
        )
        if content is None:
            raise ToolError(f"{too_large('The text', max_bytes)} Give offset and limit.")
        if isinstance(content, bytes):
            # The dispatch checks and shrinks it, and finds its type.
            image = Image(base64.b64encode(content).decode(), "")
            return ToolOutput(f"An image of {len(content)} bytes.", images=(image,))
        details = seen.by(context).note_page(real, digest, first, following) if digest else None
        return ToolOutput(content, details=details)

    description = "Read a text file or an image. Long files come in pages."
    effects = partial(reads_path, machine=machine)
    return Tool("read", description, Arguments, run, read_only=True, listed=True, effects=effects)
