"""The terminal as the app uses it: keys come in, frames go out, and it can be lent to others."""

import asyncio
import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from dexter.frontends.tui.activity import TICK_SECONDS
from dexter.frontends.tui.frames import Frames
from dexter.frontends.tui.keys import Input, Key, KeyParser
from dexter.frontends.tui.lines import Line
from dexter.frontends.tui.screen import Frame, Screen
from dexter.frontends.tui.terminal import Terminal
from dexter.frontends.tui.theme import Theme
from dexter.system import debuglog

ESCAPE_SECONDS = 0.03
SLOW_LINK_ESCAPE_SECONDS = 0.1
_SEQUENCE_SECONDS = 0.5
_PASTE_SECONDS = 5.0
_BACKGROUND_POLL_SECONDS = 0.2
_SIGNALS = (signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT, signal.SIGINT)


class Content(Protocol):
    """What is shown, and what takes the keys."""

    @property
    def animated(self) -> bool: ...

    def compose(self, columns: int, height: int) -> tuple[list[Line], Frame]:
        """The rows to print for good, and the live area."""

    def page(self, columns: int, height: int) -> list[Line] | None:
        """A whole screen that covers the rest, if there is one."""

    def question(self) -> tuple[object, list[str], bool] | None:
        """For a terminal that cannot redraw: what waits for a line, its text, and whether the
        line is secret."""

    def press(self, pressed: Input) -> None: ...

    def hung_up(self) -> None: ...

    def fault(self, text: str) -> None: ...


class Display:
    def __init__(self, terminal: Terminal, content: Content) -> None:
        self.terminal, self._content = terminal, content
        self._screen = Screen(terminal, Theme({}))
        self._frames = Frames(self._draw)
        self._parser = KeyParser()
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._pressed: deque[Input] = deque()
        self._active = False
        self._awaiting_foreground: asyncio.TimerHandle | None = None
        self._own_stop = False
        self._last_fault = ""
        remote = "SSH_CONNECTION" in os.environ
        self._escape_seconds = SLOW_LINK_ESCAPE_SECONDS if remote else ESCAPE_SECONDS

    def redraw(self) -> None:
        self._frames.soon()

    def use(self, theme: Theme) -> None:
        self._screen.theme = theme
        self._screen.invalidate()
        self.redraw()

    def signal(self, codes: str) -> None:
        """Send codes that draw nothing, such as the bell."""
        if self._active:
            self.terminal.write(codes)

    @contextmanager
    def opened(self) -> Iterator[None]:
        handlers = self._resized, self.suspend, self._continued, self._interrupted
        for number, handler in zip(_SIGNALS, handlers, strict=True):
            self._loop.add_signal_handler(number, handler)
        try:
            self._take()
            yield
        finally:
            self._give_back()
            self._frames.stop()
            for number in _SIGNALS:
                self._loop.remove_signal_handler(number)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Meanwhile the agent goes on, and its output waits."""
        self._give_back()
        try:
            yield
        finally:
            self._take()

    def suspend(self) -> None:
        was_active = self._active or self._awaiting_foreground is not None
        self._give_back()
        self._own_stop = True
        self._loop.remove_signal_handler(signal.SIGTSTP)
        os.killpg(0, signal.SIGTSTP)
        self._loop.add_signal_handler(signal.SIGTSTP, self.suspend)
        if was_active:
            self._take()

    def _resized(self) -> None:
        self._screen.invalidate()  # a window that is back at its old size has still lost rows
        self._frames.resized()

    def _continued(self) -> None:
        """After SIGSTOP, which we cannot see coming, a shell has reset the terminal."""
        if self._active and not self._own_stop:
            self._stop_reading()
            self.terminal.leave()
            self._screen.forget()
            self._take()
        self._own_stop = False

    def _interrupted(self) -> None:
        if self._active:  # else it is meant for the program that has the terminal
            self._deliver([Key("ctrl+c")])

    def _take(self) -> None:
        """In the background the agent goes on unseen. No signal tells a running job of `fg`."""
        if self.terminal.in_background:
            self._awaiting_foreground = self._loop.call_later(_BACKGROUND_POLL_SECONDS, self._take)
            return
        self._enter()
        self._active, self._awaiting_foreground = True, None
        self._loop.add_reader(self.terminal.input_fd, self._read)
        self._frames.now()
        self._loop.call_soon(self._deliver_next)

    def _give_back(self) -> None:
        if self._awaiting_foreground:
            self._awaiting_foreground.cancel()
            self._awaiting_foreground = None
        if self._active:
            self._stop_reading()
            self._leave()

    def _stop_reading(self) -> None:
        self._active = False
        self._loop.remove_reader(self.terminal.input_fd)

    def _enter(self) -> None:
        self.terminal.enter()

    def _leave(self) -> None:
        try:
            self._screen.release(self._content.compose(*self.terminal.size())[0])
        finally:
            self.terminal.leave()

    def _read(self) -> None:
        if (data := self.terminal.read()) is None:
            self._loop.remove_reader(self.terminal.input_fd)
            self._content.hung_up()
        else:
            self._received(data)

    def _received(self, data: bytes) -> None:
        if self._timer:
            self._timer.cancel()
        parser = self._parser
        self._deliver(parser.feed(data))
        if parser.waiting:
            wait = self._escape_seconds if parser.only_escape else _SEQUENCE_SECONDS
            self._timer = self._loop.call_later(
                _PASTE_SECONDS if parser.pasting else wait, lambda: self._deliver(parser.flush())
            )

    def _deliver(self, inputs: Sequence[Input]) -> None:
        """After each named key, the work that it began gets a step, so that a dialog which it
        opens takes the keys that arrived with it."""
        busy = bool(self._pressed)
        self._pressed.extend(inputs)
        if inputs and not busy:
            self._deliver_next()

    def _deliver_next(self) -> None:
        while self._pressed and self._active:
            pressed = self._pressed.popleft()
            try:
                self._content.press(pressed)
            except Exception as error:
                self._report(error)
            if isinstance(pressed, Key) and self._pressed:
                self._loop.call_soon(self._deliver_next)
                return
        self._frames.now()

    def _draw(self) -> float | None:
        if not self._active:
            return None
        try:
            self._paint(*self.terminal.size())
        except Exception as error:
            self._report(error)
        return TICK_SECONDS if self._content.animated else None

    def _paint(self, columns: int, height: int) -> None:
        if page := self._content.page(columns, height):
            self._screen.draw_page(page)
        else:
            self._screen.draw(*self._content.compose(columns, height))

    def _report(self, error: Exception) -> None:
        if repr(error) != self._last_fault:  # or else each frame would report it anew
            self._last_fault = repr(error)
            self._content.fault(f"The terminal UI failed and goes on: {debuglog.record(error)}")
