"""The whole transcript with nothing folded. It has a screen of its own, since rows that are in the
scrollback can no longer change. Only the items in view are rendered."""

from dexter.frontends.tui.lines import BLANK, Line, fold, line
from dexter.frontends.tui.markdown.stream import MarkdownStream
from dexter.frontends.tui.transcript.items import Item, Prose
from dexter.frontends.tui.transcript.transcript import Transcript

_MAX_CACHED_ITEMS = 200
_LINES = {"up": -1, "down": 1, "enter": 1}
_PAGES = {"pageup": -1, "ctrl+b": -1, "pagedown": 1, "ctrl+f": 1}
Position = tuple[int, int]
"""An item's index, and a row of it."""


class _Growing:
    """The rows of text that is still arriving. Only its end is rendered anew."""

    def __init__(self, prose: Prose, columns: int) -> None:
        self.prose, self.columns = prose, columns
        self._stream = MarkdownStream(prose.style)
        self._rows: list[Line] = []
        self._finished_rows = self._read = 0

    def rows(self) -> list[Line]:
        if fresh := self.prose.pieces[self._read :]:
            self._read += len(fresh)
            self._stream.feed("".join(fresh))
            done, live = self._stream.render(self.columns)
            self._rows[self._finished_rows :] = _folded(done, self.columns)
            self._finished_rows = len(self._rows)
            self._rows += [*_folded(live, self.columns), BLANK]
        return self._rows


class Viewer:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._top: Position | None = None
        """None follows the end."""
        self._height = 1
        self._cache: dict[tuple[Item, int], list[Line]] = {}
        self._growing: _Growing | None = None

    def press(self, key: str) -> None:
        if key in ("home", "end"):
            self._top = (0, 0) if key == "home" else None
        elif by := _LINES.get(key) or _PAGES.get(key, 0) * max(1, self._height - 1):
            last = self._last_top()
            top = self._moved(self._top or last, by)
            self._top = top if top < last else None

    def page(self, height: int, status: Line) -> list[Line]:
        self._height = max(1, height - 1)
        index, skipped = self._top or self._last_top()
        rows: list[Line] = []
        while len(rows) < self._height and index < len(self._transcript.items):
            rows += self._rows(index)[skipped : skipped + self._height]
            index, skipped = index + 1, 0
        keys = [
            (f"{self._transcript.look.expand_key} closes", "text bold"),
            (" · ↑↓ PgUp PgDn Home End   ", "muted"),
        ]
        bar = line(*keys, *status.spans, fill="selectedBg")
        return [*(rows + [BLANK] * self._height)[: self._height], bar]

    def _last_top(self) -> Position:
        return self._moved((len(self._transcript.items), 0), -self._height)

    def _moved(self, position: Position, by: int) -> Position:
        index, row = min(position[0], len(self._transcript.items)), position[1] + by
        while row < 0 and index > 0:
            index -= 1
            row += len(self._rows(index))
        while index < len(self._transcript.items) and row >= len(self._rows(index)):
            row -= len(self._rows(index))
            index += 1
        return index, max(0, row)

    def _rows(self, index: int) -> list[Line]:
        item, look = self._transcript.items[index], self._transcript.look
        if isinstance(item, Prose) and not item.finished:
            growing = self._growing
            if not growing or (growing.prose, growing.columns) != (item, look.columns):
                growing = self._growing = _Growing(item, look.columns)
            return growing.rows()
        if (rows := self._cache.get((item, look.columns))) is None:
            rows = _folded(item.rows(look, expanded=True), look.columns)
            rows += [BLANK] * bool(rows)
            if len(self._cache) > _MAX_CACHED_ITEMS:
                self._cache.clear()
            if item.finished:
                self._cache[item, look.columns] = rows
        return rows


def _folded(rows: list[Line], columns: int) -> list[Line]:
    return [part for row in rows for part in fold(row, columns)]
