"""Prompts, compactions and shell commands: the work that outlasts its command's turn.

A client takes `agent_settled` to mean that it may send the next prompt. A session emits it before
its last snapshot, after each prompt that a `/command` makes, and for prompts that start no run. So
it is held back here, and written once when nothing more will happen.
"""

import asyncio
import codecs
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any

from dexter.agent import events
from dexter.agent.result import Result
from dexter.ai.messages import Image, UserMessage
from dexter.frontends.rpc.dialogs import Dialogs
from dexter.frontends.rpc.queues import Kind, Queues
from dexter.frontends.rpc.records import Output, Request, present
from dexter.runtime.commands import split_command
from dexter.runtime.controls import Controls, Ran
from dexter.runtime.session_series import SessionSeries
from dexter.system.errors import DexterError, InputError
from dexter.system.failures import explained
from dexter.system.jsontext import JsonObject
from dexter.system.text import printable

_ABORT_AGAIN_SECONDS = 0.02
"""Between two steps of a job there is nothing that an abort could stop."""
_Task = asyncio.Task[Any]


class Runs:
    def __init__(self, series: SessionSeries, output: Output, dialogs: Dialogs) -> None:
        self._series, self._output, self._dialogs = series, output, dialogs
        self.queues = Queues(output)
        self.compacting = self.retrying = False
        self._jobs: dict[_Task | None, Request] = {}
        """The tasks of prompts and compactions, each with its command."""
        self._shells: set[_Task] = set()
        self._ran: list[Ran] = []
        """Not recorded yet, since they could come between a tool call and its result."""
        self._run: _Task | None = None
        self._ending: events.AgentSettled | None = None
        self._compacted: events.CompactionEnd | None = None
        self._ended = asyncio.Event()
        self._finished = self._stopping = self._going_on = False

    @property
    def streaming(self) -> bool:
        return self._run is not None

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.Notice():
                return self._dialogs.notify(event.message, event.level)
            case events.AgentSettled():
                request = self._jobs.get(asyncio.current_task())
                if self._run and not (request and not request.answered):
                    self._ending = event
                    self._ended.set()
                return None
            case events.AgentStart():
                self._started(asyncio.current_task())
            case events.TurnEnd():
                self._finished = not event.message.calls
            case events.MessageStart():
                self.retrying = False
                if isinstance(event.message, UserMessage):
                    self.queues.recorded(event.message)
            case events.AutoRetryStart() | events.AutoRetryEnd():
                self.retrying = isinstance(event, events.AutoRetryStart)
            case events.CompactionStart():
                self.compacting = True
            case events.CompactionEnd():
                self.compacting, self._compacted = False, event
            case _:
                pass
        return self._output.write(event)

    async def steering(self) -> list[UserMessage]:
        """For the agent, before each request."""
        if self._going_on:  # this request has its messages already
            self._going_on = False
            return []
        await self._output.caught_up()
        return self.queues.due(self._finished)

    async def prompt(
        self, request: Request, text: str, images: Sequence[Image], if_busy: Kind | None
    ) -> None:
        controls = self._controls
        if self._is_command(text):
            if images:
                raise InputError("A command takes no images; send them with a prompt")
            request.out_of_the_way.set()
        elif self.compacting and not self._run:
            raise DexterError("A compaction is under way; send the prompt when it has ended")
        elif self._run or controls.busy:
            if not if_busy:
                raise DexterError("The agent is busy; set `streamingBehavior` to steer or followUp")
            if not (message := await self._compose(text, images)):
                return request.answer({"disposition": "handled"})
            if self._run or controls.busy:
                self.queues.add(if_busy, message)
                return request.answer({"disposition": "queued"})
            return await self._see_to(request, controls.session._answer(message))
        self._record_shells()
        return await self._see_to(request, controls.session.prompt(text, images))

    async def enqueue(self, kind: Kind, text: str, images: Sequence[Image]) -> JsonObject:
        if self._is_command(text):
            raise InputError("An extension's command cannot be queued; send it with `prompt`")
        if message := await self._compose(text, images):
            self.queues.add(kind, message)
        return {"disposition": "queued" if message else "handled"}

    async def compact(self, request: Request, focus: str) -> events.CompactionResult:
        await self.abort()
        self.compacting, self._compacted = True, None
        self._jobs[task := asyncio.current_task()] = request
        request.out_of_the_way.set()
        try:
            await self._controls.session.compact(focus)
        finally:
            self.compacting = False
            del self._jobs[task]
            self._record_shells()
        match self._compacted:
            case events.CompactionEnd(result=events.CompactionResult() as result):
                return result
            case events.CompactionEnd(error_message=why):
                raise DexterError(why or "The compaction was cancelled")
            case _:
                raise DexterError("There is nothing to compact yet")

    async def bash(self, request: Request, command: str, shared: bool) -> JsonObject:
        decoder, outcome = codecs.getincrementaldecoder("utf-8")("replace"), []

        def tap(data: bytes) -> None:
            if delta := printable(decoder.decode(data)):
                self._output.write(
                    present(type="bash_execution_update", id=request.id, delta=delta)
                )

        def record(ran: Ran) -> None:
            outcome.append(ran)
            self._ran.append(ran)
            self._record_shells()

        running = self._controls.run_in_shell(command, shared, tap=tap, record=record)
        self._shells.add(shell := asyncio.create_task(running))
        request.out_of_the_way.set()
        with suppress(asyncio.CancelledError):
            try:
                await shell
            finally:
                self._shells.remove(shell)
        ran = outcome[0] if outcome else Ran(command, "", True, False)
        return present(
            output=ran.output,
            exitCode=ran.exit_code,
            cancelled=ran.cancelled,
            truncated=ran.truncated,
            fullOutputPath=ran.full_output_path,
        )

    async def abort(self) -> None:
        """Returns once the session is idle. What is queued stays so."""
        self._stopping = True
        try:
            while self._run or self._jobs or (self._series.controls and self._controls.busy):
                self._series.abort()
                await asyncio.sleep(_ABORT_AGAIN_SECONDS)
        finally:
            self._stopping = False

    async def abort_bash(self) -> None:
        if shells := list(self._shells):
            for shell in shells:
                shell.cancel()
            await asyncio.wait(shells)

    async def stop(self) -> None:
        """Before the session is left."""
        await self.abort()
        await self.abort_bash()
        self._record_shells()

    def rest(self) -> None:
        """Without work, nothing should wake the process."""
        if self._series.controls and not (self._run or self._jobs or self._controls.busy):
            self._controls.rest()

    @property
    def _controls(self) -> Controls:
        assert self._series.controls, (
            "work starts only in an open session, and ends before it closes"
        )
        return self._series.controls

    async def _compose(self, text: str, images: Sequence[Image]) -> UserMessage | None:
        """Within reach of `abort`, since an extension's handler may never return."""
        async with self._series.state.brake.applied():
            return await self._controls.compose(text, images)

    def _is_command(self, text: str) -> bool:
        return split_command(text)[0] in self._series.extensions.all.commands

    async def _see_to(self, request: Request, prompt: Awaitable[Result]) -> None:
        self._jobs[task := asyncio.current_task()] = request
        try:
            result = await prompt
        finally:
            del self._jobs[task]
        if not request.answered:
            if result.status != "done":
                raise DexterError(result.error or f"It ended as {result.status}")
            request.answer({"disposition": "handled"})

    def _started(self, task: _Task | None) -> None:
        self._finished = False
        if (request := self._jobs.get(task)) and not request.answered:
            request.answer({"disposition": "started"})
        if not self._run:
            self._ended.clear()
            self._run = asyncio.create_task(self._settle(task if request else None))

    async def _settle(self, job: _Task | None) -> None:
        """Without a `job`, an extension has started the run."""
        await (asyncio.wait([job]) if job else self._ended.wait())
        try:
            while self._series.controls:  # a SessionStart handler may run a prompt before that
                await self._controls.idle()
                self._record_shells()
                went_well = self._ending and self._ending.status == "done" and not self._stopping
                if not (went_well and (late := self.queues.due(finished=True))):
                    break
                self._going_on = True
                await self._controls.go_on(late)
        except Exception as error:
            self._ending = events.AgentSettled(False, "failed", explained(error))
        self._run, self._going_on = None, False
        self._record_shells()
        if (ending := self._ending) and ending.error and not ending.aborted:
            self._dialogs.notify(ending.error, "error")  # pi's clients know no `status`
        self._output.write(ending)
        self.rest()

    def _record_shells(self) -> None:
        if self._ran and not self._controls.busy:
            ran, self._ran = self._ran, []
            try:
                for message in ran:
                    self._controls.log.add_message(message)
            except OSError as error:
                self._dialogs.notify(f"A command's output is not recorded: {explained(error)}")
