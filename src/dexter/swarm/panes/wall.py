"""A few panes shared by all of a batch's tasks: which task has which, and what it is shown."""

import asyncio
from collections.abc import Callable

from dexter.swarm.batch import Batch, Row
from dexter.swarm.ending import ending
from dexter.swarm.panes.feed import Feed
from dexter.system.errors import DexterError
from dexter.system.text import one_line, printable, well_formed

_TITLE_CHARS, _TASK_CHARS = 48, 300
_BOLD, _RED, _GREEN, _PLAIN = "\x1b[1m", "\x1b[31m", "\x1b[32m", "\x1b[m"
_NO_CURSOR = "\x1b[?25l"


class Wall:
    def __init__(self, batch: Batch, size: int, failed: Callable[[Exception], None]) -> None:
        self._failed = failed
        self._feeds: dict[Feed, Row | None] = {}
        try:
            for _ in range(size):
                self._feeds[feed := Feed()] = None
                feed.write(_NO_CURSOR, _title("waiting"))
        except OSError:
            for feed in self._feeds:
                feed.close()
            raise
        self.viewers = [feed.viewer for feed in self._feeds]
        self._all = list(self._feeds)
        self._unfinished = {row for row in batch.rows if not row.result}
        self._unseen: dict[Row, None] = {}
        """Those that run without a pane, the oldest first."""
        self._mid_line: set[Feed] = set()
        self.done = asyncio.Event()
        batch.watched = True
        batch.subscribe(self._changed)

    @property
    def count(self) -> int:
        return len(self._feeds)

    def keep_first(self, count: int) -> None:
        for feed in self._all[count:]:
            if feed in self._feeds:
                self._drop(feed)

    def _changed(self, row: Row) -> None:
        if row not in self._unfinished:
            return
        feed = next((feed for feed, shown in self._feeds.items() if shown is row), None)
        if row.result:
            self._unfinished.remove(row)
            self._unseen.pop(row, None)
            if feed:
                self._feeds[feed] = None
                colour = _GREEN if row.result.status == "done" else _RED
                title, gap = _title(f"{row.name}: {row.result.status}"), feed in self._mid_line
                self._write(feed, title, "\n" * gap, colour, ending(row), f"{_PLAIN}\n\n")
        elif feed:
            self._show(feed, row.progress.output)
        else:
            self._unseen[row] = None
        self._fill()
        if not self._unfinished:
            self.done.set()

    def _fill(self) -> None:
        for feed in [feed for feed, shown in self._feeds.items() if not shown]:
            if row := next(iter(self._unseen), None):
                del self._unseen[row]
                self._feeds[feed] = row
                self._mid_line.discard(feed)
                heading = one_line(f"{row.name}: {row.task.prompt}", _TASK_CHARS)
                self._write(feed, _title(heading), _BOLD, heading, f"{_PLAIN}\n")
                if doing := row.progress.activity:  # it has been at work unseen
                    self._show(feed, f"… {doing}\n")

    def _show(self, feed: Feed, output: str) -> None:
        if text := printable(well_formed(output)):
            (self._mid_line.discard if text.endswith("\n") else self._mid_line.add)(feed)
            self._write(feed, text)

    def _write(self, feed: Feed, *texts: str) -> None:
        try:
            if feed in self._feeds:
                feed.write(*texts)
        except OSError:
            self._drop(feed)
            self._failed(DexterError("A pane was closed; its task went on"))

    def _drop(self, feed: Feed) -> None:
        feed.close()
        if row := self._feeds.pop(feed):
            self._unseen[row] = None


def _title(text: str) -> str:
    """tmux reads `#[…]` in a title as a style, and some status lines expand `#(…)` too."""
    return f"\x1b]2;{one_line(text, _TITLE_CHARS).replace('#', '##')}\x1b\\"
