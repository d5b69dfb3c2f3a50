"""`/settings` and `/reload`."""

from typing import Any

from dexter.ai.model import THINKING_LEVELS
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.frontends.tui.commands.models import model_choices
from dexter.frontends.tui.keymap import load_keymap
from dexter.frontends.tui.theme import AUTOMATIC, load_theme, theme_files
from dexter.runtime.settings import load_settings, update_settings

_ON_OFF = [Choice(True, "on"), Choice(False, "off")]
_NOTIFY = [Choice(0, "never"), *(Choice(n, f"{n} seconds") for n in (5, 20, 60, 300))]


async def change(app: App, rest: str) -> None:
    now = load_settings()
    names = theme_files(packaged := app.appearance.packaged)
    themes = [Choice(AUTOMATIC, "follow the terminal"), *(Choice(n, n) for n in names)]
    levels = [Choice(level, level) for level in THINKING_LEVELS]
    offered: dict[str, tuple[str, Any, list[Choice[Any]]]] = {
        "theme": ("Theme", now.theme, themes),
        "hideThinkingBlock": ("Fold thinking", now.hide_thinking_block, _ON_OFF),
        "notifyAfterSeconds": ("Notify after a turn of", now.notify_after_seconds, _NOTIFY),
        "defaultModel": ("Model at the start", now.model, []),
        "defaultThinkingLevel": ("Thinking at the start", now.default_thinking_level, levels),
    }
    rows = [
        Choice(field, label, _shown(value, options))
        for field, (label, value, options) in offered.items()
    ]
    if not (field := await app.dialogs.pick("Settings", rows)):
        return
    label, present, options = offered[field]
    options = options or await model_choices(app)
    if (value := await app.dialogs.pick(label, options, present)) is None:
        return
    if field == "theme":
        load_theme(value, False, packaged)  # a broken one is not saved
    update_settings(
        **{field: value}, **({"defaultProvider": None} if field == "defaultModel" else {})
    )
    app.series.settings = load_settings(app.series.project.folder)
    app.apply_settings()
    app.transcript.note(f"{label}: {_shown(value, options)}.")


async def fold_thinking(app: App, rest: str) -> None:
    look = app.transcript.look
    look.fold_thinking = not look.fold_thinking
    state = "folded" if look.fold_thinking else "shown"
    app.transcript.note(f"Thinking is {state} from now on; {look.expand_key} shows all of it.")


async def reload(app: App, rest: str) -> None:
    await app.series.put_away()
    app.keymap = load_keymap(app.transcript.warn)
    await app.controls()
    app.transcript.note("Reloaded.")


def _shown(value: object, options: list[Choice[Any]]) -> str:
    return next(
        (choice.label for choice in options if choice.value == value), str(value or "not set")
    )
