"""What could follow `/` and `@`."""

import asyncio
import heapq
import itertools
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from dexter.frontends.tui.choices import Choice, rank, ranked
from dexter.tools.tree import walk

MAX_INDEXED_PATHS = 50_000
MAX_OFFERS = 100
_FRESH_SECONDS = 5
_PATHS_BETWEEN_PAUSES = 200
_COMMAND = re.compile(r"/([\w:-]*)\Z")
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]*)"?|([^\s"]*))\Z')
_LAST_WORD = re.compile(r"(?<!\S)\S+\Z")
_REACH_CHARS = 1000


class Completer:
    def __init__(self, refresh: Callable[[], None]) -> None:
        self.cwd = Path()
        self.commands: Mapping[str, str] = {}
        """Each with its description."""
        self._refresh = refresh
        self._paths: list[tuple[str, str]] = []
        self._indexed_at = -float(_FRESH_SECONDS)
        self._indexing: asyncio.Task[None] | None = None

    def offers(self, before: str, forced: bool) -> tuple[int, list[Choice[str]]]:
        """Where the word at the caret starts, and what could replace it. `forced` completes any
        word as a path."""
        if command := _COMMAND.match(before):
            named = (Choice(f"/{name} ", name, about) for name, about in self.commands.items())
            fitting = [choice for choice in named if rank(command[1].lower(), choice.label)]
            return 0, [
                Choice(c.value, f"/{c.label}", c.detail) for c in ranked(fitting, command[1])
            ]
        near = max(0, len(before) - _REACH_CHARS)
        if mention := _MENTION.search(before, near):
            typed = mention[1] or mention[2] or ""
            listed = not typed or typed.startswith(("/", "~", "./", "../")) or typed.endswith("/")
            paths = self._beside(typed) if listed else self._anywhere(typed) or self._beside(typed)
            return mention.start(), [Choice(f"@{_quoted(path)}", path) for path in paths]
        if forced and (word := _LAST_WORD.search(before, near)):
            return word.start(), [Choice(_quoted(path), path) for path in self._beside(word[0])]
        return 0, []

    def _beside(self, typed: str) -> list[str]:
        """The names in the folder typed so far that go on as typed."""
        folder, slash, start = typed.rpartition("/")
        with (
            suppress(OSError, ValueError),
            os.scandir(self.cwd / os.path.expanduser(folder + slash)) as found,
        ):
            fitting = (
                entry.name + "/" * entry.is_dir()
                for entry in itertools.islice(found, MAX_INDEXED_PATHS)
                if entry.name.lower().startswith(start.lower()) and (start or entry.name[0] != ".")
            )
            return [
                folder + slash + name for name in heapq.nsmallest(MAX_OFFERS, fitting, str.lower)
            ]
        return []

    def _anywhere(self, typed: str) -> list[str]:
        if not self._indexing and time.monotonic() - self._indexed_at > _FRESH_SECONDS:
            self._indexing = asyncio.create_task(self._index())
        word = typed.lower()
        fitting = [pair for pair in self._paths if word in pair[0]]
        if not fitting:
            spread = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, word))).match
            fitting = [pair for pair in self._paths if spread(pair[0])]
        best = heapq.nsmallest(
            MAX_OFFERS, fitting, lambda p: (rank(word, p[0]) or 9, len(p[0]), p[0])
        )
        return [path + "/" * os.path.isdir(self.cwd / path) for _, path in best]

    async def _index(self) -> None:
        """In slices, so that keys are still answered in a large tree."""
        paths, root = [], os.path.join(self.cwd, "")
        with suppress(OSError):
            for count, path in enumerate(itertools.islice(walk(self.cwd), MAX_INDEXED_PATHS), 1):
                relative = str(path).removeprefix(root)
                paths.append((relative.lower(), relative))
                if count % _PATHS_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
        self._paths, self._indexed_at, self._indexing = paths, time.monotonic(), None
        self._refresh()


def _quoted(path: str) -> str:
    """A folder is left open, so that completing can go on inside it."""
    quote = '"' * any(map(str.isspace, path))
    return f"{quote}{path}" if path.endswith("/") else f"{quote}{path}{quote} "
