"""`/copy` and `/export`."""

import asyncio
import base64
import os

from dexter.agent.session.entries import MessageEntry
from dexter.ai.messages import AssistantMessage
from dexter.frontends import export as formats
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.system import clipboard
from dexter.system.errors import DexterError
from dexter.system.files import replace_file
from dexter.system.text import one_line, well_formed
from dexter.system.units import plural

_WRITERS = {".html": formats.as_html, ".htm": formats.as_html, ".md": formats.as_markdown}


async def copy(app: App, rest: str) -> None:
    if rest not in ("", "code"):
        raise DexterError("Write /copy for the last answer, or /copy code for a code block of it")
    entries = reversed((await app.controls()).log.branch())
    messages = (entry.message for entry in entries if isinstance(entry, MessageEntry))
    answers = (m.text for m in messages if isinstance(m, AssistantMessage) and m.text.strip())
    if not (text := next(answers, None)):
        raise DexterError("There is no answer to copy yet")
    if rest and not (text := await _code_block(app, text)):
        return
    data = well_formed(text).encode()
    app.display.signal(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    local = await asyncio.to_thread(clipboard.copy, data)
    size = plural(text.rstrip("\n").count("\n") + 1, "line")
    app.transcript.note(f"Copied {size}." if local else f"Sent {size} to the terminal's clipboard.")


async def export(app: App, rest: str) -> None:
    controls = await app.controls()
    given = rest.strip("'\"") or f"dexter-{controls.session.id[:8]}.html"
    path = controls.session.cwd / os.path.expanduser(given)
    if not (write := _WRITERS.get(path.suffix.lower())):
        raise DexterError("Name a file that ends in .html or .md")
    if path.exists() and not await app.dialogs.confirm(f"Replace {path}?"):
        return
    text = write(controls.name or "A Dexter session", controls.log.branch(), await controls.mask())
    replace_file(path, well_formed(text).encode())
    app.transcript.note(f"Wrote {path}.")


async def _code_block(app: App, answer: str) -> str | None:
    from markdown_it import MarkdownIt

    blocks = [token for token in MarkdownIt().parse(answer) if token.type == "fence"]
    if not blocks:
        raise DexterError("The last answer has no code block")
    choices = [Choice(block.content, one_line(block.content), block.info) for block in blocks]
    return blocks[0].content if len(blocks) == 1 else await app.dialogs.pick("Copy", choices)
