"""What sent text does: it is a prompt, a `/command` or a `!command`."""

import difflib
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dexter.agent import events
from dexter.ai.messages import Text, UserMessage
from dexter.frontends.tui import commands
from dexter.frontends.tui.editor.mentions import mentioned_files, mentions_far_path
from dexter.frontends.tui.editor.pastes import looks_like_command
from dexter.frontends.tui.transcript.tool_row import ToolRow
from dexter.frontends.tui.work import Waiting
from dexter.runtime.commands import split_command
from dexter.runtime.controls import Controls
from dexter.system import jsontext
from dexter.system.errors import DexterError, InputError

if TYPE_CHECKING:
    from dexter.frontends.tui.app import App


class Sender:
    def __init__(self, app: "App") -> None:
        self._app = app
        self._told_of_far_mentions = False

    def send(self, steer: bool) -> None:
        """Act on what is in the editor."""
        editor = self._app.editor
        buffer = editor.buffer
        if buffer.text[: buffer.caret].endswith("\\"):  # a new line, for keys that tell none apart
            buffer.replace(buffer.caret - 1, buffer.caret, "\n")
        elif text := _trimmed(editor.take()):
            editor.remember(text)
            self.dispatch(text, steer)

    def send_command_line(self, texts: Sequence[str], files: Sequence[Path]) -> None:
        """The files go with the first prompt, or alone, as in print mode."""
        for text in filter(None, map(str.strip, texts)):
            self._app.editor.remember(text)
            self.dispatch(text, steer=False)
        if first := next((w for w in self._app.work.queue if w.is_prompt), None):
            first.files = files
        elif files:
            self._app.work.submit(Waiting("", self._prompt, is_prompt=True, files=files))

    def dispatch(self, typed: str, steer: bool) -> None:
        """The kind goes by what the user saw, so a folded paste is never run as a command."""
        app, (name, rest) = self._app, split_command(typed)
        app.bell.attended()
        if typed.startswith("!") and looks_like_command(typed):
            app.work.submit(Waiting(typed, self._run_in_shell))
        elif name in app.series.extensions.all.commands:
            app.work.submit(Waiting(typed, self._prompt))
        elif command := commands.BY_NAME.get(name):
            if rest and not command.takes_text:
                self._refuse(typed, f"/{name} takes nothing after it; send it alone.")
            else:
                self._start_command(command, typed, app.editor.pastes.expand(rest))
        elif self._is_unknown(name):
            if not app.series.controls:
                app.work.submit(Waiting(typed, self._once_open))
            else:
                self._refuse_unknown(typed)
        else:
            app.work.submit(Waiting(typed, self._prompt, True, steering=steer and app.work.busy))

    async def steering(self, controls: Controls) -> list[UserMessage]:
        """For the agent, before a request. Each stays in the queue until it is recorded."""
        queue = self._app.work.queue
        while waiting := next((w for w in queue if w.steering and not w.message), None):
            try:
                waiting.message = await controls.compose(*self._content(waiting, controls))
            except InputError:
                waiting.steering = False  # its own run will say what is wrong
            else:
                if not waiting.message and waiting in queue:  # an extension has handled it
                    queue.remove(waiting)
        return [waiting.message for waiting in queue if waiting.message]

    def _is_unknown(self, name: str) -> bool:
        """It looks like a command, and is no skill, template or path."""
        if not re.fullmatch(r"[\w:-]+", name) or os.path.exists(f"/{name}"):
            return False
        controls = self._app.series.controls
        return not controls or name.lower() not in controls.prompts()

    def _refuse(self, typed: str, why: str) -> None:
        self._app.editor.put_back(typed)
        self._app.transcript.note(why, "error")

    def _refuse_unknown(self, typed: str) -> None:
        name, known = split_command(typed)[0], self._app.editor.completer.known()
        near = difflib.get_close_matches(name.lower(), known, 1, cutoff=0.85)
        advice = f"the nearest is /{near[0]}" if near else "see /help"
        self._refuse(typed, f"There is no command /{name}; {advice}.")

    async def _once_open(self, waiting: Waiting) -> None:
        """The name may be a skill's or a template's, or one of the project's own commands."""
        await self._app.controls()
        name = split_command(waiting.text)[0]
        if name in self._app.series.extensions.all.commands or not self._is_unknown(name):
            await self._prompt(waiting)
        else:
            self._refuse_unknown(waiting.text)

    def queue_command(self, name: str) -> None:
        run = partial(commands.BY_NAME[name].run, self._app, "")
        self._app.work.submit(Waiting(f"/{name}", lambda _: run()))

    def _start_command(self, command: commands.Command, typed: str, rest: str) -> None:
        app = self._app
        run = partial(command.run, app, rest)
        if command is commands.QUIT or (command.at_once and app.work.busy and app.series.controls):
            app.work.aside(run, holds_queue=True)
        else:
            app.work.submit(Waiting(typed, lambda _: run()))

    def _content(self, waiting: Waiting, controls: Controls) -> tuple[str, list[Path]]:
        typed = self._app.editor.pastes.without_mentions(waiting.text)
        named = mentioned_files(typed, None if controls.remote_side else controls.session.cwd)
        if controls.remote_side and not self._told_of_far_mentions and mentions_far_path(typed):
            self._told_of_far_mentions = True
            self._app.transcript.warn(
                "With --remote, @path attaches no file; the model gets the path and can read it."
            )
        files = [*waiting.files, *named]
        return self._app.editor.pastes.expand(waiting.text), list(dict.fromkeys(files))

    async def _prompt(self, waiting: Waiting) -> None:
        controls = await self._app.controls()
        result = await controls.session.prompt(*self._content(waiting, controls))
        if result.status != "done":
            raise DexterError(result.error or f"It ended as {result.status}")
        if result.output is not None:
            self._app.transcript.note(jsontext.dumps(result.output), "text")

    async def _run_in_shell(self, waiting: Waiting) -> None:
        app, shared = self._app, not waiting.text.startswith("!!")
        command = app.editor.pastes.expand(waiting.text.removeprefix("!" if shared else "!!"))
        if not (command := command.strip()):
            raise DexterError("Put a shell command after the `!`")
        controls = await app.controls()
        row = ToolRow("bash", {"command": command}, app.transcript.words, by_user=True)
        app.transcript.add(row)

        def show(output: str) -> None:
            row.result = events.ToolContent((Text(output),))
            app.display.redraw()

        row.failed = True
        try:
            ran = await controls.run_in_shell(command, shared, show)
            row.failed = ran.exit_code != 0
            if ran.exit_code:
                show(f"{ran.output.rstrip()}\n[exit code {ran.exit_code}]".lstrip())
        finally:
            row.finished = True


def _trimmed(text: str) -> str:
    """Several lines keep the indentation of the first, which may be code."""
    if "\n" not in text.strip() or looks_like_command(text):
        return text.strip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :].rstrip()
