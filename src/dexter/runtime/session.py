"""An open session, as the SDK, extensions and front ends use it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from dexter.agent import events, hooks
from dexter.agent.brake import Aborted
from dexter.agent.result import Result, ended_by
from dexter.agent.session.entries import CustomMessage
from dexter.ai.messages import Message, UserMessage
from dexter.ai.model import Model, ThinkingLevel
from dexter.guard.settings import MODES, Mode
from dexter.guard.spend import Spend
from dexter.runtime import prompting
from dexter.runtime.attachments import Attachment
from dexter.runtime.commands import Command, split_command
from dexter.runtime.parts import Parts
from dexter.system import processes
from dexter.system.errors import DexterError, InputError

T = TypeVar("T")


class Session:
    """One conversation. Get one from `open_session`."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._conversation = parts.conversation
        self._busy = self._closed = False
        self._released = asyncio.Event()
        """Set when the latest prompt or compaction has ended."""
        self._latest: Result | None = None
        """How the latest prompt ended, for the command that made it."""

    @property
    def id(self) -> str:
        return self._conversation.log.header.id

    @property
    def cwd(self) -> Path:
        """On this machine. With `remote`, an empty folder that stands for the far one."""
        return self._parts.setup.places.cwd

    @property
    def transcript(self) -> Path | None:
        """The session file, once there is one."""
        log = self._conversation.log
        return log.path if log.saved else None

    @property
    def model(self) -> str:
        """`provider/id`."""
        return str(self._conversation.model)

    @property
    def thinking(self) -> ThinkingLevel:
        return self._conversation.thinking

    @property
    def permissions(self) -> Mode:
        return self._parts.admission.permissions.mode

    @property
    def usage(self) -> Spend:
        """All that counts against the caps: what was spent since the session was opened, or in the
        terminal UI since Dexter started."""
        return self._conversation.gate.ledger.spend

    @property
    def messages(self) -> list[Message]:
        """The conversation as the model now sees it."""
        return list(self._conversation.log.view.messages)

    def subscribe(self, listener: events.Listener) -> Callable[[], None]:
        """Hear every event from now on. Returns the function that unsubscribes."""
        return self._parts.bus.subscribe(listener)

    async def prompt(self, text: str, files: Sequence[Attachment] = ()) -> Result:
        """Work on a prompt, or run a `/command`, to its end. Raises `InputError` for bad input;
        any other ending is in the result's status."""
        if isinstance(files, str | Path):
            raise InputError("`files` takes a list; put the path in one.")
        name, rest = split_command(text)
        if command := self._parts.commands.get(name):
            return await self._work(partial(self._command, command, rest), None)
        return await self._work(None, partial(prompting.user_message, self._parts, text, files))

    async def _answer(self, message: UserMessage | CustomMessage) -> Result:
        """As `prompt`, for a message that an extension has made."""

        async def given() -> UserMessage | CustomMessage:
            return message

        return await self._work(None, given)

    async def _work(
        self, command: Callable[[], Awaitable[Result]] | None, compose: prompting.Compose | None
    ) -> Result:
        parts, reported = self._parts, False
        with nullcontext() if command else self._alone():
            try:
                # The last snapshot lies outside the brake, since an aborted run needs it too.
                async with AsyncExitStack() as afterwards, parts.brake.applied():
                    if command:
                        result = await command()
                    elif compose and (opening := await prompting.opening_messages(parts, compose)):
                        await afterwards.enter_async_context(parts.checkpoints.during_run())
                        result = await parts.agent.run(opening, parts.needs_output)
                        reported = True
                    else:
                        result = Result(status="done")
            except InputError:
                raise
            except DexterError as error:
                result, reported = ended_by(error), False
        self._latest = result
        if not reported:
            aborted = result.status == "aborted"
            parts.bus.emit(events.AgentSettled(aborted, result.status, result.error, result.output))
        return replace(result, usage=self.usage, transcript=self.transcript, model=self.model)

    def abort(self) -> None:
        """End the prompt, command or compaction that is under way."""
        self._parts.brake.abort()

    async def set_model(self, name: str, thinking: ThinkingLevel | None = None) -> None:
        """Use `[provider/]id[:thinking]` from the next request on."""
        model, level = await self._parts.models.named(name)
        await self._use(model, thinking or level or self._conversation.wanted_thinking)
        if fallback := self._conversation.fallback:
            self._conversation.fallback = fallback.afresh()
        await self._parts.hooks.run(hooks.ModelChosen())

    def set_permissions(self, mode: Mode) -> None:
        """Use this mode from the next tool call on."""
        if mode not in MODES:
            raise InputError(f"There is no mode {mode!r}; choose from {', '.join(MODES)}.")
        self._parts.admission.permissions.mode = mode

    async def compact(self, focus: str = "") -> bool:
        """Summarise the older messages now, and say whether the context shrank."""
        with self._alone(), suppress(Aborted):
            async with self._parts.brake.applied():
                self._parts.brake.check()
                await self._conversation.resolve_lanes()
                return bool(self.messages) and await self._parts.compactor.compact("manual", focus)
        return False

    async def _use(self, model: Model, thinking: ThinkingLevel) -> None:
        parts, routing = self._parts, None
        if model.routed:
            from dexter.runtime.routers import routing_for

            routing = await routing_for(
                model, self._conversation, parts.models, parts.setup.project
            )
            model = routing.model
        else:
            await parts.credentials.headers(model)  # fails now if there is no key
        prompting.require_room_for_preamble(parts, model)
        self._conversation.use(model, thinking, routing)

    async def _command(self, command: Command, rest: str) -> Result:
        self._latest = None
        result = await command.run(rest)
        inner = self._latest
        if inner and inner.status == "limit":
            return inner  # a cap that was reached stands, whatever the command says
        if result.answer and not (inner and inner.answer == result.answer):
            shown = CustomMessage("dexter.command", result.answer, display=True)
            self._parts.bus.emit(events.MessageStart(shown))
            self._parts.bus.emit(events.MessageEnd(shown))
        return result

    def _one(self, kind: Callable[["Session"], T]) -> T:
        """This session's own of that class, made at its first use."""
        kept = self._parts.setup.kept
        if kind not in kept:
            kept[kind] = kind(self)
        made: T = kept[kind]
        return made

    async def _exec(
        self, argv: Sequence[str], cwd: Path | None, timeout: float
    ) -> processes.Finished:
        if (shell := self._parts.shell).machine.host:
            raise DexterError("With --remote, an extension cannot run a program in the project.")
        command = shell.confine(processes.program(argv))
        return await processes.run(command, cwd or self.cwd, shell.environment(), timeout)

    async def _close(self) -> None:
        """A prompt that the caller left running must not go on spending."""
        self._closed = True
        if self._busy:
            self.abort()
            await self._idle()

    async def _idle(self) -> None:
        while self._busy:
            await self._released.wait()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if self._closed:
            raise DexterError("The session is closed; use it inside its `async with` block.")
        if self._busy:
            raise DexterError("The session is busy; await the earlier call first.")
        self._busy = True
        self._released.clear()
        try:
            yield
        finally:
            self._busy = False
            self._released.set()
