"""The process's two output streams: the result on one, everything else on the other."""

import os
import sys
from contextlib import suppress

from dexter.system.files import write_all
from dexter.system.text import printable, well_formed


class Stdout:
    """Takes the real stdout for itself. What extensions or libraries print goes to stderr."""

    def __init__(self) -> None:
        self._fd = os.dup(1)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def write(self, data: bytes) -> None:
        """Raises `OSError` when the reader has left or the disk is full."""
        write_all(self._fd, data)

    def print(self, text: str) -> None:
        """A terminal gets no escape codes; a pipe gets the text as it is."""
        text = printable(text) if os.isatty(self._fd) else text
        self.write(well_formed(text).removesuffix("\n").encode() + b"\n")


def tell(text: str) -> None:
    """A line for the user, on stderr."""
    with suppress(OSError):
        write_all(2, printable(well_formed(text)).encode() + b"\n")
