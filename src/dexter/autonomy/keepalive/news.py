"""Telling the user, now and later: on stderr, in the status log, and by their notify command."""

from pathlib import Path

from dexter.autonomy.budget import Budget
from dexter.autonomy.keepalive.events import LOOP
from dexter.autonomy.loop_context import LoopContext
from dexter.autonomy.status_log import Event
from dexter.guard.spend import Spend
from dexter.system import processes
from dexter.system.errors import sentence
from dexter.system.git_command import path_outside
from dexter.system.text import one_line

NOTIFY_SECONDS = 30
_MESSAGE_CHARS = 600


class News:
    def __init__(self, context: LoopContext, run: str, command: str | None) -> None:
        self._context, self._command = context, command
        self.status_log, self.tell = context.status_log(LOOP, run), context.voice.tell
        self.budget: Budget | None = None

    def note(self, event: Event, text: str, item: str | None = None) -> None:
        spend = self.budget.spend if self.budget else Spend()
        self.status_log.note(event, text, item, spend.cost, spend.tokens)

    async def announce(self, event: Event, text: str, item: str | None = None) -> None:
        self.tell(f"  {sentence(text)}" if item else sentence(text))
        self.note(event, text, item)
        await self.notify(event, text, item)

    async def notify(self, event: Event, text: str, item: str | None = None) -> None:
        """The command is outside the sandbox, so it is kept away from what agents write."""
        if not self._command:
            return
        top, environment = self._context.repository.checkout, self._context.environment()
        environment |= {
            "PATH": path_outside(top, environment),
            "DEXTER_EVENT": event,
            "DEXTER_ITEM": one_line(item or ""),
            "DEXTER_MESSAGE": one_line(sentence(text), _MESSAGE_CHARS),
            "DEXTER_REPOSITORY": str(top),
        }
        command = processes.script("/bin/sh", self._command)
        ran = await processes.run(command, Path("/"), environment, NOTIFY_SECONDS)
        if ran.code != 0:
            how = "was stopped" if ran.code is None else f"exited with {ran.code}"
            self.tell(f"The notify command {how}; the run goes on.")
