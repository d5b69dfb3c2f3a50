"""A line that the user types at a command's prompt."""

import asyncio
import os
import select
import sys
import termios
import tty

from dexter.frontends.stdio import drain, tell
from dexter.system.errors import InputError

_PASTE_SECONDS = 0.1
_LINE_BYTES = 4095 if sys.platform == "linux" else 1023
"""A terminal drops the rest of a longer line."""


async def typed_line(prompt: str, piping: str, hidden: bool = True) -> bytes:
    """Not `getpass`, which would keep the start of a pasted key and drop the rest in silence.
    `piping` is the command that takes a longer text."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    usual, asking = termios.tcgetattr(0), termios.tcgetattr(0)
    asking[tty.LFLAG] &= ~(termios.ECHO * hidden)
    try:
        termios.tcsetattr(0, termios.TCSAFLUSH, asking)
        drain(None)
        print(prompt, end="", file=sys.stderr, flush=True)
        loop.add_reader(0, ready.set)
        await ready.wait()
        line, rest = os.read(0, _LINE_BYTES + 1), b""
        tty.setcbreak(0, termios.TCSANOW)
        while select.select([0], [], [], _PASTE_SECONDS)[0] and (more := os.read(0, _LINE_BYTES)):
            rest += more
    finally:
        loop.remove_reader(0)
        termios.tcsetattr(0, termios.TCSAFLUSH, usual)
        if hidden or not ready.is_set():
            print(file=sys.stderr)
    if rest.strip() or len(line) > _LINE_BYTES:
        raise InputError(
            f"The prompt takes one line of under {_LINE_BYTES:,} bytes; give this value on stdin, "
            f"as in `{piping}`."
        )
    return line


def warn(text: str) -> None:
    tell(f"warning: {text}")
