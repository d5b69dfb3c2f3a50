"""A session's side on another machine: its folder, its judge, and the tools that work there.

Only the file and shell tools do. Every other tool runs here, and is judged on this machine's files.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.guard.effects import Deletes, Effect, Reads, Script, Writes
from dexter.guard.permissions import Permissions
from dexter.guard.places import Places, real
from dexter.runtime.extensions import BUILT_IN, Extensions
from dexter.runtime.guards import permissions_for
from dexter.runtime.options import Options
from dexter.runtime.remote import Remote
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError
from dexter.system.machine import Machine
from dexter.system.remote.machine import RemoteMachine
from dexter.system.text import listed

_READING_CUT_OUTPUT = ("read", "grep")
"""That is kept on this machine."""


def linked(remote: str, connection: str | None = None) -> closing[RemoteMachine]:
    """It connects at its first use."""
    return closing(RemoteMachine(Remote.parse(remote).host, connection))


class RemoteSide:
    def __init__(self, remote: Remote, permissions: Permissions, extensions: Extensions) -> None:
        self.remote, self.permissions = remote, permissions
        self.machine, self.cwd = permissions.places.machine, permissions.places.cwd
        self._extensions = extensions
        self._there: list[Tool] = []

    @classmethod
    async def open(
        cls,
        options: Options,
        settings: Settings,
        extensions: Extensions,
        machine: Machine,
        variables: Callable[[], Mapping[str, str]],
    ) -> "RemoteSide":
        remote = Remote.parse(options.remote or "")

        def judge() -> Permissions:
            cwd = Path(machine.ask(os.path.expanduser, remote.path))
            if not (cwd.is_absolute() and machine.isdir(cwd)):
                with suppress(OSError):
                    remote.stand_in().rmdir()
                raise InputError(f"{cwd} is not a directory on {remote.host}; name one that is.")
            places = Places(real(cwd, machine), machine)
            return permissions_for(options, settings, places, variables, None)

        return cls(remote, await machine.consult(judge), extensions)

    def tools(self, core: Sequence[Tool], added: Iterable[Tool]) -> list[Tool]:
        """The core ones for the far folder, and those of extensions that can do without it."""
        self._there = list(map(self._moved, core))
        taken = {tool.name for tool in core}
        kept: list[Tool] = []
        off: list[Tool] = []
        for tool in added:
            usable = self._is_ours(tool) or (tool.effects and tool.name not in taken)
            (kept if usable else off).append(tool)
        if off and not self._extensions.lineage.books:
            self._extensions.bus.warn(
                "With --remote these tools of extensions are off, since they may take this "
                f"machine's files for {self.remote.host}'s: {listed([tool.name for tool in off])}."
            )
        return [*self._there, *kept]

    async def effects(
        self, tool: Tool, arguments: Any, declared: Callable[[], Iterable[Effect] | None]
    ) -> tuple[Iterable[Effect] | None, bool]:
        """And whether they happen there. Raises `ToolError` for a tool that may mix the two up."""
        if any(tool is one for one in self._there):
            effects = await self.machine.consult(lambda: list(declared() or ()))
            if tool.name not in _READING_CUT_OUTPUT:
                return effects, True
            return effects, self.machine.holder(self.cwd / arguments.path) is self.machine
        if self._is_ours(tool):
            return declared(), False
        effects = list(declared() or ())
        if not tool.effects or any(
            isinstance(e, Reads | Writes | Deletes | Script) for e in effects
        ):
            raise ToolError(
                f"Not run: {tool.name} would work on the user's machine, and the project is on "
                f"{self.remote.host}. Use the file tools or bash."
            )
        return effects, False

    def _is_ours(self, tool: Tool) -> bool:
        """Only built-in extensions have sources."""
        owner = self._extensions.owners.get(("tools", tool.name))
        return owner is None or owner in BUILT_IN

    def _moved(self, tool: Tool) -> Tool:
        """It works in the far folder, and tells the model if the link has dropped meanwhile."""

        async def run(arguments: Any, context: ToolContext) -> ToolOutput | str:
            context = replace(context, cwd=self.cwd)
            if context.for_program:  # it would take the note for data
                return await tool.run(arguments, context)
            try:
                output = await tool.run(arguments, context)
            except ToolError as error:
                raise ToolError(self._with_news(str(error))) from None
            output = ToolOutput(output) if isinstance(output, str) else output
            return replace(output, text=self._with_news(output.text))

        effects = tool.effects
        return replace(
            tool, run=run, effects=effects and (lambda given, _: effects(given, self.cwd))
        )

    def _with_news(self, text: str) -> str:
        news = self.machine.news()
        return text if news in text else f"[{news}]\n{text}"
