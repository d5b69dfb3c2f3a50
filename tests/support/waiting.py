"""Waiting on a condition."""

import asyncio
import time

SECONDS = 30
POLL_SECONDS = 0.01


def wait_until(condition, seconds=SECONDS):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(POLL_SECONDS)
    return value


async def until(condition, seconds=SECONDS):
    return await asyncio.to_thread(wait_until, condition, seconds)
