"""Funding a tethered run bit by bit, from a ledger that others spend from too."""

import asyncio
from contextlib import suppress

from dexter.guard.holding import Holding
from dexter.guard.room import Cap
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Standing

_RETRY_SECONDS = 0.2


class Funder:
    def __init__(self, run: Run, holding: Holding) -> None:
        self._run, self._holding = run, holding
        self._standing, self._news = Standing(), asyncio.Event()
        self.tight: Cap | None = None
        """The cap that has made the funds final."""

    def hear(self, standing: Standing) -> None:
        self._standing = standing
        self._news.set()

    async def serve(self) -> None:
        """Until cancelled."""
        while True:
            self._news.clear()
            await self._answer(self._standing)
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS):
                    await self._news.wait()

    async def _answer(self, standing: Standing) -> None:
        holding, needed = self._holding, standing.needed
        holding.note_standing(standing.spent)
        if self.tight or (needed is not None and needed.fits(holding.bounded(holding.funded))):
            return
        if needed is not None:
            bare = needed - (standing.charged - standing.spent)
            if offer := holding.offer(needed, standing.wanted or needed, bare):
                self.tight = offer.tight
                await self._run.fund(holding.bounded(offer.total), final=bool(offer.tight))
                return
        # Two runs that kept what they do not use could wait for each other for ever.
        if not holding.funded.fits(standing.charged):
            holding.note_standing(standing.spent, await self._run.reclaim())
