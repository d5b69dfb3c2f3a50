"""Asking a connected server for all that it offers."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, Literal

import msgspec
from mcp import Client, MCPError, types
from mcp.client import MCPMessage, SendNext

from dexter.extensions.mcp.listing import Listing, RemotePrompt, RemoteTool
from dexter.extensions.mcp.schemas import normalised
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

MAX_PAGES = 200
MAX_ITEMS = 5000
_DESCRIPTION_CHARS = 2048
_SET_ASIDE = "x-dexter-schema"


class _UsualSchema(msgspec.Struct):
    type: Literal["object"]
    properties: dict[str, JsonObject] = {}
    required: list[str] = []


async def past_odd_schemas(message: MCPMessage[Any], send: SendNext) -> JsonObject:
    """The SDK refuses a whole list for one such schema, so each is set aside to be judged alone."""
    result = await send(message)
    tools = result.get("tools") if message.method == "tools/list" else None
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            tool.pop("outputSchema", None)  # results are not checked
            try:
                msgspec.convert(tool.get("inputSchema"), _UsualSchema)
            except msgspec.ValidationError:
                tool["inputSchema"] = {"type": "object", _SET_ASIDE: tool.get("inputSchema") or {}}
    return result


async def discover(client: Client) -> Listing:
    offers, tools, left_out = client.server_capabilities, {}, list[str]()
    for tool in await every(client.list_tools, "tools", left_out):
        try:
            tools[tool.name] = _tool(tool)
        except ValueError as error:
            left_out.append(f"The schema of its tool {one_line(tool.name)} is unusable: {error}.")
    prompts = await every(client.list_prompts, "prompts", left_out) if offers.prompts else []
    return Listing(
        [tools[name] for name in sorted(tools)],
        sorted(map(_prompt, prompts), key=lambda prompt: prompt.name),
        offers.resources is not None,
        left_out,
        time.time(),
        (client.instructions or "").strip()[:_DESCRIPTION_CHARS],
    )


async def every(ask: Callable[..., Awaitable[Any]], field: str, notes: list[str]) -> list[Any]:
    """The items of all pages. Some servers give the same cursor for ever."""
    items: list[Any] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= MAX_PAGES and len(items) < MAX_ITEMS:
        try:
            page = await ask(cursor=cursors[-1])
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
            return items
        items += getattr(page, field)
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    else:
        notes.append(f"Its list of {field} is cut after {min(len(items), MAX_ITEMS):,} items.")
    return items[:MAX_ITEMS]


def _tool(tool: types.Tool) -> RemoteTool:
    hints = tool.annotations or types.ToolAnnotations()
    read_only = bool(hints.read_only_hint)
    description = (tool.description or tool.title or "")[:_DESCRIPTION_CHARS]
    destructive = bool(hints.destructive_hint) and not read_only
    schema = normalised(tool.input_schema.get(_SET_ASIDE, tool.input_schema))
    return RemoteTool(tool.name, description, schema, read_only, destructive)


def _prompt(prompt: types.Prompt) -> RemotePrompt:
    arguments = {one.name: bool(one.required) for one in prompt.arguments or ()}
    return RemotePrompt(prompt.name, one_line(prompt.description or ""), arguments)
