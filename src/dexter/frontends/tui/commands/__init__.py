"""The built-in `/commands`, and the keys that do more than edit. Each loads on first use."""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from dexter.runtime import commands as added

if TYPE_CHECKING:
    from dexter.frontends.tui.app import App


class Command(Struct, frozen=True):
    function: str
    """`module.function` in this package. It takes the app and the text after the name."""
    description: str = ""
    at_once: bool = True
    """Otherwise it waits until the agent is done."""
    takes_text: bool = False

    async def run(self, app: "App", rest: str) -> None:
        module, _, name = self.function.partition(".")
        try:
            await getattr(importlib.import_module(f"{__name__}.{module}"), name)(app, rest)
        finally:
            app.refresh()


QUIT = Command("help.leave", "Quit")
BY_NAME = {
    "help": Command("help.show_help", "Show the commands"),
    "model": Command("models.choose_model", "Choose the model", takes_text=True),
    "thinking": Command(
        "models.choose_thinking", "Choose how hard the model thinks", takes_text=True
    ),
    "login": Command("login.log_in", "Store a provider's key, or sign in", takes_text=True),
    "logout": Command("login.log_out", "Remove a stored login", takes_text=True),
    "settings": Command("settings.change", "Change a setting"),
    "permissions": Command("guards.choose_mode", "Choose what runs unasked", takes_text=True),
    "trust": Command(
        "guards.review_trust", "Accept or decline the project's .dexter folder", at_once=False
    ),
    "new": Command("sessions.new", "Start a new session", at_once=False),
    "resume": Command(
        "sessions.resume", "Go on with an earlier session", at_once=False, takes_text=True
    ),
    "name": Command("sessions.name", "Name this session", takes_text=True),
    "session": Command("sessions.describe", "Show this session's file, size and spend"),
    "tree": Command("branches.move", "Go back to any point of this session", at_once=False),
    "fork": Command("branches.fork", "Start a new session from an earlier prompt", at_once=False),
    "rewind": Command(
        "rewind.rewind", "Take back code, conversation or both, to a prompt", at_once=False
    ),
    "compact": Command(
        "sessions.compact",
        "Summarise older messages, with an optional focus",
        at_once=False,
        takes_text=True,
    ),
    "copy": Command(
        "sharing.copy", "Copy the last answer; `/copy code` picks a code block", takes_text=True
    ),
    "export": Command(
        "sharing.export", "Write this session to a .html or .md file", takes_text=True
    ),
    "tmux": Command(
        "panes.describe_or_switch",
        "Say how to watch subagents in tmux; takes on or off",
        takes_text=True,
    ),
    "reload": Command(
        "settings.reload", "Read settings, keys, themes and extensions again", at_once=False
    ),
    "hotkeys": Command("help.show_keys", "Show the keys"),
    "quit": QUIT,
}
SHORTCUTS = {
    "app.thinking.cycle": Command("models.next_thinking"),
    "app.thinking.toggle": Command("settings.fold_thinking"),
    "app.history.search": Command("prompting.search_history"),
    "app.editor.external": Command("prompting.edit_elsewhere"),
    "app.clipboard.pasteImage": Command("prompting.paste_image"),
}
FIRST_RUN = Command("first_run.set_up")
PICK_FIRST_SESSION = Command("sessions.pick_first")


def descriptions(extra: Mapping[str, added.Command]) -> dict[str, str]:
    own = {name: command.description for name, command in BY_NAME.items()}
    return own | {name: command.description for name, command in extra.items()}
