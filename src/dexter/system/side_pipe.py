"""A second pipe for a command, whose own carries stdout and stderr together."""

import asyncio
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

_LOWEST_FD = 10
"""Launchers use those that `sh` can name."""
_READ_BYTES = 1024 * 1024
"""As much as a pipe can hold."""


@contextmanager
def side_pipe(on_data: Callable[[bytes], None]) -> Iterator[int]:
    """Gives the end for a `Process` to inherit. What was written by the end of the block is heard,
    and no writer is waited for."""
    loop, (reader, low) = asyncio.get_running_loop(), os.pipe()

    def read() -> None:
        with suppress(BlockingIOError):
            on_data(os.read(reader, _READ_BYTES))

    with ExitStack() as closing:
        closing.callback(os.close, reader)
        closing.callback(os.close, low)
        closing.callback(os.close, writer := fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, _LOWEST_FD))
        os.set_blocking(reader, False)
        loop.add_reader(reader, read)
        closing.callback(loop.remove_reader, reader)
        yield writer
        read()
