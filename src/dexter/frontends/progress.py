"""How far a batch has come, on stderr: a bar on a terminal, and a few lines anywhere else."""

from collections import Counter

from dexter.frontends.stdio import can_redraw, redraw_line, stderr_columns, tell
from dexter.guard.spend import Spend, cost_text
from dexter.swarm.batch import Batch, Row
from dexter.system.coalescer import Coalescer

_BAR_COLUMNS = 24
_PLAIN_LINES = 10


class ProgressBar:
    def __init__(self) -> None:
        self._live = can_redraw()
        self._coalescer = Coalescer(self._draw)
        self._total = self._lines = 0
        self._running: dict[int, Spend] = {}
        self._ended: set[int] = set()
        self._statuses: Counter[str] = Counter()
        self._settled = Spend()
        self._drawn = False

    def follow(self, batch: Batch) -> None:
        self._total = len(batch.rows)
        for row in batch.rows:
            self._count(row)
        self._lines = len(self._ended) * _PLAIN_LINES // self._total
        batch.subscribe(self._on_change)

    def tell(self, text: str) -> None:
        """A line above the bar."""
        drawn = self._drawn
        self._erase()
        tell(text)
        if drawn:
            self._draw()

    def close(self) -> None:
        self._coalescer.flush()
        self._erase()

    def _on_change(self, row: Row) -> None:
        self._count(row)
        due = len(self._ended) * _PLAIN_LINES // self._total
        if self._live:
            self._coalescer.changed()
        elif self._lines < due < _PLAIN_LINES and row.started is not None:
            self._lines = due
            tell(self._words())

    def _count(self, row: Row) -> None:
        if row.result and row.number not in self._ended:
            self._running.pop(row.number, None)
            self._ended.add(row.number)
            self._statuses[row.result.status] += 1
            self._settled += row.result.usage
        elif not row.result and row.started is not None:
            self._running[row.number] = row.progress.usage

    def _words(self) -> str:
        counts = {**self._statuses, "running": len(self._running)}
        words = [f"{counts.pop('done', 0):,}/{self._total:,} done"]
        words += [f"{count:,} {status}" for status, count in counts.items() if count]
        if (spend := sum(self._running.values(), self._settled)).requests:
            words.append(f"{spend.tokens:,} tokens" if spend.unpriced else cost_text(spend))
        return ", ".join(words)

    def _draw(self) -> None:
        room, words = stderr_columns() - 1, self._words()  # a full row would wrap
        width = min(_BAR_COLUMNS, room - len(words) - 1)
        filled = width * len(self._ended) // self._total
        bar = f"{'█' * filled}{'░' * (width - filled)} " if width > 0 else ""
        redraw_line((bar + words)[:room])
        self._drawn = True

    def _erase(self) -> None:
        if self._drawn:
            redraw_line("")
            self._drawn = False
