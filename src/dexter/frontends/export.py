"""A branch of a session as a document. Nothing in it can run, or load anything from elsewhere."""

import os
import re
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.calls import call_words
from dexter.agent.session import entries
from dexter.ai.messages import (
    AssistantMessage,
    Block,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    UserMessage,
    blocks_of,
    text_of,
)
from dexter.guard.masking import Mask
from dexter.runtime.controls import Controls
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.text import backticks, one_line, printable, well_formed

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
IMAGE_TYPE = re.compile(r"image/(png|jpeg|gif|webp)")
_MARKUP = re.compile(r"[\\`*_\[\]<>&#!~|]")
_DIFF_CLASSES = {"+": "added", "-": "removed"}


class _Part(Struct, frozen=True):
    kind: Literal["user", "answer", "aside", "diff", "failure"]
    title: str
    text: str
    images: tuple[Image, ...] = ()


def as_markdown(title: str, branch: Iterable[entries.Entry], mask: Mask = str) -> str:
    """An answer is Markdown already. Everything else is fenced, so that it stays as it was."""
    pieces = [f"# {_plain(mask(title))}"]
    for part in _masked(_parts(branch), mask):
        pieces.append(f"{'##' if part.kind in ('user', 'answer') else '###'} {_plain(part.title)}")
        text = part.text.strip("\n")
        if text and not (part.kind == "answer" and _is_harmless(text)):
            fence = backticks(text)
            text = f"{fence}{'diff' * (part.kind == 'diff')}\n{text}\n{fence}"
        pieces += filter(None, [text, *("(an image)" for _ in part.images)])
    return "\n\n".join(pieces) + "\n"


def as_html(title: str, branch: Iterable[entries.Entry], mask: Mask = str) -> str:
    markdown = MarkdownIt("js-default", {"breaks": True}).disable("image")
    style = Path(__file__).with_name("export.css").read_text("utf-8")
    title, body = escape(one_line(mask(title))), []
    for part in _masked(_parts(branch), mask):
        text, heading = part.text, escape(one_line(part.title))
        pictures = "".join(
            f'<img alt="" src="data:{image.mime_type};base64,{escape(image.data)}">'
            for image in part.images
            if IMAGE_TYPE.fullmatch(image.mime_type)
        )
        if part.kind == "answer":
            body.append(f"<article>{markdown.render(text)}</article>")
        elif part.kind == "user":
            body.append(f'<section class="user">{escape(text)}{pictures}</section>')
        else:
            shown = _diff_html(text) if part.kind == "diff" else escape(text)
            details = f'<details class="{part.kind}"{" open" * (part.kind == "diff")}>'
            body.append(
                f"{details}<summary>{heading}</summary><pre>\n{shown}</pre>{pictures}</details>"
            )
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>",
            *body,
            "</html>\n",
        ]
    )


_WRITERS = {".html": as_html, ".htm": as_html, ".md": as_markdown}


def target(controls: Controls, given: str) -> Path:
    """The file for an export, whose ending chooses the format."""
    name = given or f"dexter-{controls.session.id[:8]}.html"
    path = controls.local_folder / os.path.expanduser(name)
    if path.suffix.lower() not in _WRITERS:
        raise InputError("Name a file that ends in .html or .md")
    return path


async def write(controls: Controls, path: Path) -> None:
    title, mask = controls.name or "A Dexter session", await controls.mask()
    text = _WRITERS[path.suffix.lower()](title, controls.log.branch(), mask)
    replace_file(path, well_formed(text).encode())


def _diff_html(diff: str) -> str:
    return "".join(
        f'<span class="{_DIFF_CLASSES.get(text[:1], "same")}">{escape(text)}\n</span>'
        for text in diff.split("\n")
    )


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _is_harmless(text: str) -> bool:
    """Without HTML, images or link definitions, which act on other answers too, and not leaving a
    code block open over what follows."""
    defined: dict[str, object] = {}
    tokens = MarkdownIt().enable("table").parse(f"{text}\n\n---", defined)
    kinds = {part.type for token in tokens for part in (token, *(token.children or ()))}
    active = defined.get("references") or kinds & {"html_block", "html_inline", "image"}
    return tokens[-1].type == "hr" and not active


def _masked(parts: Iterable[_Part], mask: Mask) -> Iterator[_Part]:
    """A transcript can be older than a secret. This comes before escaping, which hides a value."""
    for part in parts:
        yield replace(part, title=mask(printable(part.title)), text=mask(printable(part.text)))


def _parts(branch: Iterable[entries.Entry]) -> Iterator[_Part]:
    calls: dict[str, tuple[str, str]] = {}
    for entry in branch:
        match entry.message if isinstance(entry, entries.MessageEntry) else entry:
            case UserMessage() as said:
                yield _Part("user", "You", text_of(blocks_of(said)), _images(blocks_of(said)))
            case AssistantMessage() as reply:
                yield from _of_reply(reply)
                calls |= {call.id: _of_call(call) for call in reply.calls if reply.usable}
            case ToolResultMessage() as result:
                yield _of_result(result, *calls.pop(result.tool_call_id, (result.tool_name, "")))
            case entries.BashExecutionMessage(exclude_from_context=False) as ran:
                yield _Part("aside", f"You ran {ran.command}", ran.output)
            case entries.CustomMessageEntry(display=True, content=content):
                text = text_of(content)
                yield _Part("aside", "From an extension", text)
            case entries.Compaction(summary=summary) | entries.BranchSummary(summary=summary):
                yield _Part("aside", "Earlier messages were summarised", summary)
            case _:
                pass
    for title, given in calls.values():
        yield _Part("failure", title, f"{given}This call has no result.")


def _of_reply(reply: AssistantMessage) -> Iterator[_Part]:
    for block in reply.content:
        if isinstance(block, Text) and block.text.strip():
            yield _Part("answer", "Dexter", block.text)
        elif isinstance(block, Thinking) and block.thinking.strip():
            yield _Part("aside", "Thinking", block.thinking)
    if reply.error_message:
        yield _Part("failure", "The request failed", reply.error_message)


def _of_call(call: ToolCall) -> tuple[str, str]:
    """Its title, and what it was given that the title does not show."""
    name, asked = call_words(call.name, call.arguments)
    title = f"{name} {asked}".strip()
    given = call.arguments.get("content") or asked * (one_line(title) != title)
    return title, f"{given}\n\n" * bool(given)


def _of_result(result: ToolResultMessage, title: str, given: str) -> _Part:
    diff = result.details.get("diff") if isinstance(result.details, dict) else None
    if isinstance(diff, str) and not result.is_error:
        return _Part("diff", title, diff)
    text, images = given + text_of(result.content), _images(result.content)
    return _Part("failure" if result.is_error else "aside", title, text, images)


def _images(blocks: Iterable[Block]) -> tuple[Image, ...]:
    return tuple(block for block in blocks if isinstance(block, Image))
