"""`/help`, `/hotkeys` and `/quit`."""

from dexter.frontends.tui.app import App
from dexter.frontends.tui.commands.listing import listing
from dexter.frontends.tui.keymap import ACTIONS

_SYNTAX = [
    ("/skill:name", "Load a skill; text after it is your request"),
    ("@path", "Send a file or an image with the prompt"),
    ("!command", "Run it in the shell, and show the model its output"),
    ("!!command", "Run it without telling the model"),
]
_MAIN_KEYS = ("tui.input.submit", "app.message.followUp", "tui.input.newLine", "app.interrupt")


async def show_help(app: App, rest: str) -> None:
    named = [(f"/{name}", about) for name, about in app.editor.completer.commands.items()]
    keys = [(app.keymap.hint(name), ACTIONS[name][1]) for name in (*_MAIN_KEYS, "app.tools.expand")]
    app.transcript.add(listing([*named, ("", ""), *_SYNTAX, ("", ""), *keys]))


async def show_keys(app: App, rest: str) -> None:
    bound = ((keys, ACTIONS[name][1]) for name, keys in app.keymap.keys.items() if keys)
    app.transcript.add(listing([(", ".join(keys), about) for keys, about in bound]))


async def leave(app: App, rest: str) -> None:
    app.quit()
