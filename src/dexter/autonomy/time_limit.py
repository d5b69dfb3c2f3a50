"""Ending a run at `--max-time`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from dexter.autonomy.budget import Budget
from dexter.autonomy.pause import Capped
from dexter.autonomy.trail.asking import work_clock

_LEAST_SLEEP_SECONDS = 0.05


@asynccontextmanager
async def in_time(budget: Budget) -> AsyncIterator[None]:
    """Raises `Capped` when the run's time is up."""
    timer, loop = asyncio.timeout(None), asyncio.get_running_loop()

    async def expire(deadline: float) -> None:
        while (rest := deadline - work_clock()) > 0:
            await asyncio.sleep(max(rest, _LEAST_SLEEP_SECONDS))
        timer.reschedule(loop.time())

    try:
        async with timer, AsyncExitStack() as stack:
            if (left := budget.seconds_left) is not None:
                stack.callback(asyncio.create_task(expire(work_clock() + left)).cancel)
            yield
    except TimeoutError:
        if not timer.expired():
            raise
        raise Capped(f"The run reached --max-time {budget.caps.max_time:g}s") from None
