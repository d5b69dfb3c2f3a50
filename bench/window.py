"""An agent on a pseudo-terminal that reads as fast as it can and answers a terminal's questions."""

import os
import pty
import re
import select
import signal
import termios
import time
from pathlib import Path
from typing import Self

from bench.contenders import Home

ROWS, COLUMNS = 40, 120
_WAIT_SECONDS = 300
_LOCAL_MODES = 3
# Its colours and its kind. An agent that got no answer would wait for one.
_QUESTION = re.compile(rb"\x1b\](1[01]|4;\d+);\?|\x1b\[0?c")


class Window:
    def __init__(self, home: Home, *flags: str) -> None:
        argv = [str(home.contender.program), "--provider", "scripted", "--model", "model", *flags]
        env = home.environment | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.output = bytearray()
        self.started = time.monotonic()
        self.pid, self._fd = pty.fork()
        if not self.pid:
            termios.tcsetwinsize(0, (ROWS, COLUMNS))
            os.chdir(home.project)
            os.execve(argv[0], argv, env)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self._fd)

    def until_usable(self) -> float:
        """Milliseconds from the start until it shows its model and echoes a key itself."""
        while termios.tcgetattr(self._fd)[_LOCAL_MODES] & termios.ECHO:
            self.read(0.001)
        self.type("^")
        self.read_until(b"^")
        self.read_until(b"scripted")
        elapsed = time.monotonic() - self.started
        self.type("\x7f")
        return elapsed * 1000

    def type(self, text: str) -> None:
        os.write(self._fd, text.encode())

    def read(self, seconds: float) -> None:
        if select.select([self._fd], [], [], seconds)[0]:
            self.output += (data := os.read(self._fd, 1 << 16))
            for question in _QUESTION.finditer(data):
                colour = b"dddd/dddd/dddd" if question[1] != b"11" else b"1111/1111/1111"
                asked = question[1]
                os.write(
                    self._fd, b"\x1b]%s;rgb:%s\x07" % (asked, colour) if asked else b"\x1b[?62c"
                )

    def read_for(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.read(left)

    def read_until(self, wanted: bytes, start: int = 0) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while self.output.find(wanted, start) < 0:
            assert time.monotonic() < deadline, f"{wanted!r} never came: {self.output[-2000:]!r}"
            start = max(start, len(self.output) - len(wanted))
            self.read(1)

    def cpu_ms(self) -> float:
        """Of all its threads so far, from Linux's scheduler, which counts nanoseconds."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e6
