"""A lane's process, with its input, its lines of output and the sessions that it opens."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from dexter.system import pids, processes, watcher
from dexter.system.errors import DexterError
from dexter.system.files import PRIVATE_FILE
from dexter.system.text import one_line

MAX_LINE_BYTES = 64 * 1024 * 1024
_SWEEP_SECONDS = 0.5
_EXIT_SECONDS = 2
"""How long a lane that has given its result may take to save its own session."""
_COMPLAINT_CHARS = 500
_REDIRECTED = 'input=$1 errors=$2; shift 2; exec "$@" <"$input" 2>>"$errors"'


def scratch_file(closing: ExitStack, text: str) -> str:
    """It is removed with `closing`, or at our death."""
    path = f"/tmp/dexter-{os.urandom(8).hex()}.txt"  # the watcher cannot be given every TMPDIR
    watcher.add_file(path)
    closing.callback(watcher.drop_file, path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE_FILE), "wb") as file:
        closing.callback(Path(path).unlink, missing_ok=True)
        file.write(text.encode(errors="replace"))
    return path


class Command:
    def __init__(self, argv: Sequence[str], stdin: str, closing: ExitStack) -> None:
        self._errors = scratch_file(closing, "")
        files = scratch_file(closing, stdin), self._errors
        self._command = processes.program(["/bin/sh", "-c", _REDIRECTED, "sh", *files, *argv])
        self._sessions: set[int] = set()
        """Each lane starts its own commands in sessions of their own."""
        self._rest = bytearray()

    @property
    def complaint(self) -> str:
        """The end of its stderr."""
        text = Path(self._errors).read_text("utf-8", "replace")
        return one_line(" ".join(text.split())[-_COMPLAINT_CHARS:], _COMPLAINT_CHARS)

    async def run(self, cwd: Path, env: Mapping[str, str], on_line: Callable[[str], bool]) -> int:
        """Until it exits, or `on_line` raises or says that this was the last. However that is,
        nothing of it is left. Gives its exit status."""
        last: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def on_output(data: bytes) -> None:
            try:
                for line in () if last.done() else self._lines(data):
                    if on_line(line):
                        last.set_result(None)
                        return
            except Exception as error:
                last.set_exception(error)

        process = processes.Process(self._command, cwd, env, on_output)
        exited = asyncio.ensure_future(process.wait())
        try:
            while not (last.done() or exited.done()):
                either = last, exited
                await asyncio.wait(either, timeout=_SWEEP_SECONDS, return_when="FIRST_COMPLETED")
                self._sweep(process)
            if last.done():
                last.result()
                await asyncio.wait([exited], timeout=_EXIT_SECONDS)
        finally:
            last.cancel()
            exited.cancel()
            self._sweep(process)
            process.stop()
            for session in self._sessions:
                pids.kill_session(session)
                watcher.disown(session)
            await process.end()
        return process.returncode or 0

    def _lines(self, data: bytes) -> list[str]:
        self._rest += data
        if len(self._rest) > MAX_LINE_BYTES:
            raise DexterError(f"The lane wrote a line of more than {MAX_LINE_BYTES >> 20} MB")
        if b"\n" not in data:
            return []
        *lines, self._rest = self._rest.split(b"\n")
        return [line.decode(errors="replace") for line in lines]

    def _sweep(self, process: processes.Process) -> None:
        for session in [known for known in self._sessions if not pids.members(known)]:
            self._sessions.remove(session)  # before its id is given to a stranger
            watcher.disown(session)
        if process.returncode is None:
            for session in pids.sessions_below(process.session) - {
                process.session,
                *self._sessions,
            }:
                watcher.adopt(session)
                self._sessions.add(session)
