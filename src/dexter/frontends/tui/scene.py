"""Laying out the live area, and sending each key to the part that has the focus."""

import time
from typing import TYPE_CHECKING

from dexter.frontends.tui.footer import footer_rows
from dexter.frontends.tui.keys import MAX_PASTE_CHARS, Input, Key, Paste, Report, Typed
from dexter.frontends.tui.lines import BLANK, Line, Span, line
from dexter.frontends.tui.screen import Frame
from dexter.frontends.tui.transcript.viewer import Viewer
from dexter.system.text import one_line

if TYPE_CHECKING:
    from dexter.frontends.tui.app import App

SECOND_PRESS_SECONDS = 2.0
MAX_EDITOR_ROWS = 16
MAX_QUEUE_ROWS = 4
_DRAFT_SHARE = 0.3
"""Of the height. Live rows that a resize pushes into the scrollback cannot be erased."""
_MIN_DRAFT_ROWS = 3
_MIN_ROWS_FOR_FOOTER = 6
_AS_COMMAND = {
    "app.model.select": "/model",
    "app.message.copy": "/copy",
    "app.session.new": "/new",
    "app.session.resume": "/resume",
    "app.session.tree": "/tree",
    "app.session.fork": "/fork",
}


class Scene:
    def __init__(self, app: "App") -> None:
        self._app = app
        self.footer: list[Span] = []
        self.mark_colour = "accent"
        self._viewer: Viewer | None = None
        self._cleared_at = -SECOND_PRESS_SECONDS

    @property
    def animated(self) -> bool:
        return self._may_quit or (self._app.work.busy and not self._app.dialogs.current)

    @property
    def _may_quit(self) -> bool:
        return time.monotonic() - self._cleared_at < SECOND_PRESS_SECONDS

    def compose(self, columns: int, height: int) -> tuple[list[Line], Frame]:
        app, room = self._app, max(1, height - 1)
        self._set_look(columns)
        finished, live = app.transcript.advance()
        statuses = [(text, "accent") for text in app.dialogs.statuses.values() if text]
        again = [(f"Press {app.keymap.hint('app.clear')} again to quit.", "warning")]
        below = footer_rows(again if self._may_quit else [*statuses, *self.footer], columns)
        below = below[-(room // _MIN_ROWS_FOR_FOOTER) :] if room >= _MIN_ROWS_FOR_FOOTER else []
        above = [row for rows in app.dialogs.widgets.values() for row in rows]
        room -= len(below)
        if dialog := app.dialogs.current:
            focus = dialog.frame(columns, room - 1, app.keymap)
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
            self._viewer = None
        self._set_look(columns)
        return self._viewer.page(height, self._working_row()) if self._viewer else None

    def question(self) -> tuple[object, list[str], bool] | None:
        if dialog := self._app.dialogs.current:
            choices = [line(f"  {c.label}  {c.detail}").text for c in dialog.choices or ()]
            how = ["Type a part of your choice."] * bool(choices)
            title = [line(text).text for text in dialog.title.split("\n")]
            return dialog, [*title, *choices, *how], dialog.secret
        return None if self._app.work.busy else (self, [], False)

    def hung_up(self) -> None:
        self._app.quit()

    def fault(self, text: str) -> None:
        self._viewer = None
        self._app.transcript.note(text, "error")

    def press(self, pressed: Input) -> None:
        app = self._app
        if not self._means(pressed, "app.clear"):
            self._cleared_at = -SECOND_PRESS_SECONDS
        if isinstance(pressed, Report):
            app.appearance.on_report(pressed.text)
        elif isinstance(pressed, Paste) and pressed.too_large:
            app.transcript.warn(
                f"The paste is larger than {MAX_PASTE_CHARS >> 20} MB; name a file instead."
            )
        elif self._means(pressed, "app.suspend"):
            app.display.suspend()
        elif dialog := app.dialogs.current:
            dialog.press(pressed, app.keymap)
        elif self._viewer:
            self._press_in_viewer(self._viewer, pressed)
        elif isinstance(pressed, Typed):
            app.editor.type(pressed.text)
        elif isinstance(pressed, Paste):
            app.editor.paste(pressed.text)
        elif not (app.editor.press_in_offers(pressed.name, app.keymap) or self._act(pressed.name)):
            app.editor.press(pressed.name, app.keymap)

    def _press_in_viewer(self, viewer: Viewer, pressed: Input) -> None:
        if isinstance(pressed, Typed) and "q" in pressed.text:
            self._viewer = None
            self._app.editor.type(pressed.text.partition("q")[2])
        elif self._means(pressed, "app.tools.expand", "app.interrupt", "app.clear"):
            self._viewer = None
            if self._means(pressed, "app.interrupt") and self._app.work.busy:
                self._app.work.interrupt()
        else:
            viewer.press(pressed)

    def _act(self, key: str) -> bool:
        """Say whether the key belongs to the app rather than the editor."""
        app = self._app
        actions = {
            "tui.input.submit": lambda: app.sender.send(steer=True),
            "app.message.followUp": lambda: app.sender.send(steer=False),
            "app.message.dequeue": app.work.take_back,
            "app.interrupt": app.work.interrupt,
            "app.clear": self._clear,
            "app.tools.expand": self._open_viewer,
            **app.shortcuts,
            **({} if app.editor.buffer.text else {"app.exit": app.quit}),
        }
        if action := app.keymap.action(key, actions):
            actions[action]()
        elif action := app.keymap.action(key, _AS_COMMAND):
            app.sender.dispatch(_AS_COMMAND[action], steer=False)
        return action is not None

    def _clear(self) -> None:
        if self._may_quit:
            self._app.quit()
        elif not self._app.editor.take():
            self._app.work.interrupt()
        self._cleared_at = time.monotonic()

    def _open_viewer(self) -> None:
        self._viewer = Viewer(self._app.transcript)

    def _means(self, pressed: Input, *actions: str) -> bool:
        return isinstance(pressed, Key) and bool(self._app.keymap.action(pressed.name, actions))

    def _set_look(self, columns: int) -> None:
        look = self._app.transcript.look
        look.columns, look.spinner = columns, self._app.work.activity.spinner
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
