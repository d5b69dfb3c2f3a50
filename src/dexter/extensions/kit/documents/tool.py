"""The session's side of `parse_document`. It loads no parser."""

import math

from dexter.agent.tool import ToolContext, ToolError
from dexter.agent.truncation import too_large
from dexter.extensions.kit.documents import Arguments, excerpts
from dexter.extensions.kit.isolation import isolated
from dexter.extensions.kit.quoting import quoted
from dexter.tools.workspace import require_file, resolve, shown

MAX_FILE_BYTES = 200 * 1024**2


async def parse(args: Arguments, context: ToolContext) -> str:
    path = resolve(context.cwd, args.path)
    name = shown(context.cwd, path)
    if (size := require_file(path).st_size) > MAX_FILE_BYTES:
        limit = f"{math.ceil(size / 2**20)} MB is over the limit of {MAX_FILE_BYTES >> 20} MB"
        raise ToolError(f"{name} cannot be read: it is too large. {limit}; split it.")
    pages = str(args.pages)
    if pages and args.sheet:
        raise ToolError("Give pages or sheet, not both.")
    request = excerpts.Request(
        bytes(path), pages, args.sheet, args.offset, context.max_bytes, context.for_program
    )
    found = await isolated(f"{excerpts.__name__}:excerpt", request, excerpts.Excerpt, name)
    if found.rest and context.for_program:
        raise ToolError(too_large("The text", context.max_bytes))
    rest = found.rest and f"[Next: the same call with {found.rest}]"
    return quoted(f"{name}, {found.source}", found.text, rest)
