"""Ending in good order on a signal."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine, Sequence
from types import FrameType

from dexter.cli.entry import SIGNAL_EXIT

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def interruptible(
    work: Coroutine[None, None, None],
    numbers: Sequence[int] = _ENDING,
    stop: Callable[[], object] | None = None,
    last_act: Callable[[], None] = lambda: None,
) -> int:
    """Run `work` and return the exit code. A first signal calls `stop`, or else cancels it.

    A second ends us at once, after `last_act`. A hang-up does not count as one, since the shell
    and the kernel each send it.
    """
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    code, stopping = 0, False

    def on_signal(number: int, frame: FrameType | None) -> None:
        nonlocal code
        if code and number != signal.SIGHUP:
            last_act()
            os._exit(code)  # the watcher ends our commands
        code = code or SIGNAL_EXIT + number

    def stop_once() -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            (stop or task.cancel)()

    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, stop_once)
            signal.signal(number, on_signal)  # runs as well, even while the loop is busy
    try:
        await task
    except asyncio.CancelledError:
        if not code:
            raise
    return code
