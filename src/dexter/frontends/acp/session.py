"""One session in the editor: its turns, and what the user chooses for it."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import cast

from acp import schema
from acp.agent import AgentSideConnection
from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.result import Result
from dexter.agent.session.entries import MessageEntry
from dexter.ai.messages import AssistantMessage, UserMessage
from dexter.ai.model import Model
from dexter.extensions import plan_mode
from dexter.frontends.acp import choices
from dexter.frontends.acp.content import Block, Said, said_in
from dexter.frontends.acp.dialogs import Dialogs
from dexter.frontends.acp.history import title_of
from dexter.frontends.acp.transport import Link
from dexter.frontends.acp.updates import Updates
from dexter.frontends.guard_dialogs import review_trust, settle_trust
from dexter.frontends.tool_lines import ToolLines
from dexter.guard.settings import Mode
from dexter.runtime.commands import expanded, split_command
from dexter.runtime.controls import Controls
from dexter.runtime.parent import Parent
from dexter.runtime.session_series import SessionSeries
from dexter.system.errors import DexterError, InputError, sentence
from dexter.system.text import one_line

_OWN_COMMANDS = {
    "compact": "Summarise the older messages now",
    "trust": "Decide again whether this project's settings, extensions, skills and servers load",
}
_REFUSALS = ("refusal", "content_filter", "content_filtered")
"""The stop reasons by which providers decline a prompt."""


class EditorSession:
    def __init__(
        self,
        id: str,
        series: SessionSeries,
        link: Link,
        editor: AgentSideConnection,
        can: schema.ClientCapabilities,
    ) -> None:
        self.id, self.series = id, series
        has_notices = bool(can.session and can.session.notices)
        has_forms = bool(can.elicitation and can.elicitation.form)
        self.updates = Updates(partial(link.update, id), series.state.cwd, has_notices)
        self._dialogs = Dialogs(editor, id, self.updates, has_forms, self._tell_choices)
        self._models: Sequence[Model] = ()
        self._told_choices: tuple[str, str, str] | None = None
        self._told_commands: dict[str, str] = {}
        self._turns: set[asyncio.Task[schema.StopReason]] = set()
        self._one_turn, self._opening = asyncio.Lock(), asyncio.Lock()
        self._replies: list[AssistantMessage] = []
        """Of the turn under way."""
        series.attach(self._on_event, self._dialogs)

    async def controls(self) -> Controls:
        """Opens the session, if a change of trust has put it away."""
        async with self._opening:
            if self.series.controls:
                return self.series.controls
            self._dialogs.statuses.clear()
            renderers, cwd = self.series.extensions.all.renderers, self.series.state.cwd
            self.updates.lines = ToolLines(renderers, self.updates.warn, cwd)
            controls = await self.series.open()
            self.updates.mask = Parent(controls.session).mask
            self._models = await controls.usable_models()
            controls.rest()
            return controls

    def modes(self, controls: Controls) -> schema.SessionModeState:
        planning = plan_mode.KEY in self._dialogs.statuses
        current = choices.PLAN if planning else controls.session.permissions
        return choices.mode_state(current, self._modes)

    def pickers(self, controls: Controls) -> list[schema.SessionConfigOptionSelect]:
        return choices.pickers(self.modes(controls), controls, self._models)

    def introduce(self, controls: Controls) -> None:
        """The response that opens the session has the choices, and these are the rest."""
        self._told_choices, self._told_commands = self._chosen(controls), {}
        self._tell_commands(controls)
        self._tell_usage()

    async def replay(self) -> None:
        async with self._one_turn:
            self.updates.replay(self.series.state.log.branch())

    async def choose(self, picker: str, value: str) -> Controls:
        controls = await self.controls()
        if picker == choices.MODE:
            await self._set_mode(controls, value)
        elif picker == choices.MODEL:
            controls.read_keys()
            await controls.session.set_model(value)
            self._tell_usage()
        elif picker == choices.THINKING:
            levels = controls.thinking_levels
            if not (level := next((level for level in levels if level == value), None)):
                raise InputError(f"{controls.model} has the thinking levels {', '.join(levels)}.")
            await controls.set_thinking(level)
        else:
            raise InputError(f"There is no option {one_line(picker)!r}; set one that is offered.")
        self._tell_choices()
        return controls

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        """One that comes during another waits for it."""
        self._turns.add(turn := asyncio.create_task(self._turn(blocks)))
        try:
            return await turn
        except asyncio.CancelledError:
            if (own := asyncio.current_task()) and own.cancelling():
                raise
            return "cancelled"
        finally:
            self._turns.discard(turn)

    def cancel(self) -> None:
        for turn in self._turns:
            if not turn.cancelling():
                turn.cancel()
        if not self._turns:
            self.series.abort()  # an extension may have started a prompt

    async def close(self) -> None:
        self.cancel()
        if self._turns:
            await asyncio.wait(self._turns)
        async with self._opening:
            await self.series.close()

    @property
    def _modes(self) -> dict[str, str]:
        owner = self.series.extensions.owners.get(("commands", choices.PLAN))
        return choices.modes(can_plan=owner == "builtin:plan-mode")

    async def _set_mode(self, controls: Controls, mode: str) -> None:
        if mode not in self._modes:
            known = ", ".join(self._modes)
            raise InputError(f"There is no mode {one_line(mode)!r}; choose from {known}.")
        if mode != choices.PLAN:
            controls.session.set_permissions(cast(Mode, mode))
            self.series.options = replace(self.series.options, permissions=cast(Mode, mode))
        if (mode == choices.PLAN) != (plan_mode.KEY in self._dialogs.statuses):
            await self.series.extensions.all.commands[choices.PLAN].run("")

    async def _turn(self, blocks: Sequence[Block]) -> schema.StopReason:
        said = said_in(blocks)
        async with self._one_turn:
            self.updates.begin_turn()
            self._replies = []
            try:
                await self._ask_what_waited()
                return await self._ending(await self._run(await self.controls(), said))
            finally:
                self.updates.release()
                if opened := self.series.controls:
                    self._tell_commands(opened)
                    self._tell_choices()
                    self._tell_usage()
                    opened.rest()

    async def _ask_what_waited(self) -> None:
        """Trust, and whatever extensions asked as the session opened, which they now ask again."""
        dialogs, project = self._dialogs, self.series.project
        dialogs.heard = True
        if project.notice:
            if project.trust:
                dialogs.missed |= bool(await settle_trust(dialogs, project.trust))
            else:
                self.updates.warn(project.notice)
            self.series.project = replace(project, notice="")
        if dialogs.missed:
            self.updates.held = []  # they come again
            await self._put_away()
            dialogs.missed = False
        self.updates.release()

    async def _put_away(self) -> None:
        async with self._opening:
            await self.series.put_away()
            self.series.project = replace(self.series.project, notice="")

    async def _run(self, controls: Controls, said: Said) -> Result:
        session, (name, rest) = controls.session, split_command(said.text)
        is_command = name in self.series.extensions.all.commands
        if name in _OWN_COMMANDS and not is_command:
            await (self._compact(controls, rest) if name == "compact" else self._review_trust())
            return Result(status="done")
        await session._parts.admission.admit_attachments(said.paths)
        if is_command and said.images:
            self.updates.warn(f"/{name} takes no images, so they are left out.")
        if not said.attached:
            text = said.text
        elif is_command:
            text = f"{said.text}\n\n{said.attached}"
        else:  # below the files, the name of a skill or a template would not be seen as one
            own = await expanded(said.text, session._parts.prompts)
            text = said.attached + own
        if not is_command:
            await self._await_idle(controls)
        return await session.prompt(text, said.images)

    async def _await_idle(self, controls: Controls) -> None:
        """An extension may have started a run. To the user, it is part of this turn."""
        try:
            await controls.idle()
        except asyncio.CancelledError:
            self.series.abort()
            raise
        self._replies = []

    async def _compact(self, controls: Controls, focus: str) -> None:
        await self._await_idle(controls)
        if not await controls.session.compact(focus):
            self.updates.say("Nothing was compacted.")

    async def _review_trust(self) -> None:
        if await review_trust(self.series):
            await self._put_away()
            await self.controls()

    async def _ending(self, result: Result) -> schema.StopReason:
        if result.status in ("done", "aborted"):
            return "end_turn" if result.status == "done" else "cancelled"
        why, last = sentence(result.error or ""), next(reversed(self._replies), None)
        reason: schema.StopReason
        if result.status == "limit":
            reason = "max_turn_requests" if "--max-turns" in why else "max_tokens"
        elif last and last.stop_reason == "length":
            reason = "max_tokens"
        elif last and last.raw_stop_reason in _REFUSALS and len(self._replies) == 1:
            reason = "refusal"  # which promises that the prompt is taken back
            await self._take_back(await self.controls())
        else:
            raise DexterError(why)
        self.updates.warn(why)
        return reason

    async def _take_back(self, controls: Controls) -> None:
        said = (entry for entry in controls.log.branch() if isinstance(entry, MessageEntry))
        await controls.move([e for e in said if isinstance(e.message, UserMessage)][-1].parent_id)

    def _on_event(self, event: events.Event) -> None:
        self.updates.on_event(event)
        match event:
            case events.MessageEnd(message=AssistantMessage() as reply):
                self._replies.append(reply)
                self._tell_usage()
            case events.MessageEnd(message=UserMessage() as said) if (
                controls := self.series.controls
            ):
                messages = controls.log.view.messages
                if not any(isinstance(message, AssistantMessage) for message in messages):
                    self.updates.send(schema.SessionInfoUpdate(title=title_of(said)))
            case _:
                pass

    def _chosen(self, controls: Controls) -> tuple[str, str, str]:
        session = controls.session
        return self.modes(controls).current_mode_id, session.model, session.thinking

    def _tell_choices(self) -> None:
        """Commands and extensions change them too."""
        if not (controls := self.series.controls) or not (told := self._told_choices):
            return
        now = self._told_choices = self._chosen(controls)
        if now[0] != told[0]:
            self.updates.send(schema.CurrentModeUpdate(current_mode_id=now[0]))
        if now != told:
            self.updates.send(schema.ConfigOptionUpdate(config_options=[*self.pickers(controls)]))

    def _tell_commands(self, controls: Controls) -> None:
        added = {name: c.description for name, c in self.series.extensions.all.commands.items()}
        if (commands := controls.prompts() | _OWN_COMMANDS | added) == self._told_commands:
            return
        self._told_commands = commands
        rest = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="optional text"))
        available = [
            schema.AvailableCommand(name=name, description=one_line(about), input=rest)
            for name, about in sorted(commands.items())
        ]
        self.updates.send(schema.AvailableCommandsUpdate(available_commands=available))

    def _tell_usage(self) -> None:
        """An unknown cost is left out, and never sent as zero."""
        if controls := self.series.controls:
            spend = self.series.spend
            known = spend.requests and spend.cost is not None
            cost = schema.Cost(amount=spend.known_cost, currency="USD") if known else None
            used, size = controls.context_tokens, controls.window
            self.updates.send(schema.UsageUpdate(used=used, size=size, cost=cost))
