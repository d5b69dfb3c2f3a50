"""Handing out the items that are ready, until none is."""

import asyncio

from dexter.autonomy.keepalive import parallel, setbacks, trying, verdicts
from dexter.autonomy.keepalive.roadmap import Item
from dexter.autonomy.keepalive.run import Run


class Loop:
    def __init__(self, run: Run, width: int) -> None:
        self._run, self._width = run, width
        self._running: dict[asyncio.Task[None], str] = {}
        """With their items' keys."""
        self._loners: set[str] = set()
        """The items whose work has conflicted with another's."""

    async def work_through(self) -> None:
        """At a pause or an error, the attempts that are under way are finished first."""
        try:
            try:
                await self._hand_out()
            except Exception:
                await asyncio.gather(*self._running, return_exceptions=True)
                raise
        finally:
            for task in self._running:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def _hand_out(self) -> None:
        run, running = self._run, self._running
        while True:
            for task in [task for task in running if task.done()]:
                del running[task]
                task.result()
            if self._next():
                await run.pacing.wait(self._any_ended)
            if len(running) < self._width and not self._loners & {*running.values()}:
                async with run.turn:
                    await run.follow()
            if self._any_ended():
                continue
            if item := self._next():
                running[asyncio.create_task(self._advance(item))] = item.key
            elif running:
                await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            else:
                return

    def _any_ended(self) -> bool:
        return any(task.done() for task in self._running)

    def _next(self) -> Item | None:
        busy = set(self._running.values())
        if len(busy) >= self._width or busy & self._loners:
            return None
        item = next((item for item in self._run.roadmap.ready() if item.key not in busy), None)
        return None if item and item.key in self._loners and busy else item

    async def _advance(self, item: Item) -> None:
        """By one attempt."""
        run = self._run
        earlier = await setbacks.latest(run, item)
        if earlier and verdicts.is_last(run, earlier):
            async with run.turn:
                if current := run.roadmap.find(item.key):
                    await verdicts.block(run, current, earlier)
            return
        retry = f" (retry {len(earlier.event.signatures)} of {run.retries})" if earlier else ""
        run.news.tell(f"{item.title}{retry}")
        if self._width == 1 or item.key in self._loners:
            async with run.turn:
                tried = await trying.attempt(run, run.supervisor, item, earlier)
                await verdicts.conclude(run, item, tried, earlier)
        elif not await parallel.attempt(run, item, earlier):
            self._loners.add(item.key)
