"""Questions that take the editor's place until they are answered. Extensions get these too."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from dexter.frontends.tui.bell import Bell
from dexter.frontends.tui.choices import Choice, ChoiceList, ranked, starting_with
from dexter.frontends.tui.editor.buffer import Buffer
from dexter.frontends.tui.editor.editor import Editor
from dexter.frontends.tui.editor.layout import Layout
from dexter.frontends.tui.keymap import Keymap
from dexter.frontends.tui.keys import Input, Key, Paste, Typed
from dexter.frontends.tui.lines import Line, line, paragraphs, wrap
from dexter.frontends.tui.screen import Frame
from dexter.frontends.tui.transcript.transcript import Transcript
from dexter.runtime.ui import UI

T = TypeVar("T")
MAX_WIDGET_ROWS = 10
MAX_ANSWER_CHARS = 10_000
TYPING_PAUSE_SECONDS = 1.0
_SHORT_LINES, _SHORT_CHARS = 5, 300
"""A longer question may not fit the screen."""


class Dialog(Generic[T]):
    """A line to type in. With `choices`, the line filters them."""

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice[T]] | None,
        selected: int = 0,
        secret: bool = False,
        matching: Callable[[Sequence[Choice[T]], str], Sequence[Choice[T]]] = ranked,
        typing: str = "Type to filter",
    ) -> None:
        self.title, self.choices, self.secret = title, choices, secret
        self._first_selected, self._matching, self._typing = selected, matching, typing
        self.buffer = Buffer()
        self.answer: asyncio.Future[T | str | None] = asyncio.get_running_loop().create_future()
        self._list = None if choices is None else ChoiceList(choices, selected)

    def press(self, pressed: Input, keymap: Keymap) -> None:
        before = self.buffer.text
        match pressed:
            case Typed(text) | Paste(text):
                self.buffer.insert(text.strip("\n").replace("\n", " ")[:MAX_ANSWER_CHARS])
            case Key(name):
                actions: dict[str, Callable[[], None]] = {
                    "tui.select.cancel": lambda: self.answer.set_result(None),
                    "tui.select.confirm": self._confirm,
                    **(self._list.actions if self._list else {}),
                    **self.buffer.actions,
                }
                if action := keymap.action(name, actions):
                    actions[action]()
            case _:
                pass
        if self.choices is not None and self.buffer.text != before:
            query = self.buffer.text.strip()
            self._list = (
                ChoiceList(self._matching(self.choices, query))
                if query
                else ChoiceList(self.choices, self._first_selected)
            )

    def frame(self, columns: int, height: int, keymap: Keymap, behind: int = 0) -> Frame:
        """`behind` other questions wait for this one."""
        heading, _, more = self.title.partition("\n")
        queue = f" · {behind} more to answer" * bool(behind)
        title = wrap([(heading, "accent bold"), (queue, "dim")], columns)
        title += paragraphs(more, "text", columns) if more else []
        if len(title) > (room := max(1, height - 4)):
            title[room - 1 :] = [line(("…", "dim"))] if room > 1 else title[:1]
        text = "•" * len(self.buffer.text) if self.secret else self.buffer.text
        layout = Layout(text, columns - 3)
        row, column = layout.place(self.buffer.caret)
        confirm, cancel = keymap.hint("tui.select.confirm"), keymap.hint("tui.select.cancel")
        keys = f"{confirm} accepts · {cancel} cancels"
        hint = "" if text else f"{self._typing} · {keys}" if self._list else keys
        typed = line(
            ("› ", "accent bold"), layout.rows[row][1], (hint, "dim"), fill="userMessageBg"
        )
        listed = self._list.rows(columns, height - len(title) - 1) if self._list else []
        return Frame([*title, typed, *listed], (len(title), 2 + column))

    def _confirm(self) -> None:
        if self._list is None:
            self.answer.set_result(self.buffer.text)
        elif self._list.selected:
            self.answer.set_result(self._list.selected.value)


class Dialogs(UI):
    interactive = True

    def __init__(
        self,
        redraw: Callable[[], None],
        editor: Editor,
        transcript: Transcript,
        bell: Bell,
        queue: Callable[[str], None],
    ) -> None:
        self._queue = queue
        self._redraw, self._editor, self._transcript, self._bell = redraw, editor, transcript, bell
        self._open: list[Dialog[Any]] = []
        self.statuses: dict[str, str] = {}
        self.widgets: dict[str, list[Line]] = {}
        self._below: dict[str, bool] = {}

    def widget_rows(self, below: bool) -> list[Line]:
        placed = (key for key in self.widgets if self._below.get(key, False) == below)
        return [row for key in placed for row in self.widgets[key]]

    def _place_widget(self, key: str, below: bool) -> None:
        self._below[key] = below

    def _set_title(self, title: str) -> None:
        self._bell.signal(f"\x1b]2;{title}\x1b\\")

    def _queue_command(self, name: str) -> bool:
        self._queue(name)
        return True

    @property
    def current(self) -> Dialog[Any] | None:
        """The oldest, so that a new question never catches keys meant for another."""
        return next((dialog for dialog in self._open if not dialog.answer.done()), None)

    @property
    def behind(self) -> int:
        """How many wait for the current one."""
        return max(0, sum(not dialog.answer.done() for dialog in self._open) - 1)

    async def pick(
        self, title: str, choices: Sequence[Choice[T]], current: T | None = None
    ) -> T | None:
        """A list that the user has asked for."""
        selected = next((n for n, choice in enumerate(choices) if choice.value == current), 0)
        answer: T | None = await self._show(Dialog(title, choices, selected))
        return answer

    async def select(self, title: str, options: Sequence[str]) -> str | None:
        choices = [Choice(option, str(option)) for option in options]
        return await self._ask(Dialog(str(title), choices)) if choices else None

    async def select_or_input(self, title: str, options: Sequence[str]) -> str | None:
        choices = [Choice(option, str(option)) for option in options]
        dialog = Dialog(str(title), choices, matching=_or_own_words, typing="Choose, or just type")
        answer: str | None = await self._ask(dialog)
        return answer

    async def confirm(self, title: str, message: str = "") -> bool:
        """`No` is selected, since the user may be about to press Enter for another reason."""
        choices, question = [Choice(True, "Yes"), Choice(False, "No")], f"{title}\n{message}"
        return bool(await self._ask(Dialog(question.strip(), choices, 1, matching=starting_with)))

    async def input(self, title: str, default: str = "", *, secret: bool = False) -> str | None:
        dialog: Dialog[str] = Dialog(str(title), None, secret=secret)
        dialog.buffer.set(str(default or "").replace("\n", " "))
        answer: str | None = await self._ask(dialog)
        return answer

    def set_draft(self, text: str) -> None:
        self._editor.put_back(str(text))
        self._redraw()

    def set_status(self, key: str, text: str | None) -> None:
        self.statuses[key] = str(text or "")
        self._redraw()

    def set_widget(self, key: str, lines: Sequence[str] | None) -> None:
        texts = "\n".join(map(str, [lines] if isinstance(lines, str) else lines or ()))
        self.widgets[key] = [line(text) for text in texts.split("\n")[:MAX_WIDGET_ROWS] if texts]
        self._redraw()

    async def _ask(self, dialog: Dialog[Any]) -> Any:
        """A question can come at any moment, so it lets a user who is typing come to a pause."""
        draft = ""
        while self._editor.buffer.text not in ("", draft):
            draft = self._editor.buffer.text
            await asyncio.sleep(TYPING_PAUSE_SECONDS)
        if dialog.title.count("\n") >= _SHORT_LINES or len(dialog.title) > _SHORT_CHARS:
            self._transcript.note(dialog.title, "text")  # nobody should agree to a part unseen
        self._bell.ring("has a question")
        return await self._show(dialog)

    async def _show(self, dialog: Dialog[Any]) -> Any:
        self._open.append(dialog)
        self._redraw()
        try:
            answer = await dialog.answer
            self._bell.attended()
            return answer
        finally:
            self._open.remove(dialog)
            self._redraw()


def _or_own_words(choices: Sequence[Choice[str]], query: str) -> list[Choice[str]]:
    return [*starting_with(choices, query), Choice(query, "Send what I typed")]
