"""`tool_search` and `use_tool`: how a model reaches tools that no request describes."""

import re
from typing import Any

from msgspec import Struct

from dexter.agent.arguments import spec_of
from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.runtime.extension_api import ExtensionAPI
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

MAX_RESULTS = 5
_MAX_NAMES = 200
_STEM_CHARS = 5
_NAME_WEIGHT = 3
_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+")


class Search(Struct):
    query: str


class Use(Struct):
    name: str
    arguments: dict[str, Any] = {}


def setup(api: ExtensionAPI) -> None:
    search = (
        "Find more tools by name or purpose, such as grep, find, ls and background job control."
    )
    use = "Call a tool that is not listed here."
    api.register_tool(Tool("tool_search", search, Search, _search, read_only=True, listed=True))
    api.register_tool(
        Tool("use_tool", use, Use, _use, listed=True, prepare=_nested, effects=no_effects)
    )


async def _search(args: Search, context: ToolContext) -> str:
    tools = [tool for tool in context.tools if not tool.listed]
    wanted = _stems(args.query)
    in_names = {tool.name: _stems(tool.name) & wanted for tool in tools}
    anywhere = {
        tool.name: _stems(tool.description) & wanted | in_names[tool.name] for tool in tools
    }
    # A word that many tools share says little about any of them.
    rarity = {stem: 1 / (sum(stem in s for s in anywhere.values()) or 1) for stem in wanted}

    def score(tool: Tool) -> float:
        exact = len(wanted) * _NAME_WEIGHT * (tool.name.lower() == args.query.strip().lower())
        named = sum(rarity[stem] for stem in in_names[tool.name])
        return exact + named * _NAME_WEIGHT + sum(rarity[stem] for stem in anywhere[tool.name])

    best = sorted(filter(score, tools), key=score, reverse=True)[:MAX_RESULTS]
    if not best:
        names = ", ".join(tool.name for tool in tools[:_MAX_NAMES]) or "none"
        return f"No tool matches. Tools that are not listed: {names}."
    return "\n".join(["Call these with use_tool:", *(jsontext.dumps(spec_of(t)) for t in best)])


async def _use(args: Use, context: ToolContext) -> ToolOutput:
    return await context.call(args.name, args.arguments)


def _nested(given: JsonObject) -> JsonObject:
    """Models also put the tool's arguments beside `name`."""
    if "arguments" in given or "name" not in given:
        return given
    return {"name": given.pop("name"), "arguments": given}


def _stems(text: str) -> set[str]:
    return {word.lower().removesuffix("s")[:_STEM_CHARS] for word in _WORD.findall(text)}
