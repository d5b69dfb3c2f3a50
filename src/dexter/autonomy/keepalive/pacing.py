"""Waiting out the rolling caps before a worker starts. Once it works, the ledger holds it back."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from dexter.autonomy import status_log
from dexter.autonomy.keepalive.news import News
from dexter.autonomy.pause import check_not_paused
from dexter.autonomy.repository import Repository
from dexter.guard import rolling
from dexter.guard.rolling import Charge, Window
from dexter.runtime.feature_settings import RollingCaps
from dexter.system.clock import epoch_ms

_POLL_SECONDS = 0.5
_HEADROOM = 0.1
"""With less of a cap free, a worker would hold the checkout only to wait."""


def windows_of(caps: RollingCaps) -> tuple[Window, ...]:
    named: list[tuple[Literal["cost", "tokens"], str, float | None]] = [
        ("cost", "hour", caps.max_cost_per_hour),
        ("cost", "day", caps.max_cost_per_day),
        ("tokens", "hour", caps.max_tokens_per_hour),
        ("tokens", "day", caps.max_tokens_per_day),
    ]
    return tuple(Window(u, per, rolling.SECONDS[per], most) for u, per, most in named if most)


class Pacing:
    def __init__(self, repository: Repository, caps: RollingCaps, news: News) -> None:
        self._repository, self._caps, self._news = repository, caps, news
        self._told_until = 0

    async def wait(self, give_up: Callable[[], bool] = lambda: False) -> None:
        """Until a worker may start. Raises `Paused`."""
        check_not_paused(self._repository)
        while (wait := self._longest())[0] > epoch_ms() and not give_up():
            until, cap = wait
            await self.announce(cap, until)
            # By the wall clock, which goes on while the machine sleeps.
            while (left := until - epoch_ms()) > 0 and not give_up():
                await asyncio.sleep(min(left / 1000, _POLL_SECONDS))
                check_not_paused(self._repository)

    async def admit(self) -> None:
        """Count a worker that is about to start."""
        await self.wait()
        brakes, now = status_log.brakes(self._repository), epoch_ms()
        since = now - rolling.SECONDS["hour"] * 1000
        workers = (*(started for started in brakes.workers if started >= since), now)
        status_log.keep_brakes(self._repository, replace(brakes, workers=workers))

    async def announce(self, cap: str, until: int) -> None:
        """Once, however many wait."""
        if epoch_ms() >= self._told_until:
            self._told_until = until
            when = time.strftime("%a %H:%M:%S", time.localtime(until / 1000))
            self._news.status_log.beat(f"waiting until {when} for {cap}")
            await self._news.announce("capped", f"Waiting until {when}, so as not to pass {cap}")

    def _longest(self) -> tuple[int, str]:
        most = self._caps.max_workers_per_hour
        starts = [Charge(started, 1, 0) for started in status_log.brakes(self._repository).workers]
        workers = Window("tokens", "hour", rolling.SECONDS["hour"], most)
        waits = [(workers.free_at(starts, 1), f"--max-workers-per-hour {most}")]
        if windows := windows_of(self._caps):
            charges = status_log.charges(self._repository)
            waits += ((w.free_at(charges, w.most * _HEADROOM), w.flag) for w in windows)
        return max(waits)
