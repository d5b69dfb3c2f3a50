"""Ending in good order on a signal."""

import asyncio
import os
import signal
from collections.abc import Coroutine, Sequence
from types import FrameType

from dexter.cli.entry import SIGNAL_EXIT

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def interruptible(work: Coroutine[None, None, None], numbers: Sequence[int] = _ENDING) -> int:
    """Run `work` and return the exit code. A first signal cancels it; a second ends us at once."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    code = 0

    def on_signal(number: int, frame: FrameType | None) -> None:
        nonlocal code
        if code:
            os._exit(code)  # the watcher ends our commands
        code = SIGNAL_EXIT + number

    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, task.cancel)
            signal.signal(number, on_signal)  # runs as well, even while the loop is busy
    try:
        await task
    except asyncio.CancelledError:
        if not code:
            raise
    return code
