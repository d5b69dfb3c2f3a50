"""Which tools a session has, and which of them each request describes."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from dexter.agent.arguments import spec_of
from dexter.agent.tool import Tool
from dexter.ai.messages import Message, ToolSpec
from dexter.system.errors import InputError
from dexter.tools import bash, bash_output, edit, find, grep, kill_shell, ls, read, write
from dexter.tools.shell import Shell
from dexter.tools.workspace import SeenFiles

MAX_LISTED_TOOLS = 128
"""Groq and OpenAI refuse more."""
SUBAGENT = "subagent"
_SEARCH = ("tool_search", "use_tool")
_JOB_CONTROL = ("bash_output", "kill_shell")
_REPLACEABLE_BY_BASH = ("grep", "find", "ls", *_JOB_CONTROL)


def core_tools(shell: Shell, history: Iterable[Message]) -> list[Tool]:
    seen = SeenFiles(history)
    files = [read.tool(seen), write.tool(seen), edit.tool(seen)]
    search = [grep.tool(shell), find.TOOL, ls.TOOL]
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
    ) -> None:
        """A later tool replaces an earlier one of its name. `choice` is as for `--tools`, and
        `ceiling` holds the tools of the agent above. No request grows to keep an `optional` tool
        within reach."""
        self._may_delegate, self._optional = may_delegate, optional
        tools = self._offered = {tool.name: tool for tool in offered}
        signed = [entry for entry in choice or () if entry.startswith(("+", "-"))]
        if signed and len(signed) != len(choice or ()):
            raise InputError("--tools takes plain names, or else only +name and -name; pick one.")
        if choice is None or signed:
            self._named = self._matching(entry[1:] for entry in signed if entry[0] == "+")
            enabled = tools.keys() - self._matching(e[1:] for e in signed if e[0] == "-")
        else:
            self._named = self._matching(choice)
            enabled = self._named | set(_JOB_CONTROL if "bash" in self._named else ())
        enabled -= self._matching(excluded)
        enabled &= set(tools if ceiling is None else ceiling)
        kept = {name: tool for name, tool in tools.items() if name in enabled}
        self.enabled = list((kept | {tool.name: tool for tool in required}).values())

    def specs(self, lean: bool) -> tuple[ToolSpec, ...]:
        listed = [tool for tool in self.enabled if tool.listed or tool.name in self._named]
        if not self._may_delegate or (lean and SUBAGENT not in self._named):
            listed = [tool for tool in listed if tool.name != SUBAGENT]
        hidden = {tool.name for tool in self.enabled} - {tool.name for tool in listed}
        needed = hidden.difference(_REPLACEABLE_BY_BASH, [SUBAGENT], self._optional)
        if not {tool.name for tool in listed}.issuperset(_SEARCH):  # nothing could find them
            listed += [tool for tool in self.enabled if tool.name in needed]
        elif lean and not needed:
            listed = [t for t in listed if t.name not in _SEARCH or t.name in self._named]
        if len(listed) > MAX_LISTED_TOOLS:
            raise InputError(
                f"{len(listed)} tools would be listed and servers take {MAX_LISTED_TOOLS}; leave "
                "some to tool_search."
            )
        return tuple(_lean_spec(tool) if lean else spec_of(tool) for tool in listed)

    def _matching(self, patterns: Iterable[str]) -> set[str]:
        names: set[str] = set()
        for pattern in patterns:
            found = {name for name in self._offered if fnmatchcase(name.lower(), pattern.lower())}
            if not found and "*" not in pattern:
                known = ", ".join(self._offered)
                raise InputError(f"There is no tool {pattern!r}; choose from {known}.")
            names |= found
        return names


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
