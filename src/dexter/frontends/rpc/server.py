"""The life of the process: commands start in the order of their lines, until stdin ends."""

import asyncio
from contextlib import suppress

from msgspec import UNSET, Raw

from dexter.agent import events
from dexter.frontends.rpc.commands import Commands
from dexter.frontends.rpc.dialogs import Dialogs
from dexter.frontends.rpc.records import Output, Request, present
from dexter.frontends.rpc.runs import Runs
from dexter.frontends.stdio import Stdout, take_stdin
from dexter.runtime.session_series import SessionSeries
from dexter.system.errors import InputError
from dexter.system.failures import explained
from dexter.system.text import listed

PATIENCE_AT_END_SECONDS = 20


class Server:
    def __init__(self, series: SessionSeries, stdout: Stdout) -> None:
        self._series = series
        self._output = Output(stdout, self.quit)  # nobody reads the work, so stop paying for it
        self._dialogs = Dialogs(self._output, self._on_question)
        self._runs = Runs(series, self._output, self._dialogs)
        self._commands = Commands(series, self._runs, self._dialogs)
        self._waiting: asyncio.Queue[Request | None] = asyncio.Queue()
        self._in_turn: Request | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._serving: asyncio.Task[None] | None = None
        self._told: tuple[str, str, str] | None = None
        """The session's id, name and thinking level, as the client knows them."""

    async def run(self) -> None:
        """Raises `InputError` if the flags name nothing that can open."""
        self._serving = asyncio.create_task(self._serve())
        self._series.attach(self._on_event, self._dialogs)
        take_stdin(self._on_line, self._on_end)
        try:
            with suppress(asyncio.CancelledError):
                await self._serving
        finally:
            self._dialogs.dismiss(for_good=True)
            await self._runs.stop()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._series.close()
        if self._output.failure:
            raise self._output.failure

    def quit(self) -> None:
        """Without starting the commands that wait."""
        self._series.abort()
        if self._serving and not self._serving.cancelling():
            self._serving.cancel()

    @property
    def _is_open(self) -> bool:
        return self._series.controls is not None and not self._commands.leaving

    def _on_line(self, line: bytes | None) -> None:
        request = Request(line, self._output)
        if request.type == "extension_ui_response":
            try:
                self._dialogs.hear(request)
            except InputError as error:
                request.refuse(explained(error))
            return
        if request.type == "abort":  # also now, since an earlier command may be stuck
            (self._series.abort if self._is_open else self._dialogs.dismiss)()
        self._waiting.put_nowait(request)

    def _on_end(self) -> None:
        self._dialogs.dismiss(for_good=True)
        self._waiting.put_nowait(None)
        self._abort_later()

    def _abort_later(self) -> None:
        """No `abort` can come any more, so a handler that is stuck would keep us for ever."""
        loop = asyncio.get_running_loop()
        for act in (self._series.abort, self._abort_later):
            loop.call_later(PATIENCE_AT_END_SECONDS, act)

    def _on_question(self) -> None:
        """The client may want a response to another command before it answers."""
        if self._in_turn and self._is_open:
            self._in_turn.out_of_the_way.set()

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.TurnStart | events.AgentSettled):
            self._tell_changes()
        self._runs.on_event(event)

    async def _serve(self) -> None:
        await self._commands.open()
        self._tell_changes()
        while request := await self._waiting.get():
            await self._output.caught_up()
            self._in_turn = request
            self._tasks.add(task := asyncio.create_task(self._carry_out(request)))
            task.add_done_callback(self._tasks.remove)
            await request.out_of_the_way.wait()

    async def _carry_out(self, request: Request) -> None:
        try:
            if request.fault:
                raise InputError(request.fault)
            data = await self._commands.carry_out(request)
            self._tell_changes()
            if request.unread:
                self._dialogs.notify(f"`{request.type}` has no field {listed(request.unread)}.")
            if not request.answered:
                controls, ready = self._series.controls, data is UNSET or isinstance(data, Raw)
                request.answer(controls.masked(data) if controls and not ready else data)
        except Exception as error:
            if request.answered:
                self._dialogs.notify(explained(error), "error")
            else:
                request.refuse(explained(error))
        finally:
            if not request.answered:
                request.refuse("Dexter has ended before this command did.")
            self._runs.rest()

    def _tell_changes(self) -> None:
        """Whether a command or an extension made them."""
        if not (controls := self._series.controls):
            return
        before, session = self._told, controls.session
        self._told = id, name, level = session.id, controls.name, session.thinking
        if before and before[0] == id:
            if before[1] != name:
                changed = present(type="session_info_changed", name=name or None)
                self._output.write(controls.masked(changed))
            if before[2] != level:
                self._output.write({"type": "thinking_level_changed", "level": level})
