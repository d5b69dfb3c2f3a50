"""`tool_search` and `use_tool`: how a model reaches tools and skills that no request describes."""

from typing import Any

from msgspec import Struct

from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.runtime.extension_api import ExtensionAPI
from dexter.system.jsontext import JsonObject


class Search(Struct):
    query: str


class Use(Struct):
    name: str
    arguments: dict[str, Any] = {}


def setup(api: ExtensionAPI) -> None:
    async def run(args: Search, context: ToolContext) -> str:
        from dexter.extensions.tool_search.searching import search

        return search(args.query, await api.session._parts.toolbox.everything(), api.session)

    search = "Find skills and tools by keyword: grep, ls, job control, web, browser, PDF, etc."
    use = "Call a tool that is not listed here."
    api.register_tool(Tool("tool_search", search, Search, run, read_only=True, listed=True))
    api.register_tool(
        Tool("use_tool", use, Use, _use, listed=True, prepare=_nested, effects=no_effects)
    )


async def _use(args: Use, context: ToolContext) -> ToolOutput:
    return await context.call(args.name, args.arguments)


def _nested(given: JsonObject) -> JsonObject:
    """Models also put the tool's arguments beside `name`."""
    if "arguments" in given or "name" not in given:
        return given
    return {"name": given.pop("name"), "arguments": given}
