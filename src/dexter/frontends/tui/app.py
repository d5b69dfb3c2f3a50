"""The interactive agent: its parts, kept in step with the open session from start to end."""

import asyncio
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from dexter import __version__
from dexter.agent import events
from dexter.agent.session.log import SessionLog
from dexter.ai.choice import NoModel
from dexter.ai.messages import UserMessage
from dexter.frontends.guard_dialogs import ask_trust
from dexter.frontends.tool_lines import ToolLines
from dexter.frontends.tui import commands, footer
from dexter.frontends.tui.appearance import Appearance
from dexter.frontends.tui.bell import Bell
from dexter.frontends.tui.dialogs import Dialogs
from dexter.frontends.tui.display import Display
from dexter.frontends.tui.editor.editor import Editor
from dexter.frontends.tui.editor.paths import LocalPaths
from dexter.frontends.tui.keymap import load_keymap
from dexter.frontends.tui.lines import Line, line, wrap
from dexter.frontends.tui.plain_display import PlainDisplay
from dexter.frontends.tui.scene import Scene
from dexter.frontends.tui.sender import Sender
from dexter.frontends.tui.stray_output import stray_output_to
from dexter.frontends.tui.terminal import Terminal
from dexter.frontends.tui.transcript.items import Drawn
from dexter.frontends.tui.transcript.transcript import Transcript
from dexter.frontends.tui.work import Work
from dexter.runtime.controls import Controls
from dexter.runtime.session_series import SessionSeries
from dexter.system.errors import InputError

_FOOTER_EVENTS = (
    events.MessageEnd,
    events.CompactionEnd,
    events.ToolExecutionUpdate,
    events.Notice,
)
"""A running tool may have subagents, which spend, and a notice may be news of a job that has."""
_SETTLING_SECONDS = 1
"""Interrupted subagents settle their last requests after the job has ended."""


class App:
    def __init__(self, terminal: Terminal, series: SessionSeries) -> None:
        self.series = series
        self.scene = Scene(self)
        plain = os.environ.get("TERM", "dumb") == "dumb"
        self.display = (PlainDisplay if plain else Display)(terminal, self.scene)
        redraw = self.display.redraw
        self.transcript = Transcript(redraw)
        self.editor, self.bell = Editor(redraw, self.transcript.note), Bell(self.display.signal)
        self.editor.keeps_history = series.options.save
        self.sender = Sender(self)
        self.dialogs = Dialogs(
            redraw, self.editor, self.transcript, self.bell, self.sender.queue_command
        )
        self.keymap = load_keymap(self.transcript.warn)
        self.work = Work(self.editor, self.transcript, self._on_job_end, series.abort)
        self.appearance = Appearance(self.display, self.transcript.warn)
        self.shortcuts: dict[str, Callable[[], None]] = {
            action: partial(self.work.aside, partial(command.run, self, ""))
            for action, command in commands.SHORTCUTS.items()
        }
        self._ended: asyncio.Future[InputError | None] = asyncio.get_running_loop().create_future()
        self._fold_setting = False
        self._shown: SessionLog | None = None
        series.attach(self._on_event, self.dialogs)

    async def run(self, prompts: Sequence[str], files: Sequence[Path], pick_session: bool) -> None:
        """Until the user quits. Raises `InputError` if the flags name nothing that can open."""
        self.apply_settings()
        with self.display.opened(), stray_output_to(self.transcript.note):
            try:
                self.appearance.ask_terminal()
                self.work.start("Starting", partial(self._start, pick_session))
                self.sender.send_command_line(prompts, files)
                if error := await self._ended:
                    raise error
            finally:
                await self.work.stop()
                self.editor.remember(self.editor.take())  # so that Up brings it back next time
                await self.series.close()  # while extensions can still be heard

    def quit(self, error: InputError | None = None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    def apply_settings(self) -> None:
        self.appearance.follow(self.series.settings, self.series.project.folder)
        # Unless the setting has changed, what was chosen with the key stands.
        if (fold := self.series.settings.hide_thinking_block) != self._fold_setting:
            self.transcript.look.fold_thinking = self._fold_setting = fold
        self.bell.after_seconds = self.series.settings.notify_after_seconds
        self.editor.completer.commands = commands.descriptions(self.series.extensions.all.commands)

    async def controls(self, model: str | None = None) -> Controls:
        """Of the open session. Without one, this opens it, with the first-run guide if need be."""
        if self.series.controls:
            return self.series.controls
        await ask_trust(self.series)
        self.dialogs.statuses.clear()
        self.dialogs.widgets.clear()
        self.apply_settings()
        renderers = self.series.extensions.all.renderers
        self.transcript.words = ToolLines(renderers, self.transcript.warn, self.series.state.cwd)
        if (log := self.series.state.log) is not self._shown:
            self._shown = log
            self.transcript.replay(log.branch())
        try:
            await self.series.open(model)
        except NoModel:
            await commands.FIRST_RUN.run(self, "")
        controls = await self.series.open()
        controls.steer_from(partial(self.sender.steering, controls))
        completer = self.editor.completer
        if remote_side := controls.remote_side:
            from dexter.frontends.tui.editor.far_paths import FarPaths

            completer.offer_from(FarPaths(remote_side.machine, remote_side.cwd, completer.refresh))
            self.transcript.words = ToolLines(renderers, self.transcript.warn, remote_side.cwd)
        else:
            completer.offer_from(LocalPaths(controls.local_folder))
        completer.prompts = controls.prompts
        self.refresh()
        return controls

    def refresh(self) -> None:
        if controls := self.series.controls:
            self.scene.footer = footer.facts(controls)
            if not self.work.busy:
                controls.rest()
            level = controls.session.thinking
            self.scene.mark_colour = "accent" if level == "off" else f"thinking{level.capitalize()}"
        else:
            self.scene.footer = []
        self.display.redraw()

    async def _start(self, pick_session: bool) -> None:
        await self.appearance.settled()
        self.transcript.add(Drawn(_heading))
        try:
            if pick_session:
                await commands.PICK_FIRST_SESSION.run(self, "")
            await self.controls()
        except InputError as error:
            self.work.take_back()
            self.quit(error)

    def _on_event(self, event: events.Event) -> None:
        self.transcript.on_event(event)
        self.work.activity.on_event(event)
        if isinstance(event, events.MessageEnd) and isinstance(event.message, UserMessage):
            self.work.recorded(event.message)
        started = self.series.controls if isinstance(event, events.MessageStart) else None
        stale = isinstance(event, _FOOTER_EVENTS) or (started and started.lane)
        (self.refresh if stale else self.display.redraw)()

    def _on_job_end(self, interrupted: bool) -> None:
        if not (interrupted or self.work.busy):
            self.bell.ring("has finished")
        if interrupted:
            asyncio.get_running_loop().call_later(_SETTLING_SECONDS, self.refresh)
        self.refresh()


def _heading(columns: int) -> list[Line]:
    title = line(("Dexter", "accent bold"), (f" {__version__} · /help shows the way around", "dim"))
    return wrap(title.spans, columns)
