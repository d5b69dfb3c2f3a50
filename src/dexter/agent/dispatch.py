"""The gate for tool calls, whatever their source: hooks, checks, permissions, masking and caps."""

import asyncio
import itertools
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent import arguments, events, hooks, outputs, truncation
from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput, Update
from dexter.ai.messages import Text, ToolCall, ToolResultMessage
from dexter.ai.prompt import INTERRUPTED
from dexter.guard.masking import MARKER
from dexter.guard.secrets import Secrets
from dexter.system import jsontext
from dexter.system.errors import LimitReached
from dexter.system.jsontext import JsonObject
from dexter.system.text import well_formed

_SHOWN_ARGUMENT_CHARS = 400
_MAX_NESTING = 8
MAX_TOGETHER = 16
_NOT_RUN = "The call was not run, because the work was stopped before it."
_HOLDS_MARKER = (
    "Not run: the call holds {}, which only stands for a hidden value in what you are shown. The "
    "real value is intact. Leave it where it is: use `edit` on the text before or after it."
)
_USE_BY_NAME = ' To use a secret, name it in the `secrets` of bash and write "$NAME".'


class Screen(Protocol):
    def report(self, text: str, show: Callable[[str], None]) -> None: ...

    async def result(self, text: str) -> str: ...


Admit = Callable[[Tool, Any, bool, str], AbstractAsyncContextManager[Screen]]
"""Takes the arguments, whether only reading is allowed, and the call's id. Raises `ToolError`, or
gives the screen that the call's output must pass."""


class Tools(Protocol):
    @property
    def enabled(self) -> Sequence[Tool]: ...

    async def find(self, name: str) -> Tool:
        """Raises `ToolError` if there is none."""


class _Origin(Struct, frozen=True):
    """What a call takes from the one that made it."""

    reply: object
    depth: int = 0
    read_only: bool = False
    for_program: bool = False


class Dispatch:
    def __init__(
        self,
        tools: Tools,
        cwd: Path,
        interceptors: hooks.Hooks,
        admit: Admit,
        secrets: Secrets,
        emit: events.Listener,
    ) -> None:
        self._tools = tools
        self._cwd, self._hooks, self._emit = cwd, interceptors, emit
        self._admit, self._secrets = admit, secrets

    async def run_batch(
        self,
        calls: Sequence[ToolCall],
        window_tokens: int,
        record: Callable[[ToolResultMessage], None],
    ) -> list[ToolOutput]:
        """Run a reply's calls and record a result for each, in order, also when cancelled.

        Neighbouring calls that only read run together. Every other call runs alone.
        """
        room = truncation.result_room(window_tokens, len(calls))
        results: dict[int, ToolOutput] = {}
        recorded, origin = 0, _Origin(reply=object())

        def record_up_to(end: int) -> None:
            nonlocal recorded
            while recorded < end:
                call = calls[recorded]
                output = results.get(recorded) or ToolOutput(_NOT_RUN, is_error=True)
                recorded += 1
                content = outputs.content(output)
                record(
                    ToolResultMessage(call.id, call.name, content, output.is_error, output.details)
                )

        try:
            for group in self._groups(calls):
                runs = [self._announced(calls[n], room, results, n, origin) for n in group]
                await (runs[0] if len(runs) == 1 else _together(runs))
                record_up_to(group[-1] + 1)
        finally:
            record_up_to(len(calls))
        return [results[n] for n in range(len(calls))]

    def _groups(self, calls: Sequence[ToolCall]) -> Iterable[list[int]]:
        readers = {tool.name for tool in self._tools.enabled if tool.read_only}

        def key(n: int) -> int:
            return -1 - n // MAX_TOGETHER if calls[n].name in readers else n

        return (list(group) for _, group in itertools.groupby(range(len(calls)), key))

    async def _announced(
        self, call: ToolCall, room: int, results: dict[int, ToolOutput], slot: int, origin: _Origin
    ) -> None:
        so_far, data = "", None

        def update(text: str, details: Any = None) -> None:
            nonlocal so_far, data
            masker = self._secrets.masker()
            so_far = masker.mask(well_formed(text))
            data = masker.mask_data(outputs.as_json(details))
            partial = events.ToolContent((Text(so_far),), data)
            self._emit(events.ToolExecutionUpdate(call.id, call.name, call.arguments, partial))

        self._emit(events.ToolExecutionStart(call.id, call.name, call.arguments))
        started = time.monotonic()
        try:
            results[slot] = await self._call(call, room, update, origin)
        finally:
            if slot not in results:
                budget = min(room, truncation.MAX_RESULT_BYTES)
                text = truncation.capped(f"{so_far}\n{INTERRUPTED}".lstrip(), budget)
                results[slot] = ToolOutput(text, details=data, is_error=True)
            output, elapsed = results[slot], round((time.monotonic() - started) * 1000)
            result = events.ToolContent(outputs.content(output), output.details)
            self._emit(
                events.ToolExecutionEnd(call.id, call.name, result, output.is_error, elapsed)
            )

    async def _call(self, call: ToolCall, room: int, update: Update, origin: _Origin) -> ToolOutput:
        async def nested(name: str, given: JsonObject, program: Update | None) -> ToolOutput:
            if origin.depth >= _MAX_NESTING:
                raise ToolError(f"Tools call tools more than {_MAX_NESTING} deep.")
            for_program = origin.for_program or bool(program)
            below = _Origin(origin.reply, origin.depth + 1, read_only, for_program)
            return await self._call(ToolCall(call.id, name, given), room, program or update, below)

        given, ignored, budget = call.arguments, [], min(room, truncation.MAX_RESULT_BYTES)
        if origin.for_program:
            budget = room = truncation.MAX_PROGRAM_BYTES
        try:
            tool = await self._tool_for(call)
            given = arguments.normalised(tool, given)
            asked = await self._hooks.run(hooks.ToolCall(call.id, call.name, given))
            if asked.blocked is not None:
                raise ToolError(f"The call was blocked: {asked.blocked}")
            given, read_only = asked.arguments, asked.read_only or origin.read_only
            parsed = arguments.parsed(tool, given)
            await self._require_no_marker(tool, given, parsed)
            if (unknown := arguments.unknown(tool, given)) and origin.for_program:
                # A note about them would become part of the program's data.
                raise ToolError(f"Not run: {tool.name} has no argument {', '.join(unknown)}.")
            await self._secrets.load()
            async with self._admit(tool, parsed, read_only, call.id) as screen:

                def report(text: str, details: Any = None) -> None:
                    screen.report(text, lambda screened: update(screened, details))

                context = ToolContext(
                    cwd=self._cwd,
                    call_id=call.id,
                    max_bytes=budget,
                    update=report,
                    for_program=origin.for_program,
                    _call=nested,
                    _read_only=read_only,
                    _room_bytes=room,
                    _reply=origin.reply,
                )
                output = outputs.checked(await tool.run(parsed, context))
                output, ignored = replace(output, text=await screen.result(output.text)), unknown
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if _stops_the_run(error):
                raise
            output = outputs.of_failure(call.name, error)
            output = replace(output, text=outputs.from_folder(output.text, self._cwd))
        output = await self._reviewed(call, given, output, origin.for_program)
        if origin.for_program:
            return outputs.for_program(output)
        return outputs.for_model(output, call.name, ignored, room)

    async def _reviewed(
        self, call: ToolCall, given: JsonObject, output: ToolOutput, for_program: bool
    ) -> ToolOutput:
        """Masked, and as the hooks leave it."""
        masker = self._secrets.masker()
        text, details = masker.mask(output.text), masker.mask_data(output.details)
        seen = await self._hooks.run(
            hooks.ToolResult(call.id, call.name, given, text, output.images, output.is_error)
        )
        if seen.text != text:  # a program must not find in the details what a hook took out
            text, details = masker.mask(seen.text), None if for_program else details
        images = output.images if for_program else seen.images
        return replace(output, text=text, images=images, details=details, is_error=seen.is_error)

    async def _require_no_marker(self, tool: Tool, given: JsonObject, parsed: object) -> None:
        """Written back, a marker would take the place of the value in the user's file."""
        if tool.read_only or not (found := MARKER.search(jsontext.dumps(given))):
            return
        effects = tool.effects  # it may wait for another machine
        if not effects or await asyncio.to_thread(lambda: any(effects(parsed, self._cwd))):
            raise ToolError(
                _HOLDS_MARKER.format(found[0]) + _USE_BY_NAME * bool(self._secrets.names)
            )

    async def _tool_for(self, call: ToolCall) -> Tool:
        if (text := call.invalid_arguments) is not None:
            half = _SHOWN_ARGUMENT_CHARS // 2
            shown = text if len(text) <= 2 * half else f"{text[:half]} … {text[-half:]}"
            raise ToolError(
                "Not run: the arguments are not one whole JSON object. If they were cut off, "
                f"send smaller pieces. Received: {shown}"
            )
        return await self._tools.find(call.name)


async def _together(runs: Sequence[Coroutine[None, None, None]]) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for run in runs:
                group.create_task(run)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def _stops_the_run(error: BaseException) -> bool:
    """A tool that awaits a task cancelled by its own code has only failed."""
    if isinstance(error, asyncio.CancelledError):
        return bool((task := asyncio.current_task()) and task.cancelling())
    return isinstance(error, LimitReached)
