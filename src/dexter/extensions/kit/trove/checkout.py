"""The files that may be indexed and shown, and how to tell that one has changed."""

import os
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dexter.agent.tool import ToolError
from dexter.extensions.kit.trove.languages import language_of
from dexter.guard.places import Places, real, within
from dexter.system.paths import agent_dir
from dexter.tools import tree

MAX_FILES = 200_000
MAX_FILE_BYTES = 1024 * 1024
MAX_MEAN_LINE_BYTES = 500
"""Beyond this a file is minified, or data."""
_UNWRAPPED = (".md", ".mdx", ".rst", ".adoc")
"""Prose, in which a paragraph may be one line."""
SETTLE_SECONDS = 2.0
"""The coarsest clock of a file system. Within one tick, a second edit leaves the same times."""
UNSETTLED = ""


class Checkout:
    """Paths are from `root`."""

    def __init__(self, places: Places, may_read: Callable[[Path], bool]) -> None:
        self.root, self._places, self._may_read = places.project, places, may_read
        self.oversized: list[str] = []
        """The source files that `stamps` found too large."""

    def stamps(self, stop: threading.Event) -> dict[str, str]:
        """For each file, what any change to it alters, or `UNSETTLED`. A working directory that
        its repository ignores becomes the root."""
        found, cwd = self._walked(stop), self._places.cwd
        own = f"{cwd.relative_to(self.root)}/"
        if cwd != self.root and not any(path.startswith(own) for path in found):
            with suppress(StopIteration):
                next(path for path in tree.walk(cwd) if path.is_file())
                self.root = cwd
                return self._walked(stop)
        return found

    def allows(self, path: str) -> bool:
        """A file of keys never is, even where the agent could read it."""
        return not self._places.holds_keys(self.root / path) and self._may_read(self.root / path)

    def text(self, path: str) -> str:
        """Nothing for what is not source or prose, or lies behind a symlink."""
        file = self.root / path
        with suppress(OSError):
            if real(file) == file and file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
                data = file.read_bytes()
                dense = len(data) > MAX_MEAN_LINE_BYTES * (data.count(b"\n") + 1)
                if b"\0" not in data and (not dense or path.lower().endswith(_UNWRAPPED)):
                    return data.decode("utf-8-sig", "replace")
        return ""

    def shown(self, path: str) -> str:
        """As `read` takes it."""
        cwd = self._places.cwd
        return path if cwd == self.root else os.path.relpath(self.root / path, cwd)

    def _walked(self, stop: threading.Event) -> dict[str, str]:
        settled = time.time() - SETTLE_SECONDS
        start, ours = len(os.path.join(self.root, "")), real(agent_dir())
        skipped = () if within(self.root, ours) else (f"{ours}/",)
        found: dict[str, str] = {}
        self.oversized = []
        for name in map(str, tree.walk(self.root)):
            if stop.is_set():
                break
            with suppress(OSError):
                facts = os.lstat(name)
                if (
                    stat.S_ISREG(facts.st_mode)
                    and name.isprintable()
                    and not name.startswith(skipped)
                ):
                    stamp = (
                        f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns} {facts.st_ino}"
                    )
                    found[name[start:]] = stamp if facts.st_ctime < settled else UNSETTLED
                    if facts.st_size > MAX_FILE_BYTES and language_of(name):
                        self.oversized.append(name[start:])
            if len(found) > MAX_FILES:
                raise ToolError(
                    f"{self.root} has more than {MAX_FILES:,} files that no ignore file names; "
                    "use grep and find."
                )
        return found
