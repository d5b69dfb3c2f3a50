"""Text with a caret. It moves by what the user sees as one character."""

import re
from collections import deque
from collections.abc import Callable

from dexter.frontends.tui.lines import graphemes

PLACEHOLDER = re.compile(r"\[paste #\d+[^\[\]\n]{0,40}\]")
"""Stands for something large, and is passed over and deleted whole."""
_UNDO_STEPS = 200
_REACH_CHARS = 128
_WORD_AHEAD = re.compile(r"\W*\w*")


class Buffer:
    def __init__(self) -> None:
        self.text = ""
        self.caret = 0
        self._cut = ""
        self._undo: deque[tuple[str, int]] = deque(maxlen=_UNDO_STEPS)
        self._last = ""
        """The kind of the last change, so that a run of typing or cutting counts as one."""
        self.actions: dict[str, Callable[[], None]] = {
            "tui.editor.cursorLeft": lambda: self.move(self._left()),
            "tui.editor.cursorRight": lambda: self.move(self._right()),
            "tui.editor.cursorWordLeft": lambda: self.move(self._word_left()),
            "tui.editor.cursorWordRight": lambda: self.move(self._word_right()),
            "tui.editor.cursorLineStart": lambda: self.move(self._line_start()),
            "tui.editor.cursorLineEnd": lambda: self.move(self._line_end()),
            "tui.editor.deleteCharBackward": lambda: self.replace(self._left(), self.caret, ""),
            "tui.editor.deleteCharForward": lambda: self.replace(self.caret, self._right(), ""),
            "tui.editor.deleteWordBackward": lambda: self._cut_to(self._word_left()),
            "tui.editor.deleteWordForward": lambda: self._cut_to(self._word_right()),
            "tui.editor.deleteToLineStart": lambda: self._cut_to(
                min(self._line_start(), self._left())
            ),
            "tui.editor.deleteToLineEnd": lambda: self._cut_to(
                max(self._line_end(), self._right())
            ),
            "tui.editor.yank": lambda: self.replace(self.caret, self.caret, self._cut),
            "tui.editor.undo": self._take_back,
        }

    def insert(self, text: str) -> None:
        self.replace(self.caret, self.caret, text, "typing" if text.isalnum() else "")

    def set(self, text: str) -> None:
        self.replace(0, len(self.text), text)

    def replace(self, start: int, end: int, text: str, kind: str = "") -> None:
        if self.text[start:end] != text and not (kind and kind == self._last):
            self._undo.append((self.text, self.caret))
        self.text = self.text[:start] + text + self.text[end:]
        self.caret, self._last = start + len(text), kind

    def move(self, to: int) -> None:
        self.caret, self._last = self._outside(to), ""

    def _take_back(self) -> None:
        if self._undo:
            self.text, self.caret = self._undo.pop()
            self._last = ""

    def _cut_to(self, to: int) -> None:
        start, end = sorted((self.caret, to))
        earlier, piece = self._cut * (self._last == "cutting"), self.text[start:end]
        if piece:
            self._cut = piece + earlier if to < self.caret else earlier + piece
            self.replace(start, end, "", "cutting")

    def _left(self) -> int:
        *_, last = "", *graphemes(self.text[max(0, self.caret - _REACH_CHARS) : self.caret])
        return self._outside(self.caret - len(last))

    def _right(self) -> int:
        first = next(iter(graphemes(self.text[self.caret : self.caret + _REACH_CHARS])), "")
        return self._outside(self.caret + len(first))

    def _word_left(self) -> int:
        return self._outside(self.caret - _word_length(self.text[: self.caret][::-1], 0))

    def _word_right(self) -> int:
        return self._outside(self.caret + _word_length(self.text, self.caret))

    def _line_start(self) -> int:
        return self.text.rfind("\n", 0, self.caret) + 1

    def _line_end(self) -> int:
        end = self.text.find("\n", self.caret)
        return len(self.text) if end < 0 else end

    def _outside(self, to: int) -> int:
        """The position, moved on in its direction if it lies within a placeholder or a grapheme."""
        start = max(0, to - _REACH_CHARS)
        spans = [
            found.span() for found in PLACEHOLDER.finditer(self.text, start, to + _REACH_CHARS)
        ]
        for grapheme in graphemes(self.text[start : to + _REACH_CHARS]):
            spans.append((start, start := start + len(grapheme)))
        inside = next((span for span in spans if span[0] < to < span[1]), (to, to))
        return inside[to > self.caret]


def _word_length(text: str, at: int) -> int:
    found = _WORD_AHEAD.match(text, at)
    assert found
    return len(found[0])
