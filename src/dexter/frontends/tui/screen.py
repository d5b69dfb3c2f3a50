"""Drawing inline: finished lines go into the scrollback once, above a live area that is redrawn."""

from collections.abc import Sequence

from msgspec import Struct

from dexter.frontends.tui.lines import Line, clip, fold, is_simple, split_at, width
from dexter.frontends.tui.terminal import Terminal
from dexter.frontends.tui.theme import Theme

_BEGIN, _END = "\x1b[?2026h\x1b[?25l", "\x1b[?2026l"
_SHOW_CURSOR = "\x1b[?25h"
# With wrapping off, a terminal that measures an emoji differently cannot add a row unknown to us.
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
# Erasing from the top left corner would make tmux copy the whole screen into its scrollback.
_ERASE_BELOW = "\x1b[K\x1b[C\x1b[J\r"


class Frame(Struct, frozen=True):
    rows: Sequence[Line]
    caret: tuple[int, int] | None = None
    """Row and column. The real cursor goes there, since input methods follow it."""


class Screen:
    def __init__(self, terminal: Terminal, theme: Theme) -> None:
        self._terminal, self.theme = terminal, theme
        self._rows: list[Line] = []
        self._cursor = 0, 0
        self._size = terminal.size()
        self._page: list[Line] = []
        self._stale = False

    def invalidate(self) -> None:
        """Have the next frame repaint every row."""
        self._stale = True

    def draw(self, finished: Sequence[Line], live: Frame) -> None:
        self._leave_page()
        columns, height = self._measure()
        cut = max(0, len(live.rows) - max(1, height - 1))
        caret = live.caret or (len(live.rows) - 1, 0)
        cut = min(cut, max(0, caret[0]))
        rows = [clip(row, columns) for row in live.rows[cut : cut + max(1, height - 1)]] or [Line()]
        cursor = min(max(0, caret[0] - cut), len(rows) - 1), min(caret[1], columns - 1)
        if not (finished or self._stale or rows != self._rows or cursor != self._cursor):
            return
        out = [_BEGIN, _up(self._cursor[0]), "\r"]
        if finished or self._stale:
            out += [_ERASE_BELOW, *(f"{self.theme.paint(row)}\r\n" for row in finished)]
            self._rows = []
        out.append(_NO_WRAP)
        out.append(
            "\r\n".join(
                "" if self._rows[n : n + 1] == [row] else self.theme.paint(row)
                for n, row in enumerate(rows)
            )
        )
        if len(rows) < len(self._rows):
            out += ["\r\n", _ERASE_BELOW, _up(1)]
        out += [_up(len(rows) - 1 - cursor[0]), self._to_column(rows[cursor[0]], cursor[1]), _WRAP]
        self._terminal.write("".join([*out, _SHOW_CURSOR if live.caret else "", _END]))
        self._rows, self._cursor, self._stale = rows, cursor, False

    def draw_page(self, rows: Sequence[Line]) -> None:
        """Fill the alternate screen, which leaves the scrollback as it is."""
        if not self._page:  # a live area left behind would be refolded out of our sight
            self.release([])
        self._terminal.use_alternate(True)
        columns, height = self._terminal.size()
        shown = [clip(row, columns) for row in rows[:height]]
        before = [] if self._stale else self._page
        changed = (
            f"\x1b[{n + 1}H{self.theme.paint(row)}"
            for n, row in enumerate(shown)
            if before[n : n + 1] != [row]
        )
        self._terminal.write("".join([_BEGIN, _NO_WRAP, *changed, _WRAP, _END]))
        self._page, self._stale = shown, False

    def release(self, finished: Sequence[Line]) -> None:
        """Print the last lines and remove the live area, so that another program can write."""
        self.draw(finished, Frame([]))
        self.forget()

    def forget(self) -> None:
        """Another program has had the terminal. Start afresh where the cursor is."""
        self._rows, self._cursor, self._stale = [], (0, 0), True

    def _to_column(self, row: Line, column: int) -> str:
        """Terminals disagree on the width of emoji, so there the terminal does the measuring."""
        before = split_at(row.text, column)[0]
        if is_simple(before):
            return f"\x1b[{column + 1}G"
        return f"\r{before}{_SAVE_CURSOR}\r{self.theme.paint(row)}{_RESTORE_CURSOR}"

    def _leave_page(self) -> None:
        if self._page:
            self._terminal.use_alternate(False)
            self._page, self._stale = [], True

    def _measure(self) -> tuple[int, int]:
        """A narrower terminal has refolded our rows, so more of them now lie above the cursor."""
        size = self._terminal.size()
        if size != self._size and self._rows:
            row, column = self._cursor
            above = sum(len(fold(line, size[0])) for line in self._rows[:row])
            before = split_at(self._rows[row].text, column + 1)[0]
            own = len(fold(Line(((before, ""),)), size[0])) - 1 if width(before) else 0
            self._cursor, self._stale = (above + own, 0), True
        self._size = size
        return size


def _up(rows: int) -> str:
    return f"\x1b[{rows}A" if rows > 0 else ""
