"""`/copy` and `/export`."""

import asyncio
import base64

from dexter.frontends import export as formats
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.system import clipboard
from dexter.system.errors import DexterError
from dexter.system.text import one_line, well_formed
from dexter.system.units import plural


async def copy(app: App, rest: str) -> None:
    if rest not in ("", "code"):
        raise DexterError("Write /copy for the last answer, or /copy code for a code block of it")
    if not (text := (await app.controls()).last_answer):
        raise DexterError("There is no answer to copy yet")
    if rest and not (text := await _code_block(app, text) or ""):
        return
    data = well_formed(text).encode()
    app.display.signal(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    local = await asyncio.to_thread(clipboard.copy, data)
    size = plural(text.rstrip("\n").count("\n") + 1, "line")
    app.transcript.note(f"Copied {size}." if local else f"Sent {size} to the terminal's clipboard.")


async def export(app: App, rest: str) -> None:
    controls = await app.controls()
    path = formats.target(controls, rest.strip("'\""))
    if path.exists() and not await app.dialogs.confirm(f"Replace {path}?"):
        return
    await formats.write(controls, path)
    app.transcript.note(f"Wrote {path}.")


async def _code_block(app: App, answer: str) -> str | None:
    from markdown_it import MarkdownIt

    blocks = [token for token in MarkdownIt().parse(answer) if token.type == "fence"]
    if not blocks:
        raise DexterError("The last answer has no code block")
    choices = [Choice(block.content, one_line(block.content), block.info) for block in blocks]
    return blocks[0].content if len(blocks) == 1 else await app.dialogs.pick("Copy", choices)
