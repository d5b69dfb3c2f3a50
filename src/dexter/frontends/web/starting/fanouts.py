"""Resuming a fanout as a registered process. It leaves no trail, so its log says why it ended."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dexter.autonomy.trail.starting import detach
from dexter.autonomy.trail.words import cap_flags
from dexter.frontends.web.runs.fanouts import fanouts
from dexter.system import services
from dexter.system.errors import DexterError, InputError

_POLL_SECONDS = 0.1


async def resume(run: str, caps: Mapping[str, float]) -> None:
    """Returns once it is at work or has ended. Raises its own words if it refuses."""
    name, words = _service(run), ["fanout", "--resume", run, *cap_flags(caps)]
    before, loop = await asyncio.to_thread(_updated, run), asyncio.get_running_loop()
    ended: asyncio.Future[str] = loop.create_future()

    def see_off(code: int, said: str) -> None:
        services.forget_unless_running(name)
        with suppress(RuntimeError):  # the server has ended
            loop.call_soon_threadsafe(ended.set_result, said)

    detach(name, words, Path("/"), see_off)
    while True:
        over, _ = await asyncio.wait([ended], timeout=_POLL_SECONDS)
        if await asyncio.to_thread(_updated, run) != before:
            return
        if over:
            raise DexterError(ended.result() or "It ended at once.")


async def stop(run: str) -> None:
    if not await asyncio.to_thread(services.stop, _service(run)):
        raise InputError("That run was not started from this page; press Ctrl+C where it runs.")


def _service(run: str) -> str:
    return f"fanout-{run}"


def _updated(run: str) -> list[int]:
    return [each.updated for each in fanouts(run)]
