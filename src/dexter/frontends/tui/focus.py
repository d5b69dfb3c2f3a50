"""Sending each key to the part that has the focus: a question, the viewer or the editor."""

import time
from typing import TYPE_CHECKING

from dexter.frontends.tui.keys import MAX_PASTE_CHARS, Input, Key, Paste, Report, Typed
from dexter.frontends.tui.transcript.viewer import Viewer

if TYPE_CHECKING:
    from dexter.frontends.tui.app import App

SECOND_PRESS_SECONDS = 2.0
_AS_COMMAND = {
    "app.model.select": "/model",
    "app.message.copy": "/copy",
    "app.session.new": "/new",
    "app.session.resume": "/resume",
    "app.session.tree": "/tree",
    "app.session.fork": "/fork",
}


class Focus:
    def __init__(self, app: "App") -> None:
        self._app = app
        self.viewer: Viewer | None = None
        self._cleared, self._cleared_at = "", -SECOND_PRESS_SECONDS

    @property
    def may_quit(self) -> bool:
        return time.monotonic() - self._cleared_at < SECOND_PRESS_SECONDS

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
        elif self.viewer:
            self._press_in_viewer(self.viewer, pressed)
        elif isinstance(pressed, Typed):
            app.editor.type(pressed.text)
        elif isinstance(pressed, Paste):
            app.editor.paste(pressed.text)
        elif not (app.editor.press_in_offers(pressed.name, app.keymap) or self._act(pressed.name)):
            app.editor.press(pressed.name, app.keymap)

    def _press_in_viewer(self, viewer: Viewer, pressed: Input) -> None:
        if not isinstance(pressed, Key):  # the user has begun a prompt
            self.viewer = None
            self.press(pressed)
        elif self._means(pressed, "app.tools.expand", "app.interrupt", "app.clear"):
            self.viewer = None
            if self._means(pressed, "app.interrupt") and self._app.work.busy:
                self._app.work.interrupt()
        else:
            viewer.press(pressed.name)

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
        if self.may_quit:
            self._app.editor.remember(self._cleared)
            self._app.quit()
            return
        self._cleared = self._app.editor.take()
        self._app.editor.remember(self._cleared, lasting=False)
        if not self._cleared:
            self._app.work.interrupt()
        self._cleared_at = time.monotonic()

    def _open_viewer(self) -> None:
        self.viewer = Viewer(self._app.transcript)

    def _means(self, pressed: Input, *actions: str) -> bool:
        return isinstance(pressed, Key) and bool(self._app.keymap.action(pressed.name, actions))
