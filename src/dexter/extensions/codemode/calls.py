"""A program's calls, in the order that it makes them: readers together, any other alone."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_monty import ExternalSettledResult

from dexter.agent.calls import call_words
from dexter.agent.dispatch import MAX_TOGETHER, Tools
from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.extensions.codemode.report import Entry, report
from dexter.extensions.codemode.values import as_json, by_name
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

MAX_CALLS = 1000
MAX_TRAFFIC_BYTES = 256 * 1024 * 1024
"""Arguments and results together. They wait in our memory, which Monty's limit does not cover."""
_SAID_CHARS = 200
_UPDATE_SECONDS = 0.1
_INDIRECT = "use_tool"

Pending = asyncio.Task[ExternalSettledResult]


class Overdone(Exception):
    """The program has passed a limit, and is not asked whether it would like to go on."""


class Calls:
    def __init__(self, context: ToolContext, tools: Tools) -> None:
        self._context, self._tools = context, tools
        self.entries: list[Entry] = []
        self.submitted: ToolOutput | None = None
        self.images, self.waited = 0, False
        self._slots = asyncio.Semaphore(MAX_TOGETHER)
        self._alone: list[asyncio.Event] = []
        """The end of the latest call that runs alone."""
        self._readers: list[asyncio.Event] = []
        """The ends of those made since."""
        self._traffic, self._dropping = 0, False
        self._update: asyncio.TimerHandle | None = None

    async def knows(self, name: str) -> bool:
        with suppress(ToolError):
            return bool(await self._find(name))
        return False

    async def start(
        self, name: str, args: Sequence[Any], kwargs: JsonObject, group: asyncio.TaskGroup
    ) -> Pending:
        """Raises `ToolError` if there is no such tool, and `ValueError` for bad arguments."""
        tool = await self._find(name)
        text = as_json(by_name(tool, args, kwargs))
        given = json.loads(text)
        if name == _INDIRECT and given.keys() == {"name", "arguments"}:
            # Which calls may run beside it depends on the tool that does the work.
            return await self.start(str(given["name"]), [given["arguments"]], {}, group)
        if len(self.entries) >= MAX_CALLS:
            raise Overdone(f"The program made more than {MAX_CALLS:,} calls; split the work.")
        self._count(len(text))
        asked = call_words(tool.name, given, f"{self._context.cwd}/")[1]
        self.entries.append(entry := Entry(tool.name, asked, tool.read_only, "not started"))
        end, earlier = asyncio.Event(), self._alone
        if tool.read_only:
            self._readers.append(end)
        else:
            earlier, self._alone, self._readers = earlier + self._readers, [end], []
        task = group.create_task(self._in_turn(tool, given, entry, earlier))
        task.add_done_callback(lambda _: end.set())
        return task

    def drop_waiting(self) -> None:
        """Those that have started may finish, since half a change is worse than a whole one."""
        self._dropping = True

    def close(self) -> None:
        """The last report, which is the result if the work was stopped."""
        if self._update:
            self._update.cancel()
        for entry in self.entries:
            entry.status = "interrupted" if entry.status == "running" else entry.status
        self._send_update()

    async def _find(self, name: str) -> Tool:
        """Many MCP tools have hyphens, which a Python name cannot."""
        try:
            return await self._tools.find(name)
        except ToolError:
            alike = [tool for tool in self._tools.enabled if tool.name.replace("-", "_") == name]
            if len(alike) != 1:
                raise
            return alike[0]

    async def _in_turn(
        self, tool: Tool, given: JsonObject, entry: Entry, earlier: Sequence[asyncio.Event]
    ) -> ExternalSettledResult:
        def heard(text: str, details: Any = None) -> None:
            entry.said = one_line(text.rstrip().rpartition("\n")[2], _SAID_CHARS)
            self._changed()

        for end in earlier:
            await end.wait()
        async with self._slots:
            if self._dropping:
                return {"return_value": None}
            entry.status = "running"
            self._changed()
            output = await self._context._call(tool.name, given, heard)
        entry.status = "failed" if output.is_error else "done"
        heard(output.text if output.is_error else "")
        data = output.details.get("structuredContent") if isinstance(output.details, dict) else None
        self._count(len(output.text if data is None else json.dumps(data)))
        if output._capped:
            self.drop_waiting()
            raise Overdone(f"A cap stopped {tool.name}, and so the program.\n{output.text}")
        self.images += len(output.images)
        self.waited |= output._waited
        if output.is_error:
            return {"exc_type": "RuntimeError", "message": output.text}
        self.submitted = output if output._final else self.submitted
        return {"return_value": output.text if data is None else data}

    def _count(self, size: int) -> None:
        self._traffic += size
        if self._traffic > MAX_TRAFFIC_BYTES:
            raise Overdone(f"The calls moved over {MAX_TRAFFIC_BYTES >> 20} MB; split the work.")

    def _changed(self) -> None:
        loop = asyncio.get_running_loop()
        self._update = self._update or loop.call_later(_UPDATE_SECONDS, self._send_update)

    def _send_update(self) -> None:
        self._update = None
        self._context.update(report(self.entries))
