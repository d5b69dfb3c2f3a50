"""Which keys do what: the defaults, and the user's keybindings.json in pi's format."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from dexter.frontends.tui.keys import LINE_END, MODIFIERS, NAMED_KEYS, key_name
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.paths import Place

# Each action, with its default keys and what it does.
ACTIONS = {
    "tui.input.submit": ("enter", "Send; while the agent works, steer it"),
    "app.message.followUp": ("alt+enter", "Queue the message until the agent is done"),
    "app.message.dequeue": ("alt+up", "Take queued messages back to edit them"),
    "tui.input.newLine": ("ctrl+j shift+enter", "New line"),
    "tui.input.tab": ("tab", "Complete a command or a path"),
    "app.interrupt": ("escape", "Interrupt"),
    "app.clear": ("ctrl+c", "Clear the editor, else interrupt; twice to quit"),
    "app.exit": ("ctrl+d", "Quit, if the editor is empty"),
    "app.suspend": ("ctrl+z", "Suspend"),
    "app.tools.expand": ("ctrl+o", "Show all tool output and thinking"),
    "app.thinking.toggle": ("ctrl+t", "Fold or unfold thinking"),
    "app.thinking.cycle": ("shift+tab", "Next thinking level"),
    "app.model.select": ("ctrl+l", "Choose a model"),
    "app.history.search": ("ctrl+r", "Search earlier prompts"),
    "app.editor.external": ("ctrl+g", "Edit the prompt in $EDITOR"),
    "app.clipboard.pasteImage": ("ctrl+v alt+v", "Attach the clipboard's image"),
    "app.message.copy": ("ctrl+x", "Copy the last answer"),
    "app.session.new": ("", "As /new"),
    "app.session.resume": ("", "As /resume"),
    "app.session.tree": ("", "As /tree"),
    "app.session.fork": ("", "As /fork"),
    "tui.editor.cursorUp": ("up", "Up; from the first row, an earlier prompt"),
    "tui.editor.cursorDown": ("down", "Down; from the last row, a later prompt"),
    "tui.editor.historyPrevious": ("ctrl+p", "An earlier prompt"),
    "tui.editor.historyNext": ("ctrl+n", "A later prompt"),
    "tui.editor.cursorLeft": ("left ctrl+b", "Left"),
    "tui.editor.cursorRight": ("right ctrl+f", "Right"),
    "tui.editor.cursorWordLeft": ("alt+left ctrl+left alt+b", "A word left"),
    "tui.editor.cursorWordRight": ("alt+right ctrl+right alt+f", "A word right"),
    "tui.editor.cursorLineStart": ("home ctrl+a", "Start of the line"),
    "tui.editor.cursorLineEnd": ("end ctrl+e", "End of the line"),
    "tui.editor.deleteCharBackward": ("backspace shift+backspace", "Delete backward"),
    "tui.editor.deleteCharForward": ("delete ctrl+d", "Delete forward"),
    "tui.editor.deleteWordBackward": ("ctrl+w alt+backspace", "Cut a word backward"),
    "tui.editor.deleteWordForward": ("alt+d alt+delete", "Cut a word forward"),
    "tui.editor.deleteToLineStart": ("ctrl+u", "Cut to the start of the line"),
    "tui.editor.deleteToLineEnd": ("ctrl+k", "Cut to the end of the line"),
    "tui.editor.yank": ("ctrl+y", "Put back what was cut"),
    "tui.editor.undo": ("ctrl+-", "Undo"),
    "tui.select.up": ("up ctrl+p", "In a list: up"),
    "tui.select.down": ("down ctrl+n", "In a list: down"),
    "tui.select.pageUp": ("pageup", "In a list: a page up"),
    "tui.select.pageDown": ("pagedown", "In a list: a page down"),
    "tui.select.confirm": ("enter", "In a list: choose"),
    "tui.select.cancel": ("escape ctrl+c", "In a list: cancel"),
}
_ALIASES = {"esc": "escape", "return": "enter", "control": "ctrl", "option": "alt", "meta": "alt"}
_ALIASES |= {"opt": "alt", "cmd": "super", "del": "delete", "pgup": "pageup", "pgdn": "pagedown"}
_AT_LINE_END = ("tui.input.submit", "tui.select.confirm")
# Older pi files name an action by its last part, or by one of these.
_OLD_NAMES = {name.rpartition(".")[2].lower(): name for name in ACTIONS if "select." not in name}
_OLD_NAMES |= {
    "expandtools": "app.tools.expand",
    "togglethinking": "app.thinking.toggle",
    "cyclethinkinglevel": "app.thinking.cycle",
    "selectmodel": "app.model.select",
    "externaleditor": "app.editor.external",
    "newsession": "app.session.new",
}
del _OLD_NAMES["copy"]
_KNOWN = _OLD_NAMES | {name.lower(): name for name in ACTIONS}


class Keymap:
    def __init__(self, chosen: dict[str, list[str]] | None = None) -> None:
        """A key that the user gave to one action no longer has its default meaning there."""
        chosen = chosen or {}
        taken = {
            (key, _in_list(name))
            for name, keys in chosen.items()
            for key in keys
            if key not in ACTIONS[name][0].split()
        }
        self.keys = {
            name: [key for key in default.split() if (key, _in_list(name)) not in taken]
            for name, (default, _) in ACTIONS.items()
        } | chosen

    def action(self, key: str, among: Iterable[str]) -> str | None:
        if key == LINE_END:
            return next((name for name in among if name in _AT_LINE_END), None)
        return next((name for name in among if key in self.keys[name]), None)

    def hint(self, action: str) -> str:
        """The action's first key, as shown to the user."""
        return next(iter(self.keys[action]), "(no key)").replace("escape", "esc")


def load_keymap(warn: Callable[[str], None]) -> Keymap:
    """Actions that Dexter lacks are ignored, so that pi's file can be used as it is."""
    path = Place.KEYBINDINGS.path
    try:
        written = read_document(path, dict[str, Any])
    except InputError as error:
        warn(str(error))
        return Keymap()
    chosen = {}
    for name, value in written.items():
        if action := _KNOWN.get(name.strip().lower()):
            try:
                chosen[action] = [
                    _spelled(key) for key in (value if isinstance(value, list) else [value])
                ]
            except ValueError as error:
                warn(f"{path}: {name} keeps its keys, since {error} is no key such as ctrl+k.")
    return Keymap(chosen)


def _in_list(action: str) -> bool:
    return action.startswith("tui.select.")


def _spelled(key: object) -> str:
    text = key.lower().replace(" ", "") if isinstance(key, str) else ""
    *held, base = (_ALIASES.get(part, part) for part in re.split(r"(?<=\w)[+-]", text))
    if set(held) <= {"shift"} and (len(base) == 1 or base == "space"):
        raise ValueError(f"{key!r}, which types a character,")
    if not set(held) <= set(MODIFIERS) or (len(base) != 1 and base not in NAMED_KEYS):
        raise ValueError(repr(key))
    return key_name(base, sum(1 << MODIFIERS.index(name) for name in set(held)))
