"""The prompt's editor: keys in, rows out."""

from collections.abc import Callable

from dexter.frontends.tui.choices import ChoiceList
from dexter.frontends.tui.editor.buffer import PLACEHOLDER, Buffer
from dexter.frontends.tui.editor.completion import Completer
from dexter.frontends.tui.editor.history import History
from dexter.frontends.tui.editor.layout import Layout
from dexter.frontends.tui.editor.pastes import Pastes, looks_like_command
from dexter.frontends.tui.keymap import Keymap
from dexter.frontends.tui.keys import LINE_END
from dexter.frontends.tui.lines import Line, Span, line
from dexter.frontends.tui.screen import Frame
from dexter.system.text import one_line, printable

_PANEL = "userMessageBg"
_MARK_CELLS = 2
_ROOMY_ROWS = 8
"""With fewer rows than this to use, the panel has no padding."""


class Editor:
    def __init__(self, redraw: Callable[[], None], tell: Callable[[str], None]) -> None:
        self._tell = tell
        self.keeps_history = True
        self.buffer, self.pastes, self.history = Buffer(), Pastes(), History()
        self.completer = Completer(lambda: self._refresh_offers(redraw))
        self._offers: ChoiceList[str] | None = None
        self._offers_start = 0
        self._offering = False
        self._cells = 80
        self._top = 0
        self._actions: dict[str, Callable[[], None]] = {
            "tui.input.newLine": lambda: self.buffer.insert("\n"),
            "tui.input.tab": self._complete,
            "tui.editor.cursorUp": lambda: self._move_rows(-1),
            "tui.editor.cursorDown": lambda: self._move_rows(1),
            "tui.editor.historyPrevious": lambda: self._recall(1),
            "tui.editor.historyNext": lambda: self._recall(-1),
        }

    def remember(self, typed: str, lasting: bool = True) -> None:
        """Put it in the history. Unless it is `lasting`, it stays out of the file."""
        text = self.pastes.expand(typed)
        if text.strip() and (lasting or text not in self.history.prompts):
            self.history.add(text, keep=lasting and self.keeps_history)

    def type(self, text: str) -> None:
        self.buffer.insert(text)
        self._offer()

    def paste(self, text: str) -> None:
        leads = not self.buffer.text[: self.buffer.caret].strip()
        self.buffer.insert(self.pastes.collapse(printable(text), leads))
        self._dismiss()

    def load(self, text: str) -> None:
        self.buffer.set(self.pastes.recollapse(text))
        self._dismiss()

    def put_back(self, *texts: str) -> None:
        """Before whatever has been typed since. Only prompts are joined: a command would take
        the rest as its own, so it goes to the history instead."""
        if not texts:
            return
        parts = list(filter(None, [*map(self.pastes.recollapse, texts), self.buffer.text]))
        kept = [part for part in parts if not looks_like_command(part)] or parts[-1:]
        for command in (part for part in parts if part not in kept):
            self.remember(command)
            self._tell(f"Not run, and kept in the history: {one_line(command)}")
        self.buffer.set("\n\n".join(kept))
        self._dismiss()

    def take(self) -> str:
        """Empty the editor and return its text, with placeholders."""
        text = self.buffer.text
        self.load("")
        self.remember(self.history.rewind())
        return text

    def press_in_offers(self, key: str, keymap: Keymap) -> bool:
        """Say whether the list of completions has used up the key."""
        if not self._offers or key == LINE_END:  # a terminal that reads lines shows no list
            return False
        if action := keymap.action(key, self._offers.actions):
            self._offers.actions[action]()
        elif key == "escape":
            self._dismiss()
        elif keymap.action(key, ["tui.select.confirm"]):
            before = self.buffer.text
            self._accept()
            # A command runs at once, and so does a prompt whose last path was already whole.
            whole = self.buffer.text.strip() == before.strip()
            return not (whole or (self._offers_start == 0 and before.startswith("/")))
        else:
            return False
        return True

    def press(self, key: str, keymap: Keymap) -> None:
        if action := keymap.action(key, self._actions):
            self._actions[action]()
        elif action := keymap.action(key, self.buffer.actions):
            before = self.buffer.text
            self.buffer.actions[action]()
            (self._dismiss if self.buffer.text == before else self._offer)()

    def frame(self, columns: int, height: int, text_rows: int, colour: str, hint: str) -> Frame:
        text, self._cells = self.buffer.text, columns - _MARK_CELLS - 1
        layout = Layout(text, self._cells)
        row, column = layout.place(self.buffer.caret)
        padding = [Line(fill=_PANEL)] * (height >= _ROOMY_ROWS)
        room = height - 2 * len(padding)
        offers = self._offers.rows(columns, room - 1) if self._offers and room > 1 else []
        room = max(1, min(text_rows, room - len(offers)))
        self._top = max(0, min(max(self._top, row - room + 1), row, len(layout.rows) - room))
        shown = layout.rows[self._top : self._top + room]
        marks = ["›" if self._top == 0 else "↑", *" " * (len(shown) - 1)]
        if self._top + room < len(layout.rows):
            marks[-1] = "↓"
        colour = "bashMode" if text.startswith("!") else colour
        rows = [
            line(
                (f"{mark} ", f"{colour} bold"),
                *_spans(part),
                ("" if text else hint, "dim"),
                fill=_PANEL,
            )
            for mark, (_, part) in zip(marks, shown, strict=True)
        ]
        caret = len(padding) + row - self._top, _MARK_CELLS + column
        return Frame([*padding, *rows, *padding, *offers], caret)

    def _move_rows(self, by: int) -> None:
        layout = Layout(self.buffer.text, self._cells)
        row, column = layout.place(self.buffer.caret)
        if 0 <= row + by < len(layout.rows):
            self.buffer.move(layout.offset(row + by, column))
        else:
            self._recall(-by)

    def _recall(self, by: int) -> None:
        if (text := self.history.step(self.buffer.text, by)) is not None:
            self.load(text)
            if by > 0 and len(Layout(self.buffer.text, self._cells).rows) > 1:
                self.buffer.move(0)  # so that the next press goes further back

    def _complete(self) -> None:
        if not self._offers:
            self._offer(forced=True)
            if not self._offers or len(self._offers.choices) > 1:
                return
        self._accept()

    def _accept(self) -> None:
        assert self._offers and self._offers.selected
        self.buffer.replace(self._offers_start, self.buffer.caret, self._offers.selected.value)
        start = self._offers_start
        self._offer()
        self._offers_start = self._offers_start if self._offers else start

    def _offer(self, forced: bool = False) -> None:
        before = self.buffer.text[: self.buffer.caret]
        self._offers_start, choices = self.completer.offers(before, forced)
        self._offers, self._offering = ChoiceList(choices) if choices else None, True

    def _dismiss(self) -> None:
        self._offers, self._offering = None, False

    def _refresh_offers(self, redraw: Callable[[], None]) -> None:
        """A choice that the user has moved to stays selected."""
        if self._offering:
            old = self._offers
            self._offer()
            if old and self._offers and old.selected in self._offers.choices:
                choices = self._offers.choices
                if old.selected != old.choices[0]:
                    self._offers = ChoiceList(choices, choices.index(old.selected))
            redraw()


def _spans(text: str) -> list[Span]:
    spans, done = [], 0
    for found in PLACEHOLDER.finditer(text):
        spans += [(text[done : found.start()], "userMessageText"), (found[0], "accent")]
        done = found.end()
    return [*spans, (text[done:], "userMessageText")]
