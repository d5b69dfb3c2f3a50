"""Which tools a session has, and which of them each request describes."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from dexter.agent.arguments import spec_of
from dexter.agent.tool import Tool, ToolError, ToolSource
from dexter.ai.messages import Message, ToolSpec
from dexter.runtime.tool_choice import JOB_CONTROL, ToolChoice
from dexter.system.errors import InputError
from dexter.tools import bash, bash_output, edit, find, grep, kill_shell, ls, read, write
from dexter.tools.seen import SeenFiles
from dexter.tools.shell import Shell

MAX_LISTED_TOOLS = 128
"""Groq and OpenAI refuse more."""
SUBAGENT = "subagent"
_SEARCH = ("tool_search", "use_tool")
_REPLACEABLE_BY_BASH = ("grep", "find", "ls", *JOB_CONTROL)


def core_tools(shell: Shell, history: Iterable[Message]) -> list[Tool]:
    seen, machine = SeenFiles(history), shell.machine
    files = [read.tool(seen, machine), write.tool(seen, machine), edit.tool(seen, machine)]
    search = [grep.tool(shell), find.tool(machine), ls.tool(machine)]
    return [*files, bash.tool(shell), *search, bash_output.tool(shell), kill_shell.tool(shell)]


class Toolbox:
    def __init__(
        self,
        offered: Iterable[Tool],
        choice: Sequence[str] | None,
        excluded: Sequence[str],
        required: Sequence[Tool],
        ceiling: Collection[str] | None = None,
        may_delegate: bool = True,
        optional: Collection[str] = (),
        sources: Mapping[str, ToolSource] = MappingProxyType({}),
    ) -> None:
        """A later tool replaces an earlier one of its name. `choice` is as for `--tools`, and
        `ceiling` is the `heritable` of the agent above. No request grows to keep an `optional` tool
        or source within reach. Each source gives tools whose names start with its key."""
        self._may_delegate, self._optional = may_delegate, optional
        tools = {tool.name: tool for tool in offered}
        self._choice = ToolChoice(choice, excluded, ceiling)
        self._choice.check(tools, sources)
        self._sources = {key: give for key, give in sources.items() if self._choice.allows_any(key)}
        self._own = {name: tool for name, tool in tools.items() if self._choice.allows(name)}
        self._own |= {tool.name: tool for tool in required}
        self._gathered: dict[str, dict[str, Tool]] = {}
        self._required = {tool.name for tool in required}
        self._paused: set[str] = set()
        """Names, and sources' prefixes, that are refused for now. Requests still describe them."""

    @property
    def enabled(self) -> list[Tool]:
        """A source's are among them once it has been asked."""
        lent = (tool for tools in self._gathered.values() for tool in tools.values())
        return [*self._own.values(), *lent]

    @property
    def heritable(self) -> tuple[str, ...]:
        """What a child may have: names, and `prefix*` for all that a source may give."""
        whole = [key for key in self._sources if self._choice.allows_all(key)]
        parts = (
            name for key, tools in self._gathered.items() if key not in whole for name in tools
        )
        names = (*self._own, *parts, *(f"{key}*" for key in whole))
        return tuple(name for name in names if not self.is_paused(name))

    def add(self, tool: Tool) -> None:
        if self._choice.allows(tool.name):
            self._own[tool.name] = tool

    def pause_all_but(self, names: Collection[str]) -> None:
        """The sources go with `use_tool`, through which their tools are called."""
        self._paused = self._own.keys() - {*names, *self._required}
        if _SEARCH[1] in self._paused:
            self._paused.update(self._sources)

    def is_paused(self, name: str) -> bool:
        keys = [name] if name in self._own else filter(name.startswith, self._sources)
        return not self._paused.isdisjoint(keys)

    async def open(self) -> None:
        """Ask only those sources among whose tools the user has picked."""
        await self._gather(key for key in self._sources if self._choice.picks_from(key))

    async def everything(self) -> list[Tool]:
        await self._gather(self._sources)
        return self.enabled

    async def find(self, name: str) -> Tool:
        if self.is_paused(name):
            raise ToolError(f"An extension has turned {name} off for now; do without it.")
        if name not in self._own:
            await self._gather(key for key in self._sources if name.startswith(key))
        if found := next((tool for tool in self.enabled if tool.name == name), None):
            return found
        more = ". tool_search finds more" * bool(self._sources)
        raise ToolError(f"There is no tool {name!r}. Tools: {', '.join(self._own)}{more}")

    async def _gather(self, keys: Iterable[str]) -> None:
        if not (asked := list(keys)):
            return
        lists = await asyncio.gather(*(self._sources[key]() for key in asked))
        for key, tools in zip(asked, lists, strict=True):
            self._gathered[key] = {
                tool.name: tool
                for tool in tools
                if tool.name not in self._own and self._choice.allows(tool.name)
            }

    def specs(self, lean: bool) -> tuple[ToolSpec, ...]:
        named = self._choice.names
        listed = [tool for tool in self._own.values() if tool.listed or named(tool.name)]
        for key in self._sources:
            lent = self._gathered.get(key, {}).values()
            listed += [tool for tool in lent if named(tool.name, beyond_catch_all=True)]
        if not self._may_delegate or (lean and not named(SUBAGENT)):
            listed = [tool for tool in listed if tool.name != SUBAGENT]
        hidden = self._own.keys() - {tool.name for tool in listed}
        needed = hidden.difference(_REPLACEABLE_BY_BASH, [SUBAGENT], self._optional)
        if not {tool.name for tool in listed}.issuperset(_SEARCH):  # nothing could find them
            listed += [tool for tool in self.enabled if tool.name in needed]
        elif lean and not needed and self._sources.keys() <= {*self._optional}:
            listed = [t for t in listed if t.name not in _SEARCH or named(t.name)]
        if len(listed) > MAX_LISTED_TOOLS:
            raise InputError(
                f"{len(listed)} tools would be listed and servers take {MAX_LISTED_TOOLS}; leave "
                "some to tool_search."
            )
        return tuple(_lean_spec(tool) if lean else spec_of(tool) for tool in listed)


def _lean_spec(tool: Tool) -> ToolSpec:
    """The first sentence, and a struct's parameters without their descriptions."""
    spec = spec_of(tool)
    first, stop, _ = spec.description.partition(". ")
    schema = spec.parameters if isinstance(tool.parameters, dict) else _bare(spec.parameters)
    return ToolSpec(spec.name, first + stop.strip(), schema)


def _bare(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return {
        key: _bare(value)
        for key, value in node.items()
        if not (key == "description" and isinstance(value, str))
    }
