"""Funding a tethered run bit by bit, from a ledger that others spend from too."""

import asyncio
from contextlib import suppress

from dexter.guard.cluster_funds import ClusterFunds
from dexter.guard.room import Cap
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Standing

_RETRY_SECONDS = 0.2


class Funder:
    def __init__(self, run: Run, cluster_funds: ClusterFunds) -> None:
        self._run, self._cluster_funds = run, cluster_funds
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
        cluster_funds, needed = self._cluster_funds, standing.needed
        cluster_funds.note_standing(standing.spent)
        if self.tight or (
            needed is not None and needed.fits(cluster_funds.bounded(cluster_funds.funded))
        ):
            return
        if needed is not None:
            bare = needed - (standing.charged - standing.spent)
            if offer := cluster_funds.offer(needed, standing.wanted or needed, bare):
                self.tight = offer.tight
                await self._run.fund(cluster_funds.bounded(offer.total), final=bool(offer.tight))
                return
        # Two runs that kept what they do not use could wait for each other for ever.
        if not cluster_funds.funded.fits(standing.charged):
            cluster_funds.note_standing(standing.spent, await self._run.reclaim())
