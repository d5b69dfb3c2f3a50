"""Finding paths anywhere in the project. It works in slices, so that keys never wait for it."""

import asyncio
import heapq
import re
import time
from collections.abc import Callable

from dexter.frontends.tui.choices import rank
from dexter.frontends.tui.editor.paths import FRESH_SECONDS, Paths

MAX_OFFERS = 100
_RANKED_AT_ONCE = 1000


class PathSearch:
    def __init__(self, paths: Paths, on_found: Callable[[], None]) -> None:
        self._paths, self._on_found = paths, on_found
        self._index: list[str] | None = None
        self._found: list[str] = []
        self._wanted: str | None = None
        self._used_at = 0.0
        self._task: asyncio.Task[None] | None = None

    def best(self, word: str) -> list[str]:
        """What is known so far for a word in lower case. `on_found` is called when there is more.
        The tree is walked again after a pause in typing."""
        if not self._task and time.monotonic() - self._used_at > FRESH_SECONDS:
            self._index = self._wanted = None
        if self._wanted != word:
            self._wanted = word
            self._task = self._task or asyncio.create_task(self._work())
        self._used_at = time.monotonic()
        fits = _spread(word)
        return [path for path in self._found if fits(path.lower())]

    async def _work(self) -> None:
        if self._index is None:
            self._index = await self._paths.index()
        done = None
        while self._wanted and self._wanted != done:
            done = self._wanted
            self._found = list(map(self._paths.offered, await _search(self._index, done)))
        self._task, self._used_at = None, time.monotonic()
        self._on_found()


async def _search(paths: list[str], word: str) -> list[str]:
    """Those that hold the word, or if there are none, its letters in their order."""
    best: list[tuple[int, int, str]] = []
    for fits in (re.compile(re.escape(word)).search, _spread(word)):
        for start in range(0, len(paths), _RANKED_AT_ONCE):
            fitting = (
                path for path in paths[start : start + _RANKED_AT_ONCE] if fits(path.lower())
            )
            scored = ((rank(word, path.lower()), len(path), path) for path in fitting)
            best = heapq.nsmallest(MAX_OFFERS, [*best, *(one for one in scored if one[0])])
            await asyncio.sleep(0)
        if best:
            break
    return [path for *_, path in best]


def _spread(word: str) -> Callable[[str], object]:
    return re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, word))).match
