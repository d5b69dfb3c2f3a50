"""Holding the terminal UI at a chosen moment, and reading a tmux pane."""

import os
import queue
import re
from collections import Counter
from pathlib import Path

from dexter.testing import Raw
from scripts.tmux import SHELL_PROMPT
from tests.support.waiting import SECONDS, wait_until


class HeldReply:
    """A reply that the test writes piece by piece. Put `step` in the script."""

    def __init__(self):
        self._pieces = queue.SimpleQueue()
        self.step = Raw(self._chunks())

    def write(self, text):
        self._pieces.put(text)

    def end(self):
        self._pieces.put(None)

    def _chunks(self):
        while (text := self._pieces.get(timeout=2 * SECONDS)) is not None:
            yield {"choices": [{"index": 0, "delta": {"content": text}}]}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
        yield b"data: [DONE]\n\n"


def unfinished(text):
    """A reply that stays silent after its first words."""
    return Raw([{"choices": [{"index": 0, "delta": {"content": text}}]}], then="hang")


def idle(pane):
    return pane.wait_for(lambda screen: "interrupts" not in screen)


def at_shell(pane):
    return pane.wait_for(lambda screen: screen.rstrip().endswith(SHELL_PROMPT))


def cursor(pane):
    """Its column, and the text of its row."""
    shown = pane.command(
        "display-message", "-p", "#{cursor_x} #{cursor_y}", ";", "capture-pane", "-p"
    )
    place, *rows = shown.split("\n")
    column, row = map(int, place.split())
    return column, rows[row]


def wait_for_cursor(pane, column, row):
    pane.wait_for(lambda _: cursor(pane) == (column, row))


def counts(pane, pattern):
    """How often each match is in the scrollback and on the screen."""
    return Counter(re.findall(pattern, pane.everything()))


def resize(pane, columns, rows):
    """Wait until the program has been told and has repainted. It needs `pane.record`."""
    output = Path("../output")
    start = output.stat().st_size
    pane.resize(columns, rows)
    terminal = os.open(pane.show("pane_tty"), os.O_RDONLY | os.O_NOCTTY)
    try:
        wait_until(lambda: os.get_terminal_size(terminal) == (columns, rows))
    finally:
        os.close(terminal)
    wait_until(
        lambda: re.search(rb"(?s)(\x1b\[J|\x1b\[1H).*\x1b\[\?2026l", output.read_bytes()[start:])
    )


def program(name, script, monkeypatch):
    """Put a shell script on PATH, for panes that are opened later."""
    folder = Path("../bin").resolve()
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
