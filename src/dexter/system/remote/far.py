"""The other machine's end of the link. When the link ends, so do its commands. Portable."""

import asyncio
import importlib
import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from dexter.system import pids, watcher
from dexter.system.errors import ToolError
from dexter.system.remote.wire import Broken, Wire
from dexter.system.supervised import TERM_GRACE_SECONDS, Process

WINDOW_BYTES = 1024 * 1024
"""Of a command's output that may be on its way. Then the command has to wait."""
LOGIN_SECONDS = 10
_CANNOT_RUN = 126
_LAST_SECONDS = 3 * TERM_GRACE_SECONDS


class FarEnd:
    """Each `_on_` method takes one kind of message, which starts with a number for its answers."""

    def __init__(self, wire: Wire) -> None:
        self._wire, self._loop = wire, asyncio.get_running_loop()
        self._tasks: dict[int, asyncio.Future[Any]] = {}
        self._processes: dict[int, Process] = {}
        self._untaken: dict[int, int] = {}
        self._over = asyncio.Event()

    async def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        await self._over.wait()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*(process.end() for process in self._processes.values()))

    def _listen(self) -> None:
        with suppress(Broken, OSError):
            while True:
                kind, *fields = self._wire.receive()
                self._loop.call_soon_threadsafe(getattr(self, f"_on_{kind}"), *fields)
        self._loop.call_soon_threadsafe(self._over.set)
        time.sleep(_LAST_SECONDS)
        os._exit(1)  # something hangs, and the watcher ends what is left

    def _on_login(self, number: int, argv: list[str], mark: bytes) -> None:
        self._begin(number, self._login(argv, mark))

    async def _login(self, argv: list[str], mark: bytes) -> tuple[str, Path, dict[str, str]]:
        """`argv` prints a login's variables between two marks. Failing that, ssh's own stay."""
        printed = bytearray()
        process = _process(argv, Path.cwd(), dict(os.environ), printed.extend)
        with suppress(asyncio.TimeoutError):  # another class than TimeoutError before 3.11
            await asyncio.wait_for(process.wait(), LOGIN_SECONDS)
        if process.returncode is None:
            process.stop()
        for between in printed.split(mark)[1:-1]:
            pairs = (os.fsdecode(bytes(entry)).partition("=") for entry in between.split(b"\0"))
            os.environ.update({name: value for name, equals, value in pairs if name and equals})
        return sys.executable, Path.home(), dict(os.environ)

    def _on_call(self, number: int, module: str, name: str, arguments: tuple[Any, ...]) -> None:
        """In a thread, so that a disk that hangs holds up nothing else."""

        def call() -> Any:
            return _function(module, name)(*arguments)

        threading.Thread(target=self._answer, args=(number, call)).start()

    def _on_follow(self, number: int, module: str, name: str, arguments: tuple[Any, ...]) -> None:
        async def follow() -> Any:
            return await _function(module, name)(*arguments)

        self._begin(number, follow())

    def _begin(self, number: int, work: Any) -> None:
        def done(task: asyncio.Future[Any]) -> None:
            del self._tasks[number]
            self._answer(number, task.result)

        self._tasks[number] = asyncio.ensure_future(work)
        self._tasks[number].add_done_callback(done)

    def _answer(self, number: int, result: Any) -> None:
        send = partial(self._wire.send, number)
        try:
            send("result", result())
        except ToolError as error:
            send("refused", str(error))
        except OSError as error:
            send("failed", error.errno, error.strerror or str(error), error.filename)
        except (Exception, asyncio.CancelledError) as error:
            send("crashed", repr(error))

    def _on_start(self, number: int, argv: list[str], cwd: Path, env: dict[str, str]) -> None:
        send = partial(self._wire.send, number)

        def output(data: bytes) -> None:
            send("output", data)
            self._on_taken(number, -len(data))

        try:
            self._processes[number] = _process(argv, cwd, env, output)
        except (OSError, ValueError) as error:
            send("output", f"The command could not start: {error}\n".encode(errors="replace"))
            send("exit", _CANNOT_RUN, False)
            send("gone")
            return
        self._untaken[number] = 0
        self._tasks[-number] = asyncio.ensure_future(self._report(number))

    async def _report(self, number: int) -> None:
        process = self._processes[number]
        self._wire.send(number, "exit", await process.wait(), process.alive)
        await asyncio.shield(process.gone)
        self._wire.send(number, "gone")
        del self._processes[number], self._untaken[number], self._tasks[-number]

    def _on_taken(self, number: int, count: int) -> None:
        if number in self._processes:
            self._untaken[number] -= count
            self._processes[number].pause(self._untaken[number] >= WINDOW_BYTES)

    def _on_stop(self, number: int) -> None:
        if number in self._processes:
            self._processes[number].stop()
        elif number in self._tasks:
            self._tasks[number].cancel()


def _function(module: str, name: str) -> Any:
    return attrgetter(name)(importlib.import_module(module))


def _process(argv: list[str], cwd: Path, env: dict[str, str], on_output: Any) -> Process:
    command: Any = SimpleNamespace(argv=argv, variables={})
    return Process(command, cwd, env, on_output)


async def main(beat_seconds: float, silence_seconds: float) -> None:
    # There is no file for the watcher to run. Spelled in digits, it matches no `pkill -f`.
    source = pids.__spec__.loader.get_source(pids.__name__).encode()  # type: ignore[union-attr]
    run = f"from __future__ import annotations; exec(bytes.fromhex('{source.hex()}'))"
    watcher.clearer = ["-c", run]
    beyond_the_program = sys.stdin.buffer.read1()  # type: ignore[union-attr]
    await FarEnd(Wire(0, 1, beat_seconds, silence_seconds, beyond_the_program)).serve()


if __name__ == "__main__":
    asyncio.new_event_loop().run_until_complete(main(*map(float, sys.argv[1:])))
