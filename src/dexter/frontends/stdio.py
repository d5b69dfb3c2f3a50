"""The process's streams: the result on stdout, everything else on stderr, and lines from stdin.

Writing never blocks, or a reader that has stalled, such as a pager, would stop the event loop and
with it the time cap and signals.
"""

import codecs
import os
import select
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from dexter.system.files import write_all
from dexter.system.text import printable, well_formed

MAX_LINE_BYTES = 64 * 1024 * 1024
_SKIP_BYTES = 1024 * 1024
_STDERR = 2
_USUAL_COLUMNS = 80


class _Backlog:
    """What readers have not taken yet, in its order. A thread exists only while there is any."""

    def __init__(self) -> None:
        self.failures: dict[int, OSError] = {}
        self._waiting: deque[tuple[int, bytes]] = deque()
        self.waiting_bytes = 0
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def write(self, fd: int, data: bytes) -> None:
        if fd in self.failures:
            raise self.failures[fd]
        with self._lock:
            done = 0
            while done < len(data) and not self._waiting and select.select([], [fd], [], 0)[1]:
                done += os.write(fd, data[done : done + select.PIPE_BUF])
            if done < len(data):
                self._waiting.append((fd, data[done:]))
                self.waiting_bytes += len(data) - done
                if len(self._waiting) == 1:
                    self._thread = threading.Thread(target=self._work_off, daemon=True)
                    self._thread.start()

    def drain(self, seconds: float | None) -> None:
        if self._thread:
            self._thread.join(seconds)

    def _work_off(self) -> None:
        while True:
            fd, data = self._waiting[0]
            try:
                write_all(fd, data)
            except OSError as error:
                self.failures[fd] = error
            with self._lock:
                self._waiting.popleft()
                self.waiting_bytes -= len(data)
                if not self._waiting:
                    return


_backlog = _Backlog()


class Stdout:
    """Takes the real stdout for itself. What extensions or libraries print goes to stderr."""

    def __init__(self) -> None:
        self.fd = os.dup(1)
        os.dup2(_STDERR, 1)
        sys.stdout = sys.stderr

    def write(self, data: bytes) -> None:
        """Raises `OSError` when the reader has left or the disk is full."""
        _backlog.write(self.fd, data)

    @property
    def unread_bytes(self) -> int:
        """How far the readers of both output streams are behind."""
        return _backlog.waiting_bytes

    def print(self, text: str) -> None:
        """A terminal gets no escape codes; a pipe gets the text as it is."""
        text = printable(text) if os.isatty(self.fd) else text
        self.write(well_formed(text).removesuffix("\n").encode() + b"\n")

    def finish(self) -> None:
        """Wait until the reader has all of it. Raises as `write` does."""
        drain(None)
        self.write(b"")


@cache
def claim_stdin() -> int | None:
    """Its new number. From now on, extensions and their children find stdin empty."""
    if sys.stdin is None:  # it was closed, so its number may be another file's by now
        return None
    os.set_blocking(own := os.dup(0), True)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return own


def take_stdin(on_line: Callable[[bytes | None], None], on_end: Callable[[], None]) -> None:
    """Pass each line that is not blank to the event loop; None stands for one that is too long.
    Only LF ends a line."""
    import asyncio

    soon = asyncio.get_running_loop().call_soon_threadsafe

    def read(fd: int) -> None:
        with suppress(OSError, RuntimeError), open(fd, "rb") as stream:
            while line := stream.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                    soon(on_line, None)
                    while (line := stream.readline(_SKIP_BYTES)) and not line.endswith(b"\n"):
                        pass
                elif line := line.removeprefix(codecs.BOM_UTF8).strip():
                    soon(on_line, line)
        with suppress(RuntimeError):  # the loop has closed
            soon(on_end)

    if (own := claim_stdin()) is None:
        soon(on_end)
    else:
        threading.Thread(target=read, args=(own,), daemon=True).start()


def tell(text: str) -> None:
    """A line for the user, on stderr."""
    with suppress(OSError):
        _backlog.write(_STDERR, printable(well_formed(text)).encode() + b"\n")


def can_redraw() -> bool:
    return os.isatty(_STDERR) and os.environ.get("TERM") != "dumb"


def stderr_columns() -> int:
    with suppress(OSError):  # the terminal has hung up
        return os.get_terminal_size(_STDERR).columns or _USUAL_COLUMNS
    return _USUAL_COLUMNS


def redraw_line(text: str) -> None:
    """Replace the cursor's row of the terminal that stderr is."""
    with suppress(OSError):
        _backlog.write(_STDERR, f"\r{printable(text)}\x1b[K".encode())


def drain(seconds: float | None) -> None:
    _backlog.drain(seconds)
