"""The session's side of `inspect_artifact`. It loads no parser."""

from msgspec import structs

from dexter.agent.tool import ToolContext, ToolError
from dexter.agent.truncation import too_large
from dexter.extensions.kit.binaries import Arguments, views
from dexter.extensions.kit.isolation import file_within, isolated
from dexter.extensions.kit.quoting import quoted

MAX_FILE_BYTES = 500 * 1024**2


async def inspect(args: Arguments, context: ToolContext) -> str:
    path, name = file_within(context.cwd, args.path, MAX_FILE_BYTES)
    if args.view == "summary" and args.filter:
        raise ToolError("A filter needs a view: sections, imports, exports or strings.")
    request = views.Request(path, structs.replace(args, path=""), context.max_bytes)
    found = await isolated(f"{views.__name__}:view", request, views.View, name)
    if found.following is None:
        more = '[For more: view="sections", "imports", "exports" or "strings", with a filter.]'
        return quoted(f"{name}, {found.source}", found.text, more * (args.view == "summary"))
    if context.for_program:
        raise ToolError(too_large("The list", context.max_bytes))
    rest = f"[Next: the same call with offset={found.following}]"
    return quoted(f"{name}, {found.source}", found.text, rest)
