"""Running what an agent may have written: checks, evals, set-up commands and git hooks."""

import asyncio
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from dexter.autonomy.failure import Failure
from dexter.autonomy.trail.activity import TrailedCheck
from dexter.guard.sandbox import Sandbox
from dexter.guard.secrets import Secrets
from dexter.guard.shell import scripts_of
from dexter.system import processes
from dexter.system.side_pipe import side_pipe
from dexter.system.text import one_line, printable

TAIL_BYTES = 8000
_COMMAND_CHARS = 200
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127
_MISSING_PROGRAM = re.compile(r"(?:^|: )([^\s/:]+): (?:command )?not found", re.MULTILINE)
_MISSING_MODULE = re.compile(r": No module named ([\w.]+)$", re.MULTILINE)


class Outcome(Struct, frozen=True):
    command: str
    code: int | None
    """None if it ran out of time."""
    output: str
    """Its end, with secrets masked."""
    seconds: float
    """That it was allowed."""
    stdout: str = ""
    """The same of this alone, if it was kept apart."""

    def failure(self, what: str) -> Failure | None:
        """`what` is such as "The check"."""
        if self.code == 0:
            return None
        how = f"took over {self.seconds:g} s" if self.code is None else f"exited with {self.code}"
        return Failure(f"{what} `{one_line(self.command, _COMMAND_CHARS)}` {how}", self.output)

    @property
    def obstacle(self) -> str | None:
        """Why it did not get as far as to test anything."""
        if self.code == _NOT_FOUND and (found := _MISSING_PROGRAM.search(self.output)):
            return f"there is no program {found[1]}"
        if self.code and (found := _MISSING_MODULE.search(self.output)):
            return f"Python has no module {found[1]}"
        if self.code == _NOT_EXECUTABLE:
            return one_line(self.output.strip().rpartition("\n")[2])
        return f"it takes over {self.seconds:g} s" if self.code is None else None


class Commands(Struct, frozen=True):
    cwd: Path
    environment: Mapping[str, str]
    """It holds no provider's key."""
    sandbox: Sandbox | None
    secrets: Secrets

    async def run(
        self, source: str, seconds: float, cwd: Path | None = None, *, apart: bool = False
    ) -> Outcome:
        """Whatever it leaves running is ended. `apart` also gives its stdout alone, at the price
        of the exact order between that and stderr."""
        shell = shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/sh"
        both, stdout, code = bytearray(), bytearray(), None
        trailed = TrailedCheck(source, lambda: self._text(both))

        def add(tails: list[bytearray], data: bytes) -> None:
            for tail in tails:
                tail[:] = (tail + data)[-2 * TAIL_BYTES :]  # masking needs to see across the cut
            trailed.on_output()

        with ExitStack() as stack:
            stack.callback(lambda: trailed.end(code))
            fds = [stack.enter_context(side_pipe(partial(add, [both, stdout])))] if apart else []
            command = processes.script(shell, "".join(f"exec >&{n} {n}>&-; " for n in fds) + source)
            command = self.sandbox.confine(command) if self.sandbox else command
            hear = partial(add, [both])
            process = processes.Process(command, cwd or self.cwd, self.environment, hear, fds)
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        code = await process.wait()
            finally:
                await process.end()
        return Outcome(source, code, self._text(both), seconds, self._text(stdout))

    def scripts(self, source: str) -> list[Path]:
        """The files that it executes, whether or not they exist."""
        return scripts_of(source, self.cwd, self.environment)

    def _text(self, tail: bytearray) -> str:
        text = re.sub(r"\r+\n?", "\n", tail.decode(errors="replace"))  # as a progress bar prints
        return self.secrets.mask(printable(text))[-TAIL_BYTES:]
