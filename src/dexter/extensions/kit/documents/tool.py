"""The session's side of `parse_document`. It loads no parser."""

from dexter.agent.tool import ToolContext, ToolError
from dexter.agent.truncation import too_large
from dexter.extensions.kit.documents import Arguments, excerpts
from dexter.extensions.kit.isolation import file_within, isolated
from dexter.extensions.kit.quoting import quoted

MAX_FILE_BYTES = 200 * 1024**2


async def parse(args: Arguments, context: ToolContext) -> str:
    path, name = file_within(context.cwd, args.path, MAX_FILE_BYTES)
    pages = str(args.pages)
    if pages and args.sheet:
        raise ToolError("Give pages or sheet, not both.")
    request = excerpts.Request(
        path, pages, args.sheet, args.offset, context.max_bytes, context.for_program
    )
    found = await isolated(f"{excerpts.__name__}:excerpt", request, excerpts.Excerpt, name)
    if found.rest and context.for_program:
        raise ToolError(too_large("The text", context.max_bytes))
    rest = found.rest and f"[Next: the same call with {found.rest}]"
    return quoted(f"{name}, {found.source}", found.text, rest)
