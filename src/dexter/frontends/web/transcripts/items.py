"""What the page shows of one entry of a session: in brief for the list, or whole."""

import json
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from dexter.agent import skill_text
from dexter.agent.calls import call_words, unwrapped
from dexter.agent.session import entries
from dexter.ai import messages
from dexter.ai.messages import Block, Image, Text, Thinking, ToolCall, blocks_of, text_of
from dexter.extensions.subagents.request import call_line
from dexter.frontends.export import IMAGE_TYPE
from dexter.frontends.web.cleaning import exact, masked, prose
from dexter.frontends.web.markdown import Tree
from dexter.frontends.web.transcripts.children import Child, finished
from dexter.guard.masking import Masker
from dexter.runtime.toolbox import SUBAGENT

LINE_CHARS, BRIEF_CHARS, WHOLE_CHARS = 200, 1500, 200_000
MAX_ARGUMENTS = 100
_ENDINGS = {"aborted": "The reply was interrupted", "length": "The reply reached its length limit"}
Kind = Literal["user", "reply", "aside", "call", "result", "failure", "mark"]


class Item(Struct, frozen=True, omit_defaults=True):
    at: int
    """Where its entry starts in the file."""
    kind: Kind
    title: str = ""
    text: str = ""
    cut: bool = False
    """There is more of it."""
    tree: Tree | None = None
    call: str = ""
    """The id that a call shares with its result."""
    arguments: tuple[tuple[str, str], ...] = ()
    diff: str = ""
    failed: bool = False
    images: tuple[str, ...] = ()
    """As `data:` addresses."""
    children: tuple[Child, ...] = ()


class Reader:
    def __init__(self, masks: Masker, cwd: str, *, whole: bool) -> None:
        self._masks, self._inside, self._whole = masks, f"{cwd}/", whole

    def items(self, entry: entries.Entry, at: int) -> Iterator[Item]:
        match entry.message if isinstance(entry, entries.MessageEntry) else entry:
            case messages.UserMessage() as said:
                text = skill_text.folded(text_of(blocks := blocks_of(said)))
                yield self._said(at, "user", "", text, blocks)
            case messages.AssistantMessage() as reply:
                yield from self._reply(at, reply)
            case messages.ToolResultMessage() as result:
                yield self._result(at, result)
            case entries.BashExecutionMessage(exclude_from_context=False) as ran:
                yield self._aside(at, f"You ran {self.line(ran.command)}", ran.output)
            case entries.CustomMessageEntry(display=True, content=content):
                text = text_of(content)
                yield self._aside(at, "From an extension", text)
            case entries.Compaction(summary=summary) | entries.BranchSummary(summary=summary):
                yield self._aside(at, "Earlier messages were summarised", summary, "mark")
            case entries.Custom(custom_type=entries.MOVED):
                yield Item(at, "mark", "The conversation went back to an earlier point")
            case _:
                pass

    def line(self, text: str) -> str:
        shown = exact(masked(text, self._masks, LINE_CHARS)).replace("\n", " ↵ ")
        return shown + "…" * (len(text) > LINE_CHARS)

    def _reply(self, at: int, reply: messages.AssistantMessage) -> Iterator[Item]:
        for block in reply.content:
            if isinstance(block, Text) and block.text.strip():
                yield self._said(at, "reply", "", block.text)
            elif isinstance(block, Thinking) and block.thinking.strip():
                yield self._aside(at, "Thinking", block.thinking)
            elif isinstance(block, ToolCall) and reply.usable:
                yield self._call(at, block)
        if reply.error_message or reply.stop_reason in _ENDINGS:
            title = _ENDINGS.get(reply.stop_reason, "The request failed")
            yield self._said(at, "failure", title, reply.error_message or "")

    def _said(
        self, at: int, kind: Kind, title: str, text: str, blocks: Iterable[Block] = ()
    ) -> Item:
        limit, images = WHOLE_CHARS if self._whole else BRIEF_CHARS, _images(blocks)
        cut = len(text) > limit or (bool(images) and not self._whole)
        shown = prose(masked(text, self._masks, limit))
        return Item(at, kind, title, shown, cut, images=images if self._whole else ())

    def _aside(self, at: int, title: str, text: str, kind: Kind = "aside") -> Item:
        return self._said(at, kind, title, text) if self._whole else Item(at, kind, title, cut=True)

    def _call(self, at: int, call: ToolCall) -> Item:
        name, given = unwrapped(call.name, call.arguments)
        asked = call_line(given) if name == SUBAGENT else call_words(name, given, self._inside)[1]
        title, text = self.line(name), self.line(asked)
        if not self._whole:
            return Item(at, "call", title, text, call=call.id)
        if call.invalid_arguments is not None:
            given = {"invalid arguments": call.invalid_arguments}
        pairs = list(given.items())[:MAX_ARGUMENTS]
        arguments = tuple((self.line(key), self._code(value)) for key, value in pairs)
        diff = _as_added(dict(arguments).get("content", "")) if name == "write" else ""
        cut = len(given) > MAX_ARGUMENTS
        return Item(at, "call", title, text, cut, call=call.id, arguments=arguments, diff=diff)

    def _result(self, at: int, result: messages.ToolResultMessage) -> Item:
        title, call, failed = self.line(result.tool_name), result.tool_call_id, result.is_error
        if not self._whole:
            return Item(at, "result", title, call=call, failed=failed)
        details = result.details if isinstance(result.details, dict) else {}
        diff, text = details.get("diff"), text_of(result.content)
        return Item(
            *(at, "result", title),
            text=prose(masked(text, self._masks, WHOLE_CHARS)),
            cut=len(text) > WHOLE_CHARS,
            call=call,
            diff=self._code(diff) if isinstance(diff, str) and not failed else "",
            failed=failed,
            images=_images(result.content),
            children=finished(details, self.line),
        )

    def _code(self, value: object) -> str:
        if not isinstance(value, str):
            value = json.dumps(self._masks.mask_data(value), indent=2, ensure_ascii=False)
        shown, more = exact(masked(value, self._masks, WHOLE_CHARS)), len(value) - WHOLE_CHARS
        return f"{shown}\n[… {more:,} more characters]" if more > 0 else shown


def _as_added(content: str) -> str:
    """What the file held before is not on record."""
    lines = content.removesuffix("\n").split("\n")
    return "\n+".join([f"@@ -0,0 +1,{len(lines)} @@", *lines]) if content else ""


def _images(blocks: Iterable[Block]) -> tuple[str, ...]:
    pictures = (b for b in blocks if isinstance(b, Image) and IMAGE_TYPE.fullmatch(b.mime_type))
    return tuple(f"data:{image.mime_type};base64,{image.data}" for image in pictures)
