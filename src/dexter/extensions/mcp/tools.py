"""A server's tools and resources as tools of ours."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.extensions.mcp.host import ServerFault
from dexter.extensions.mcp.listing import Listing, RemoteTool
from dexter.extensions.mcp.names import full_names
from dexter.extensions.mcp.server import Server
from dexter.guard.effects import Destroys, Effect
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")
# The dot keeps these apart from a server's own tools of the same name, which keep theirs.
_LIST, _READ = "list.resources", "read.resource"
_UNSURE = " The call may have run, so check before you repeat it."


class Nothing(Struct):
    pass


class Address(Struct):
    uri: str


def tools_of(server: Server, listing: Listing) -> list[Tool]:
    offered = [tool for tool in listing.tools if not server.entry.hides(tool.name)]
    names = full_names(server.prefix, [*(tool.name for tool in offered), _LIST, _READ])
    tools = [
        Tool(
            names[tool.name],
            tool.description,
            tool.schema,
            partial(_call, server, tool),
            read_only=tool.read_only,
            effects=_destroys if tool.destructive else None,
        )
        for tool in offered
    ]
    if listing.has_resources and server.entry.exposure != "hidden":
        about = f"List the resources (documents and data) of the MCP server {server.name}."
        tools.append(Tool(names[_LIST], about, Nothing, partial(_list, server), read_only=True))
        about = f"Read a resource of the MCP server {server.name} by its URI."
        tools.append(Tool(names[_READ], about, Address, partial(_read, server), read_only=True))
    guide = f"The MCP server {server.name} says of its tools:\n{listing.instructions}"
    return [replace(tool, _guide=guide) for tool in tools] if listing.instructions else tools


def _destroys(arguments: object, cwd: Path) -> Iterable[Effect]:
    return [Destroys()]


async def _call(
    server: Server, tool: RemoteTool, arguments: JsonObject, context: ToolContext
) -> ToolOutput:
    sent = False

    async def send(client: "Client", renew: Callable[[], None]) -> ToolOutput | None:
        from dexter.extensions.mcp.content import output_of

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            renew()
            share = f"{progress:g}" + (f" of {total:g}" if total else "")
            context.update(one_line(message or share))

        nonlocal sent
        if not (sent := _is_as_judged(tool, server.listing)):
            return None
        result = await client.call_tool(tool.name, arguments, progress_callback=progress)
        return output_of(result, context)

    try:
        output = await server.ask(send)
    except ServerFault as fault:
        unsure = sent and fault.unanswered and not tool.read_only
        raise ToolError(f"{fault}{_UNSURE * unsure}") from fault
    if output is None:
        raise ToolError("Not run: the server has changed or dropped this tool; search for it anew.")
    return output


def _is_as_judged(tool: RemoteTool, listing: Listing | None) -> bool:
    """Permissions went by the cached hints, which the running server may no longer give."""
    marks = tool.name, tool.read_only, tool.destructive
    now = listing.tools if listing else ()
    return any((one.name, one.read_only, one.destructive) == marks for one in now)


async def _list(server: Server, arguments: Nothing, context: ToolContext) -> str:
    async def send(client: "Client") -> str:
        from dexter.extensions.mcp.content import describe
        from dexter.extensions.mcp.discovery import every

        notes: list[str] = []
        fixed = await every(client.list_resources, "resources", notes)
        patterns = await every(client.list_resource_templates, "resource_templates", notes)
        lines = [describe(one.uri, one) for one in fixed]
        lines += (describe(one.uri_template, one) for one in patterns)
        return "\n".join([*dict.fromkeys(lines), *notes]) or "There are no resources."

    return await _asked(server, send)


async def _read(server: Server, arguments: Address, context: ToolContext) -> ToolOutput:
    async def send(client: "Client") -> ToolOutput:
        from dexter.extensions.mcp.content import combined

        text, images = combined((await client.read_resource(arguments.uri)).contents)
        return ToolOutput(text, images=images)

    return await _asked(server, send)


async def _asked(server: Server, send: Callable[["Client"], Awaitable[T]]) -> T:
    try:
        return await server.ask(lambda client, renew: send(client))
    except ServerFault as fault:
        raise ToolError(str(fault)) from fault
