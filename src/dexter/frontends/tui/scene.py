"""Laying out the live area."""

from typing import TYPE_CHECKING

from dexter.frontends.tui.focus import Focus
from dexter.frontends.tui.footer import footer_rows
from dexter.frontends.tui.keys import Input
from dexter.frontends.tui.lines import BLANK, Line, Span, line
from dexter.frontends.tui.screen import Frame
from dexter.system.text import one_line

if TYPE_CHECKING:
    from dexter.frontends.tui.app import App

MAX_EDITOR_ROWS = 16
MAX_QUEUE_ROWS = 4
_DRAFT_SHARE = 0.3
"""Of the height. Live rows that a resize pushes into the scrollback cannot be erased."""
_MIN_DRAFT_ROWS = 3
_MIN_ROWS_FOR_FOOTER = 6


class Scene:
    def __init__(self, app: "App") -> None:
        self._app = app
        self.footer: list[Span] = []
        self.mark_colour = "accent"
        self._focus = Focus(app)

    @property
    def animated(self) -> bool:
        return self._focus.may_quit or (self._app.work.busy and not self._app.dialogs.current)

    def compose(self, columns: int, height: int) -> tuple[list[Line], Frame]:
        app, room = self._app, max(1, height - 1)
        self._set_look(columns, height)
        finished, live = app.transcript.advance()
        statuses = [(text, "accent") for text in app.dialogs.statuses.values() if text]
        again = [(f"Press {app.keymap.hint('app.clear')} again to quit.", "warning")]
        below = footer_rows(again if self._focus.may_quit else [*statuses, *self.footer], columns)
        below = below[-(room // _MIN_ROWS_FOR_FOOTER) :] if room >= _MIN_ROWS_FOR_FOOTER else []
        below = [*app.dialogs.widget_rows(below=True)[: room // 3], *below]
        above = app.dialogs.widget_rows(below=False)
        room -= len(below)
        if dialog := app.dialogs.current:
            focus = dialog.frame(columns, room - 1, app.keymap, app.dialogs.behind)
        else:
            above += [*self._queue_rows(), *[self._working_row()] * app.work.busy]
            most = min(MAX_EDITOR_ROWS, room - min(len(above) + 1, room // 3))
            draft = max(_MIN_DRAFT_ROWS, int(height * _DRAFT_SHARE))
            focus = app.editor.frame(columns, most, draft, self.mark_colour, self._hint())
        upper = [*live, BLANK, *above]
        upper = upper[max(0, len(upper) - (room - len(focus.rows))) :]
        row, column = focus.caret or (0, 0)
        return finished, Frame([*upper, *focus.rows, *below], (len(upper) + row, column))

    def page(self, columns: int, height: int) -> list[Line] | None:
        if self._app.dialogs.current:  # a question must be seen
            self._focus.viewer = None
        self._set_look(columns, height)
        return self._focus.viewer.page(height, self._working_row()) if self._focus.viewer else None

    def question(self) -> tuple[object, list[str], bool] | None:
        if dialog := self._app.dialogs.current:
            choices = [line(f"  {c.label}  {c.detail}").text for c in dialog.choices or ()]
            how = ["Type the start of your choice."] * bool(choices)
            title = [line(text).text for text in dialog.title.split("\n")]
            return dialog, [*title, *choices, *how], dialog.secret
        return None if self._app.work.busy else (self, [], False)

    def hung_up(self) -> None:
        self._app.quit()

    def fault(self, text: str) -> None:
        self._focus.viewer = None
        self._app.transcript.note(text, "error")

    def press(self, pressed: Input) -> None:
        self._focus.press(pressed)

    def _set_look(self, columns: int, height: int) -> None:
        look = self._app.transcript.look
        look.columns, look.height, look.spinner = columns, height, self._app.work.activity.spinner
        look.expand_key = self._app.keymap.hint("app.tools.expand")

    def _working_row(self) -> Line:
        return self._app.work.activity.row(self._app.keymap.hint("app.interrupt"))

    def _queue_rows(self) -> list[Line]:
        queue = list(self._app.work.queue)
        rows = [
            line(
                ("Steering: " if w.steering else "Queued: ", "accent"), (one_line(w.text), "muted")
            )
            for w in queue[:MAX_QUEUE_ROWS]
        ]
        more = f"{len(queue) - len(rows)} more · " * (len(queue) > len(rows))
        key = self._app.keymap.hint("app.message.dequeue")
        return rows + [line((f"{more}{key} edits", "dim"))] * bool(queue)

    def _hint(self) -> str:
        if not self._app.work.busy:
            return "Ask for anything · / commands · @ files · ! shell"
        steer, queue = map(self._app.keymap.hint, ("tui.input.submit", "app.message.followUp"))
        return f"{steer} steers · {queue} queues"
