"""The timeline in a terminal: choosing a node and a verb, and the verbs' questions."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct

from dexter.autonomy.timeline.graph import Node, Timeline
from dexter.frontends.timeline_text import Rows, when
from dexter.frontends.tui.appearance import Appearance
from dexter.frontends.tui.choices import Choice, starting_with
from dexter.frontends.tui.dialogs import Dialog
from dexter.frontends.tui.display import Display
from dexter.frontends.tui.keymap import load_keymap
from dexter.frontends.tui.keys import Input, Key, Report, Typed
from dexter.frontends.tui.lines import BLANK, Line, line, packed, wrap
from dexter.frontends.tui.screen import Frame
from dexter.frontends.tui.terminal import Terminal
from dexter.runtime.settings import load_settings
from dexter.system.errors import DexterError

T = TypeVar("T")
Verb = Literal["jump", "remove", "promote"]
_DETAIL_ROWS = 2


class Picked(Struct, frozen=True):
    verb: Verb
    target: str


class _View(ABC):
    """One thing that takes the keys until it has an answer."""

    animated = False

    def __init__(self, terminal: Terminal) -> None:
        self.answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.note = ""
        self.keymap = load_keymap(self._warn)
        self._display = Display(terminal, self)
        self._appearance = Appearance(self._display, self._warn)

    async def run(self) -> Any:
        self._appearance.follow(load_settings(), None)
        with self._display.opened():
            self._appearance.ask_terminal()
            try:
                return await self.answer
            finally:
                await self._appearance.settled()  # or the terminal's answer would reach the shell

    def compose(self, columns: int, height: int) -> tuple[list[Line], Frame]:
        return [], Frame([])

    def page(self, columns: int, height: int) -> list[Line] | None:
        return None

    def question(self) -> None:
        return None

    def press(self, pressed: Input) -> None:
        if isinstance(pressed, Report):
            self._appearance.on_report(pressed.text)
        elif isinstance(pressed, Key) and self.keymap.action(pressed.name, ["app.suspend"]):
            self._display.suspend()
        elif not self.answer.done():
            self.take(pressed)

    @abstractmethod
    def take(self, pressed: Input) -> None: ...

    def hung_up(self) -> None:
        if not self.answer.done():
            self.answer.set_result(None)

    def fault(self, text: str) -> None:
        if not self.answer.done():
            self.answer.set_exception(DexterError(text.replace(" and goes on", "")))

    def _warn(self, text: str) -> None:
        self.note = text


class _Question(_View):
    def __init__(self, terminal: Terminal, title: str, choices: Sequence[Choice[Any]]) -> None:
        super().__init__(terminal)
        self._dialog = Dialog(title, choices, len(choices) - 1, matching=starting_with)
        self.answer = self._dialog.answer

    def compose(self, columns: int, height: int) -> tuple[list[Line], Frame]:
        return [], self._dialog.frame(columns, height - 1, self.keymap)

    def take(self, pressed: Input) -> None:
        self._dialog.press(pressed, self.keymap)


class _Picker(_View):
    def __init__(self, terminal: Terminal, timeline: Timeline) -> None:
        super().__init__(terminal)
        self._timeline, self._rows = timeline, Rows(timeline)
        self._at = next((n for n, x in enumerate(timeline.nodes) if x.commit == timeline.head), 0)
        self._top, self._room = 0, 1

    def page(self, columns: int, height: int) -> list[Line]:
        node, hint = self._timeline.nodes[self._at], self.keymap.hint
        keys = (f"{hint('tui.select.confirm')} jumps", "p promotes", "r removes", "q quits")
        footer = packed([(text, "dim") for text in ("↑↓ move", *keys)], columns)
        facts = " · ".join(filter(None, [when(node), self._branch_of(node), node.reason]))
        detail = wrap([(self.note, "warning") if self.note else (facts, "muted")], columns)
        footer = [BLANK, *[*detail, BLANK][:_DETAIL_ROWS], *footer][: max(0, height - 3)]
        room = self._room = max(1, height - len(footer) - 1)
        self._top = max(0, self._at - room + 1, min(self._top, self._at, len(self._rows) - room))
        body = [self._row(n) for n in range(self._top, min(self._top + room, len(self._rows)))]
        title = line(("Timeline", "accent bold"), (f"  {self._at + 1} of {len(self._rows)}", "dim"))
        return [title, *body, *[BLANK] * (room - len(body)), *footer]

    def take(self, pressed: Input) -> None:
        actions = {
            "tui.select.up": lambda: self._go(self._at - 1),
            "tui.select.down": lambda: self._go(self._at + 1),
            "tui.select.pageUp": lambda: self._go(self._at - self._room),
            "tui.select.pageDown": lambda: self._go(self._at + self._room),
            "tui.editor.cursorLineStart": lambda: self._go(0),
            "tui.editor.cursorLineEnd": lambda: self._go(len(self._rows)),
            "tui.select.confirm": self._jump,
            "tui.select.cancel": self.hung_up,
        }
        letters = {
            "k": actions["tui.select.up"],
            "j": actions["tui.select.down"],
            "p": lambda: self._on_branch("promote"),
            "r": lambda: self._on_branch("remove"),
            "q": self.hung_up,
        }
        self.note = ""
        if isinstance(pressed, Key) and (action := self.keymap.action(pressed.name, actions)):
            actions[action]()
        for letter in pressed.text.lower() if isinstance(pressed, Typed) else "":
            if letter in letters and not self.answer.done():
                letters[letter]()

    def _row(self, number: int) -> Line:
        on = number == self._at
        spans = ("› " if on else "  ", "accent bold"), *self._rows.row(number).spans
        return Line(spans, "selectedBg" * on)

    def _go(self, number: int) -> None:
        self._at = max(0, min(number, len(self._rows) - 1))

    def _jump(self) -> None:
        self.answer.set_result(Picked("jump", self._timeline.nodes[self._at].commit))

    def _on_branch(self, verb: Verb) -> None:
        timeline = self._timeline
        branch = self._branch_of(timeline.nodes[self._at])
        if not branch:
            self.note = "This step is on no branch; jump to it to make one."
        elif verb == "promote" and branch == timeline.main:
            self.note = f"{branch} is the main line already."
        elif verb == "remove" and not any(
            b.removable for b in timeline.branches if b.name == branch
        ):
            self.note = f"{branch} is not one of Dexter's branches here."
        else:
            self.answer.set_result(Picked(verb, branch))

    def _branch_of(self, node: Node) -> str | None:
        """One that was forked here and has no column yet, else that of the node's column."""
        branches = self._timeline.branches
        forked = (b for b in branches if b.commit == node.commit and b.removable and not b.column)
        owning = (b for b in branches if b.column == node.column)
        return next((branch.name for branch in (*forked, *owning)), None)


async def pick(terminal: Terminal, timeline: Timeline) -> Picked | None:
    picked: Picked | None = await _Picker(terminal, timeline).run()
    return picked


async def ask(terminal: Terminal, title: str, choices: Sequence[Choice[T]]) -> T | None:
    """The last choice is selected, so it should be the one that changes nothing."""
    answer: T | None = await _Question(terminal, title, choices).run()
    return answer
