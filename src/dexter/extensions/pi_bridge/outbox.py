"""When the messages that extensions send, and the compactions that they ask for, take effect."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.result import Result
from dexter.agent.session.entries import AnyMessage, CustomMessage
from dexter.ai.messages import Text, UserMessage
from dexter.runtime.session import Session
from dexter.system.errors import DexterError

_POLL_SECONDS = 0.02
Said = UserMessage | CustomMessage


class Outbox:
    def __init__(self, session: Session, interactive: bool) -> None:
        self._session, self._parts = session, session._parts
        self.may_start = interactive
        """Whether a run may begin outside a command. Without a user it would cross the caller's."""
        self._stopped = False
        """By the user or a cap. Until the next run, no handler may undo that."""
        self._own_abort = False
        self._agent, self._commands = self._parts.agent, 0
        self._in_command = False
        """Whether the job under way is a command, which must not wait for those behind it."""
        self._quiet: list[AnyMessage] = []
        """For the next request of this run. They must not cause one."""
        self._follow_ups: list[AnyMessage] = []
        self._compactions: list[tuple[str, asyncio.Future[bool]]] = []
        self._jobs: deque[Callable[[], Awaitable[Result | None]]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._result: Result | None = None

    @property
    def idle(self) -> bool:
        return not (self._agent.running or self._jobs)

    @property
    def pending(self) -> bool:
        return bool(self._follow_ups or self._agent.inbox)

    @property
    def _free(self) -> bool:
        return bool(self._commands or (self.may_start and not self._stopped))

    def abort(self) -> None:
        """An extension's own, which may be to make way for its next message."""
        self._own_abort = self._agent.running
        self._session.abort()

    def post(self, message: Said, triggers: bool, follows: bool) -> None:
        message = masked(message, self._parts.secrets.mask)
        if self._agent.running and not triggers:
            self._quiet.append(message)
        elif self._agent.running:
            queue = self._follow_ups if follows else self._agent.inbox
            queue += [*_taken(self._quiet), message]
        elif not triggers:
            self._parts.conversation.add(message)
        elif self._free:
            self._start(partial(self._session._answer, message))
        else:
            self._agent.inbox.append(message)

    def prompt(self, text: str) -> None:
        """A `/name`, as if it were typed once the session is idle."""
        if not self._free:
            raise DexterError("Without a user, or after a stop, only a command can run another")
        self._start(partial(self._session.prompt, text))

    async def compact(self, focus: str) -> bool:
        """Now, or else at the end of the run."""
        done = asyncio.get_running_loop().create_future()
        self._compactions.append((focus, done))
        if not self._agent.running and self._free:
            self._start(partial(self._compact, self._session.compact))
        return bool(await done)

    async def command(self, handler: Awaitable[object]) -> Result | None:
        """A command lasts as long as the work that it has started."""
        self._commands, self._result = self._commands + 1, None
        is_job = self._worker is asyncio.current_task()
        self._in_command |= is_job
        try:
            await handler
            if self._worker and not is_job:
                await self._worker
            return self._result
        except asyncio.CancelledError:
            if not is_job:
                await self.stop()
            raise
        finally:
            self._commands -= 1
            self._in_command &= not is_job

    async def wait_for_idle(self) -> None:
        while self._session._busy or (self._worker and not self._in_command):
            await asyncio.sleep(_POLL_SECONDS)

    async def before_end(self) -> None:
        await self._compact(partial(self._parts.compactor.compact, "manual"))
        self._agent.inbox += _taken(self._follow_ups)

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.TurnEnd) and event.tool_results:
            self._agent.inbox += _taken(self._quiet)
        elif isinstance(event, events.AgentEnd):
            self._agent.inbox += _taken(self._follow_ups)
            for message in _taken(self._quiet):
                self._parts.conversation.add(message)
        elif isinstance(event, events.AgentStart):
            self._stopped = self._own_abort = False
        elif isinstance(event, events.AgentSettled):
            self._stopped |= event.status == "limit" or (event.aborted and not self._own_abort)

    async def stop(self) -> None:
        self._jobs.clear()
        if worker := self._worker:
            worker.cancel()
            await asyncio.wait([worker])
            self._worker = None

    async def _compact(self, compact: Callable[[str], Awaitable[bool]]) -> None:
        while self._compactions:
            focus, done = self._compactions.pop(0)
            shrank = False
            try:
                shrank = await compact(focus)
            finally:
                if not done.done():
                    done.set_result(shrank)

    def _start(self, job: Callable[[], Awaitable[Result | None]]) -> None:
        self._jobs.append(job)
        self._worker = self._worker or asyncio.create_task(self._work())

    async def _work(self) -> None:
        try:
            while self._jobs:
                while self._session._busy:
                    await asyncio.sleep(_POLL_SECONDS)
                result: Result | None
                try:
                    result = await self._jobs.popleft()()
                except DexterError as error:
                    result = Result(status="failed", error=str(error))
                self._result = result or self._result
                if result and result.error and not self._commands:
                    self._parts.bus.warn(f"An extension's run has ended: {result.error}")
        finally:
            self._worker = None


def masked(message: Said, mask: Callable[[str], str]) -> Said:
    if isinstance(message.content, str):
        return replace(message, content=mask(message.content))
    blocks = (Text(mask(b.text)) if isinstance(b, Text) else b for b in message.content)
    return replace(message, content=tuple(blocks))


def _taken(messages: list[AnyMessage]) -> list[AnyMessage]:
    taken, messages[:] = list(messages), []
    return taken
