"""The interactive agent: its parts, and what happens to what the user sends."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from dexter import __version__
from dexter.agent import events
from dexter.ai.choice import NoModel
from dexter.ai.messages import Text, UserMessage
from dexter.frontends.tool_lines import ToolLines
from dexter.frontends.tui import commands, footer
from dexter.frontends.tui.appearance import Appearance
from dexter.frontends.tui.dialogs import Dialogs
from dexter.frontends.tui.display import Display
from dexter.frontends.tui.editor.editor import Editor
from dexter.frontends.tui.editor.mentions import mentioned_files
from dexter.frontends.tui.keymap import load_keymap
from dexter.frontends.tui.lines import Line, line, wrap
from dexter.frontends.tui.plain_display import PlainDisplay
from dexter.frontends.tui.scene import Scene
from dexter.frontends.tui.stray_output import stray_output_to
from dexter.frontends.tui.terminal import Terminal
from dexter.frontends.tui.transcript.items import Drawn
from dexter.frontends.tui.transcript.tool_row import ToolRow
from dexter.frontends.tui.transcript.transcript import Transcript
from dexter.frontends.tui.work import Waiting, Work
from dexter.runtime.commands import split_command
from dexter.runtime.controls import Controls
from dexter.runtime.desk import Desk
from dexter.system import jsontext
from dexter.system.errors import DexterError, InputError

_NOTIFY = "\x1b]9;Dexter has finished\x1b\\\a"
_FOOTER_EVENTS = (events.MessageEnd, events.CompactionEnd)


class App:
    def __init__(self, terminal: Terminal, desk: Desk) -> None:
        self.desk = desk
        self.scene = Scene(self)
        plain = os.environ.get("TERM", "dumb") == "dumb"
        self.display = (PlainDisplay if plain else Display)(terminal, self.scene)
        redraw = self.display.redraw
        self.transcript = Transcript(redraw)
        self.editor, self.dialogs = Editor(redraw), Dialogs(redraw)
        self.keymap = load_keymap(self.transcript.warn)
        self.work = Work(self._run, self.editor, self.transcript, self._on_job_end)
        self.appearance = Appearance(self.display, self.transcript.warn)
        self.shortcuts: dict[str, Callable[[], None]] = {
            action: partial(self.work.aside, partial(command.run, self, ""))
            for action, command in commands.SHORTCUTS.items()
        }
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._files: Sequence[Path] = ()
        desk.attach(self._on_event, self.dialogs)

    async def run(self, prompts: Sequence[str], files: Sequence[Path], pick_session: bool) -> None:
        """Until the user quits. Raises `InputError` if the flags name nothing that can open."""
        self._files = files
        self.apply_settings()
        try:
            with self.display.opened(), stray_output_to(self.transcript.note):
                self.appearance.ask_terminal()
                self.work.start("Starting", partial(self._start, pick_session))
                for prompt in prompts:
                    self.work.submit(prompt)
                try:
                    await self._ended
                finally:
                    await self.work.stop()
        finally:
            self._remember(self.editor.buffer.text)  # so that Up brings it back next time
            await self.desk.close()

    def quit(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def apply_settings(self) -> None:
        self.appearance.choose(self.desk.settings.theme)
        self.transcript.look.fold_thinking = self.desk.settings.hide_thinking_block
        self.editor.completer.commands = commands.descriptions(self.desk.extensions.all.commands)

    async def controls(self, model: str | None = None) -> Controls:
        """Of the open session. Without one, this opens it, with the first-run guide if need be."""
        if self.desk.controls is None:
            self.dialogs.statuses.clear()
            self.dialogs.widgets.clear()
            try:
                await self.desk.open(model)
            except NoModel:
                await commands.FIRST_RUN.run(self, "")
            self.apply_settings()
        controls = await self.desk.open()
        self.work.steering = controls.steering
        self.editor.completer.cwd = controls.session.cwd
        self.transcript.words = ToolLines(self.desk.extensions.all.renderers, self.transcript.warn)
        self.refresh()
        return controls

    def refresh(self) -> None:
        if controls := self.desk.controls:
            self.scene.footer = footer.facts(controls)
            if not self.work.busy:
                controls.rest()
            level = controls.session.thinking
            self.scene.mark_colour = "accent" if level == "off" else f"thinking{level.capitalize()}"
        self.display.redraw()

    def send(self, steer: bool) -> None:
        """Act on what is in the editor."""
        buffer = self.editor.buffer
        if buffer.text[: buffer.caret].endswith("\\"):  # a new line, for keys that tell none apart
            buffer.replace(buffer.caret - 1, buffer.caret, "\n")
        elif text := self.editor.take().strip():
            self._remember(text)
            self.dispatch(text, steer)

    def dispatch(self, text: str, steer: bool) -> None:
        name, rest = split_command(text)
        known = self.editor.completer.commands
        if re.fullmatch(r"[\w:-]+", name) and name not in known and not os.path.exists(f"/{name}"):
            self.editor.put_back(text)
            self.transcript.note(f"There is no command /{name}; see /help.", "error")
        elif (command := self._built_in(name)) and command.at_once and self.desk.controls:
            self.work.aside(partial(command.run, self, self.editor.pastes.expand(rest)))
        elif name == "quit" and command:
            self.quit()
        else:
            may_steer = steer and self.work.busy and name not in known and text[0] != "!"
            waiting = self.work.submit(text)
            if may_steer and (controls := self.desk.controls):
                self.work.aside(partial(self._steer, controls, waiting))

    async def _start(self, pick_session: bool) -> None:
        await self.appearance.settled()
        self.transcript.add(Drawn(_heading))
        try:
            if pick_session:
                await commands.PICK_FIRST_SESSION.run(self, "")
            self.transcript.replay((await self.controls()).log.branch())
        except InputError as error:
            self._ended.set_exception(error)
            self.work.take_back()

    async def _run(self, typed: str) -> None:
        text = self.editor.pastes.expand(typed)
        name, rest = split_command(text)
        if command := self._built_in(name):
            self.work.undelivered = None
            await command.run(self, rest)
            return
        controls = await self.controls()
        if text.startswith("!"):
            await self._run_in_shell(controls, text)
            return
        if name in self.editor.completer.commands:
            self.work.undelivered = None
        files, self._files = [*self._files, *mentioned_files(typed, controls.session.cwd)], ()
        result = await controls.session.prompt(text, files)
        if result.status != "done":
            raise DexterError(result.error)
        if result.output is not None:
            self.transcript.note(jsontext.dumps(result.output), "text")

    async def _run_in_shell(self, controls: Controls, text: str) -> None:
        shared = not text.startswith("!!")
        if not (command := text.removeprefix("!" if shared else "!!").strip()):
            raise DexterError("Put a shell command after the `!`")
        row = ToolRow("bash", {"command": command}, self.transcript.words, by_user=True)
        self.work.undelivered = None
        self.transcript.add(row)

        def show(output: str) -> None:
            row.result = events.ToolContent((Text(output),))
            self.display.redraw()

        row.failed = True
        try:
            row.failed = await controls.run_in_shell(command, shared, show) != 0
        finally:
            row.finished = True

    async def _steer(self, controls: Controls, waiting: Waiting) -> None:
        text = self.editor.pastes.expand(waiting.text)
        try:
            message = await controls.compose(
                text, mentioned_files(waiting.text, controls.session.cwd)
            )
        except InputError:
            return  # it stays queued, and its own run will say what is wrong
        if waiting in self.work.queue and message:
            waiting.steering = message
            controls.steering.append(message)
        elif waiting in self.work.queue:  # an extension has handled it
            self.work.queue.remove(waiting)
        self.display.redraw()

    def _built_in(self, name: str) -> commands.Command | None:
        return None if name in self.desk.extensions.all.commands else commands.BY_NAME.get(name)

    def _remember(self, typed: str) -> None:
        if typed.strip():
            self.editor.history.add(self.editor.pastes.expand(typed), keep=self.desk.options.save)

    def _on_event(self, event: events.Event) -> None:
        self.transcript.on_event(event)
        self.work.activity.on_event(event)
        if isinstance(event, events.MessageEnd) and isinstance(event.message, UserMessage):
            self.work.delivered(event.message)
        (self.refresh if isinstance(event, _FOOTER_EVENTS) else self.display.redraw)()

    def _on_job_end(self, seconds: float) -> None:
        if not self.work.busy and 0 < self.desk.settings.notify_after_seconds <= seconds:
            self.display.signal(_NOTIFY)
        self.refresh()


def _heading(columns: int) -> list[Line]:
    title = line(("Dexter", "accent bold"), (f" {__version__} · /help shows the way around", "dim"))
    return wrap(title.spans, columns)
