"""Other ways to fill the editor: history, `$EDITOR` and the clipboard."""

import os
import tempfile
from pathlib import Path

from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.frontends.tui.keys import MAX_PASTE_CHARS
from dexter.system import clipboard, foreground
from dexter.system.errors import DexterError
from dexter.system.files import read_user_text
from dexter.system.paths import Place
from dexter.system.text import one_line

_SEARCHED_CHARS = 1000


async def search_history(app: App, rest: str) -> None:
    choices = [Choice(text, one_line(text, _SEARCHED_CHARS)) for text in app.editor.history.prompts]
    if chosen := await app.dialogs.pick("Earlier prompts", choices):
        app.editor.put_back(chosen)


async def edit_elsewhere(app: App, rest: str) -> None:
    """The draft is out of the editor meanwhile, since a run that fails puts its queue there."""
    draft = app.editor.take()
    try:
        draft = await _edited(app, app.editor.pastes.expand(draft))
    finally:
        app.editor.put_back(draft)


async def paste_image(app: App, rest: str) -> None:
    path = Place.SPILL.path / f"clipboard-{os.urandom(4).hex()}.png"
    await clipboard.save_image(path)
    home = Path.home()
    shown = "~" / path.relative_to(home) if path.is_relative_to(home) else path
    app.editor.buffer.insert(f' @"{shown}" ' if app.editor.buffer.text else f'@"{shown}" ')


async def _edited(app: App, text: str) -> str:
    chosen = app.series.settings.external_editor
    editor = chosen or os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    cwd = app.series.controls.local_folder if app.series.controls else Path()
    with tempfile.TemporaryDirectory(prefix="dexter-") as folder:
        path = Path(folder, "prompt.md")
        path.write_text(text, "utf-8", "replace")
        # As git does: the variable is shell source, and may hold arguments.
        command = ["/bin/sh", "-c", f'{editor} "$@"', "sh", str(path)]
        with app.display.lent():
            code = await foreground.run(command, cwd, app.display.terminal.fds)
        if code:
            raise DexterError(f"`{editor}` exited with {code}, so the prompt is unchanged")
        return read_user_text(path, MAX_PASTE_CHARS).replace("\r\n", "\n").rstrip("\n")
