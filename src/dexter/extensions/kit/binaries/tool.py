"""The session's side of `inspect_artifact`. It loads no parser."""

import math

from msgspec import structs

from dexter.agent.tool import ToolContext, ToolError
from dexter.agent.truncation import too_large
from dexter.extensions.kit.binaries import Arguments, views
from dexter.extensions.kit.isolation import isolated
from dexter.extensions.kit.quoting import quoted
from dexter.tools.workspace import require_file, resolve, shown

MAX_FILE_BYTES = 500 * 1024**2


async def inspect(args: Arguments, context: ToolContext) -> str:
    path = resolve(context.cwd, args.path)
    name = shown(context.cwd, path)
    if (size := require_file(path).st_size) > MAX_FILE_BYTES:
        limit = f"{math.ceil(size / 2**20)} MB is over the limit of {MAX_FILE_BYTES >> 20} MB"
        raise ToolError(f"{name} cannot be read: it is too large. {limit}.")
    if args.view == "summary" and args.filter:
        raise ToolError("A filter needs a view: sections, imports, exports or strings.")
    request = views.Request(bytes(path), structs.replace(args, path=""), context.max_bytes)
    found = await isolated(f"{views.__name__}:view", request, views.View, name)
    if found.following is None:
        more = '[For more: view="sections", "imports", "exports" or "strings", with a filter.]'
        return quoted(f"{name}, {found.source}", found.text, more * (args.view == "summary"))
    if context.for_program:
        raise ToolError(too_large("The list", context.max_bytes))
    rest = f"[Next: the same call with offset={found.following}]"
    return quoted(f"{name}, {found.source}", found.text, rest)
