"""The same app on a terminal that knows no escape codes: lines go in, and lines come out."""

import termios
from contextlib import suppress

from dexter.frontends.tui.display import Content, Display
from dexter.frontends.tui.keys import LINE_END, Key, Typed
from dexter.frontends.tui.terminal import Terminal
from dexter.system.text import printable

_LOCAL_MODES = 3
_LONGEST_LINE_BYTES = 4095
"""Linux drops what is typed beyond this on one line."""
_CUT = "The terminal cut that long line, so it was not sent; use @file."


class PlainDisplay(Display):
    def __init__(self, terminal: Terminal, content: Content) -> None:
        super().__init__(terminal, content)
        self._asked: object = None
        self._hiding = False
        self._rest = b""

    def signal(self, codes: str) -> None:
        """They would be shown as text."""

    def _enter(self) -> None:
        """The terminal's own line editing stays on."""

    def _leave(self) -> None:
        self._print_finished(*self.terminal.size())
        self.terminal.write("\n" * (self._asked is not None))
        self._hide_typing(False)
        self._asked = None

    def _received(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for text in lines:
            self._asked = None
            if len(text) >= _LONGEST_LINE_BYTES:
                self._content.fault(_CUT)
            else:
                self._deliver([Typed(printable(text.decode(errors="replace"))), Key(LINE_END)])

    def _paint(self, columns: int, height: int) -> None:
        self._print_finished(columns, height)
        asker, texts, secret = self._content.question() or (None, [], False)
        if asker is not self._asked:
            self._hide_typing(secret)
            self.terminal.write("\n".join([*texts, "> "]) if asker else "\n")
            self._asked = asker

    def _print_finished(self, columns: int, height: int) -> None:
        if rows := self._content.compose(columns, height)[0]:
            lead = "\n" * (self._asked is not None)
            self.terminal.write(lead + "".join(f"{row.text}\n" for row in rows))
            self._asked = None

    def _hide_typing(self, hide: bool) -> None:
        if hide != self._hiding:
            self._hiding = hide
            with suppress(termios.error):
                modes = termios.tcgetattr(self.terminal.input_fd)
                modes[_LOCAL_MODES] &= ~termios.ECHO
                modes[_LOCAL_MODES] |= 0 if hide else termios.ECHO
                termios.tcsetattr(self.terminal.input_fd, termios.TCSANOW, modes)
