"""An open session, as the SDK, extensions and front ends use it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent import events, hooks, size
from dexter.agent.brake import Aborted, Brake
from dexter.agent.compaction import Compactor
from dexter.agent.conversation import Conversation
from dexter.agent.loop import Agent
from dexter.agent.result import Result, ended_by
from dexter.agent.session.entries import AnyMessage, CustomMessage
from dexter.agent.session.view import OVERRIDE_SECTION, Preamble
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.messages import Image, Message, Text, UserMessage, blocks_of, text_of
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Prompt
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.guard.secrets import Secrets
from dexter.guard.settings import MODES, Mode
from dexter.guard.spend import Spend
from dexter.runtime.admission import Admission
from dexter.runtime.attachments import Attachment, attach
from dexter.runtime.briefing import Briefing
from dexter.runtime.bus import Bus
from dexter.runtime.checkpoints import Checkpoints
from dexter.runtime.commands import Command, Prompts, fetched, split_command
from dexter.runtime.setup import Setup
from dexter.runtime.toolbox import Toolbox
from dexter.system import processes
from dexter.system.errors import DexterError, InputError, LinkLost
from dexter.system.text import well_formed
from dexter.tools.shell import Shell

LEAN_WINDOW_TOKENS = 16_384
"""A window of at most this size gets the lean prompt and tool list."""
_ABORT_POLL_SECONDS = 0.01
_Compose = Callable[[], Awaitable[UserMessage | CustomMessage | None]]

T = TypeVar("T")


class Parts(Struct, frozen=True, kw_only=True):
    """What a session is made of."""

    conversation: Conversation
    agent: Agent
    brake: Brake
    compactor: Compactor
    providers: Providers
    models: Models
    credentials: Credentials
    transport: Transport
    briefing: Briefing
    toolbox: Toolbox
    shell: Shell
    admission: Admission
    checkpoints: Checkpoints
    secrets: Secrets
    bus: Bus
    hooks: hooks.Hooks
    commands: Mapping[str, Command]
    prompts: Sequence[Prompts]
    needs_output: bool
    setup: Setup


class Session:
    """One conversation. Get one from `open_session`."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._conversation = parts.conversation
        self._busy = self._closed = False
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

    @property
    def _wanted_thinking(self) -> ThinkingLevel:
        return self._conversation.wanted_thinking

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
        return await self._work(None, partial(self._compose, text, files))

    async def _answer(self, message: UserMessage | CustomMessage) -> Result:
        """As `prompt`, for a message that an extension has made."""

        async def given() -> UserMessage | CustomMessage:
            return message

        return await self._work(None, given)

    async def _work(
        self, command: Callable[[], Awaitable[Result]] | None, compose: _Compose | None
    ) -> Result:
        reported = False
        with nullcontext() if command else self._alone():
            try:
                # The last snapshot lies outside the brake, since an aborted run needs it too.
                async with AsyncExitStack() as afterwards, self._parts.brake.applied():
                    if command:
                        result = await command()
                    elif compose and (opening := await self._opening(compose)):
                        await afterwards.enter_async_context(self._parts.checkpoints.during_run())
                        result = await self._parts.agent.run(opening, self._parts.needs_output)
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
            self._parts.bus.emit(
                events.AgentSettled(aborted, result.status, result.error, result.output)
            )
        return replace(result, usage=self.usage, transcript=self.transcript, model=self.model)

    def abort(self) -> None:
        """End the prompt, command or compaction that is under way."""
        self._parts.brake.abort()

    async def set_model(self, name: str, thinking: ThinkingLevel | None = None) -> None:
        """Use `[provider/]id[:thinking]` from the next request on."""
        model, level = await self._parts.models.named(name)
        await self._use(model, thinking or level or self._wanted_thinking)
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
        needed, fallback = _tokens(self._preamble(model)), self._conversation.fallback
        for one in (model, *(fallback.models if fallback else ())):
            if needed > parts.compactor.threshold_for(one.context_window):
                raise InputError(
                    f"The system prompt and tools take about {needed} tokens, which leaves no room "
                    f"in the {one.context_window} of {one}; shorten AGENTS.md or use a larger "
                    "window."
                )
        self._conversation.use(model, thinking, routing)

    async def _opening(self, compose: _Compose) -> list[AnyMessage]:
        """The messages that start a run. There are none if an extension has handled the text."""
        parts, conversation = self._parts, self._conversation
        await conversation.resolve_lanes()
        with suppress(LinkLost):  # the tools will say so
            await parts.briefing.fetch()
        if not (message := await compose()):
            return []
        preamble = self._preamble(conversation.model)
        text = text_of(blocks_of(UserMessage(message.content)))
        start = await parts.hooks.run(hooks.BeforeAgentStart(text, preamble.text))
        if start.system_prompt != preamble.text:
            override = {OVERRIDE_SECTION: well_formed(start.system_prompt)}
            preamble = replace(preamble, sections={**preamble.sections, **override})
        view = conversation.log.view
        opening: list[AnyMessage] = []
        if preamble != view.preamble:
            opening.append(view.preamble.patch_to(preamble))
        opening += [*parts.briefing.news(view, preamble), message]
        if start.message:
            opening.append(CustomMessage("extension", well_formed(start.message), display=False))
        return opening

    async def _compose(self, text: str, files: Sequence[Attachment]) -> UserMessage | None:
        """None if an extension has handled the text."""
        parts, model = self._parts, self._conversation.model
        said = await parts.hooks.run(hooks.Input(well_formed(text)))
        if said.handled:
            return None
        named = (file for file in files if not isinstance(file, Image))
        if paths := [parts.setup.local_folder / os.path.expanduser(file) for file in named]:
            await parts.admission.admit_attachments(paths)
            await parts.secrets.load()
        attached, images = attach(paths, (f for f in files if isinstance(f, Image)))
        own = await fetched(said.text, parts.prompts) or self._expanded(said.text)
        given = well_formed(attached + own)
        if (text := parts.secrets.mask(given)) != given:
            parts.bus.warn("The prompt holds a secret or a key; the model gets a marker for it.")
        if not text.strip():
            raise InputError("The prompt is empty; say what to do.")
        message = UserMessage((Text(text), *images))
        self._require_room(_tokens(self._preamble(model)) + size.message_tokens(message))
        blind = {str(m) for m in self._conversation.real_models if "image" not in m.input}
        for name in sorted(blind) if images else ():
            parts.bus.warn(f"{name} reads only text, so it will not see the images.")
        return message

    def _expanded(self, text: str) -> str:
        """With the text of a skill or a template in place of its `/name`."""
        name, rest = split_command(text)
        texts = (prompts.expand(name, rest) for prompts in self._parts.prompts if name)
        return next((found for found in texts if found is not None), text)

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

    def _preamble(self, model: Model) -> Preamble:
        lean = model.context_window <= LEAN_WINDOW_TOKENS
        sections = self._parts.briefing.sections(self._conversation.log.view.preamble, lean)
        return Preamble(sections, self._parts.toolbox.specs(lean))

    def _require_room(self, tokens: int) -> None:
        """Refused here, since no compaction could ever make it fit."""
        window = self._conversation.model.context_window
        if tokens > window:
            raise InputError(
                f"The prompt takes about {tokens} tokens and the window of {self.model} holds "
                f"{window}; name the files in the prompt instead, so that they are read in parts."
            )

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
        while self._busy:
            self.abort()
            await asyncio.sleep(_ABORT_POLL_SECONDS)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if self._closed:
            raise DexterError("The session is closed; use it inside its `async with` block.")
        if self._busy:
            raise DexterError("The session is busy; await the earlier call first.")
        self._busy = True
        try:
            yield
        finally:
            self._busy = False


def _tokens(preamble: Preamble) -> int:
    return size.preamble_tokens(Prompt(preamble.text, preamble.tools, []))
