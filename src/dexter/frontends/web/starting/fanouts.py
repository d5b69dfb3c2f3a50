"""Resuming a fanout as a registered process. It leaves no trail, so its log says why it ended."""

import asyncio
import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from dexter.autonomy.trail.words import cap_flags
from dexter.frontends.web.runs.fanouts import fanouts
from dexter.system import services
from dexter.system.errors import DexterError, InputError
from dexter.system.paths import AGENT_DIR_VARIABLE, agent_dir
from dexter.system.text import one_line

_POLL_SECONDS = 0.1
_ERROR_CHARS = 600


async def resume(run: str, caps: Mapping[str, float]) -> None:
    """Returns once it is at work or has ended. Raises its own words if it refuses."""
    name, words = _service(run), ["fanout", "--resume", run, *cap_flags(caps)]
    before, loop = await asyncio.to_thread(_updated, run), asyncio.get_running_loop()
    ended: asyncio.Future[str] = loop.create_future()

    def see_off(code: int) -> None:
        said = ""
        with suppress(OSError):
            said = services.log_path(name).read_text("utf-8", "replace")
        services.forget_unless_running(name)
        with suppress(RuntimeError):  # the server has ended
            loop.call_soon_threadsafe(ended.set_result, said.strip().rpartition("\n")[2])

    argv = [sys.executable, "-P", "-m", "dexter", *words]
    environment = os.environ | {AGENT_DIR_VARIABLE: str(agent_dir())}
    with services.starting(
        name, argv, environment, {}, hooks=services.Hooks(lambda _: None, see_off)
    ):
        pass
    while True:
        over, _ = await asyncio.wait([ended], timeout=_POLL_SECONDS)
        if await asyncio.to_thread(_updated, run) != before:
            return
        if over:
            raise DexterError(one_line(ended.result(), _ERROR_CHARS) or "It ended at once.")


async def stop(run: str) -> None:
    if not await asyncio.to_thread(services.stop, _service(run)):
        raise InputError("That run was not started from this page; press Ctrl+C where it runs.")


def _service(run: str) -> str:
    return f"fanout-{run}"


def _updated(run: str) -> list[int]:
    return [each.updated for each in fanouts(run)]
