"""Finding paths anywhere in the project. It works in slices, so that keys never wait for it."""

import asyncio
import heapq
import itertools
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from dexter.frontends.tui.choices import rank
from dexter.tools.tree import walk

MAX_INDEXED_PATHS = 100_000
MAX_OFFERS = 100
FRESH_SECONDS = 5
_WALKED_AT_ONCE = 200
_RANKED_AT_ONCE = 1000


class PathSearch:
    def __init__(
        self, on_found: Callable[[], None], index: Callable[[], Awaitable[list[str]]] | None = None
    ) -> None:
        """`index` stands in for the walk, and gives each folder with its slash."""
        self._on_found, self._index = on_found, index
        self._paths: list[str] = []
        self._found: list[str] = []
        self._wanted: tuple[Path, str] | None = None
        self._root: Path | None = None
        self._used_at = 0.0
        self._task: asyncio.Task[None] | None = None

    def best(self, root: Path, word: str) -> list[str]:
        """What is known so far for a word in lower case. `on_found` is called when there is more.
        The tree is walked again after a pause in typing."""
        if not self._task and time.monotonic() - self._used_at > FRESH_SECONDS:
            self._root = self._wanted = None
        if self._wanted != (root, word):
            self._wanted = root, word
            self._task = self._task or asyncio.create_task(self._work())
        self._used_at = time.monotonic()
        fits = _spread(word)
        return [path for path in self._found if fits(path.lower())]

    async def _work(self) -> None:
        done = None
        while self._wanted and self._wanted != done:
            root, word = done = self._wanted
            if root != self._root:
                self._paths, self._root = (
                    await (self._index() if self._index else _index(root)),
                    root,
                )
            found = await _search(self._paths, word)
            self._found = [p + "/" * (not self._index and os.path.isdir(root / p)) for p in found]
        self._task, self._used_at = None, time.monotonic()
        self._on_found()


async def _index(root: Path) -> list[str]:
    paths, prefix = [], os.path.join(root, "")
    with suppress(OSError):
        for path in itertools.islice(walk(root), MAX_INDEXED_PATHS):
            paths.append(str(path).removeprefix(prefix))
            if len(paths) % _WALKED_AT_ONCE == 0:
                await asyncio.sleep(0)
    return paths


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
