"""The terminal's modes. `leave` is the one way back, for exit, crash, Ctrl+Z and `$EDITOR`."""

import os
import select
import termios
import tty
from contextlib import suppress
from typing import Any

_PASTE, _KITTY_KEYS, _XTERM_KEYS = "\x1b[?2004", "\x1b[>5u", "\x1b[>4;1m"
_ENTER = f"{_PASTE}h{_KITTY_KEYS}{_XTERM_KEYS}"
_LEAVE = f"\x1b[?2026l{_PASTE}l\x1b[<u\x1b[>4m\x1b[0m\x1b[?7h\x1b[?25h"
_ALTERNATE = "\x1b[?1049"
_READ_BYTES = 64 * 1024
_UNKNOWN_SIZE = 80, 24


class Terminal:
    def __init__(self, input_fd: int, output_fd: int) -> None:
        self.input_fd, self.output_fd = input_fd, output_fd
        self._saved: list[Any] | None = None
        self._alternate = False

    @property
    def fds(self) -> tuple[int, int]:
        return self.input_fd, self.output_fd

    @property
    def in_background(self) -> bool:
        """Whether the shell has the terminal, as after `bg`."""
        with suppress(OSError):
            return os.tcgetpgrp(self.input_fd) != os.getpgrp()
        return False

    def enter(self) -> None:
        """Keeps what was typed ahead."""
        with suppress(termios.error):  # the terminal is gone, which `read` reports
            self._saved = self._saved or termios.tcgetattr(self.input_fd)
            tty.setraw(self.input_fd, termios.TCSANOW)
        self.write(_ENTER)

    def leave(self) -> None:
        """Drops unread input, which may hold key codes that a shell would show as noise."""
        if self._saved:
            self.use_alternate(False)
            self.write(_LEAVE)
            if not self.in_background:  # else the modes are the shell's by now
                with suppress(termios.error):
                    termios.tcsetattr(self.input_fd, termios.TCSAFLUSH, self._saved)
            self._saved = None

    def use_alternate(self, on: bool) -> None:
        if on != self._alternate:
            self._alternate = on
            self.write(_ALTERNATE + "lh"[on])

    def size(self) -> tuple[int, int]:
        """Columns and rows."""
        with suppress(OSError):
            columns, rows = os.get_terminal_size(self.output_fd)
            if columns and rows:
                return columns, rows
        return _UNKNOWN_SIZE

    def read(self) -> bytes | None:
        """What has arrived, or None once the terminal is gone."""
        try:
            return os.read(self.input_fd, _READ_BYTES) or None
        except BlockingIOError:
            return b""
        except OSError:
            return None

    def write(self, text: str) -> None:
        rest = memoryview(text.encode(errors="replace"))
        with suppress(OSError):  # the terminal is gone, which `read` reports
            while rest:
                try:
                    rest = rest[os.write(self.output_fd, rest) :]
                except BlockingIOError:  # another program left the terminal non-blocking
                    select.select([], [self.output_fd], [])
