"""From events, or from a stored branch, to items; and from items to rows, each printed once."""

from collections.abc import Callable, Iterable

from dexter.agent import events
from dexter.agent.session import entries
from dexter.ai.messages import (
    AssistantMessage,
    Text,
    Thinking,
    ToolResultMessage,
    UserMessage,
    text_of,
)
from dexter.ai.reply import Delta
from dexter.frontends.tool_lines import ToolLines
from dexter.frontends.tui.lines import BLANK, Line, paragraphs
from dexter.frontends.tui.transcript.items import Folded, Item, Look, Note, Prose, Said
from dexter.frontends.tui.transcript.tool_row import ToolRow
from dexter.frontends.tui.units import plural, short_count
from dexter.system import debuglog

REPLAYED_ITEMS = 40
"""Of a resumed session, so many are printed. The viewer has the rest."""


class Transcript:
    def __init__(self, redraw: Callable[[], None]) -> None:
        self._redraw = redraw
        self.items: list[Item] = []
        self.look = Look()
        self.words = ToolLines({}, self.warn)
        self._unprinted: list[Item] = []
        self._last_printed: Item | None = None
        self._last_was_short = False
        self._prose: dict[int, Prose] = {}
        self._calls: dict[str, ToolRow] = {}

    def add(self, item: Item) -> None:
        self.items.append(item)
        self._unprinted.append(item)
        self._redraw()

    def note(self, text: str, style: str = "muted") -> None:
        self.add(Note(text, style))

    def warn(self, text: str) -> None:
        self.note(text, "warning")

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.MessageUpdate():
                self._take_delta(event.assistant_message_event)
            case events.MessageEnd(message=AssistantMessage()):
                while self._prose:
                    self._prose.popitem()[1].finished = True
            case events.MessageEnd(message=UserMessage() as said):
                self.add(Said(said))
            case events.MessageEnd(message=entries.CustomMessage(display=True) as custom):
                self.add(_custom(custom))
            case events.ToolExecutionStart():
                row = self._calls[event.tool_call_id] = ToolRow(
                    event.tool_name, event.args, self.words
                )
                self.add(row)
            case events.ToolExecutionUpdate() if event.tool_call_id in self._calls:
                self._calls[event.tool_call_id].result = event.partial_result
            case events.ToolExecutionEnd():
                row = self._calls.pop(event.tool_call_id)
                row.result, row.failed, row.finished = event.result, event.is_error, True
                row.seconds = event.duration_ms / 1000
            case events.AutoRetryStart():
                self.warn(f"{event.error_message}; retry {event.attempt} of {event.max_attempts}.")
            case events.CompactionEnd():
                if done := event.result:
                    sizes = (
                        short_count(done.tokens_before),
                        short_count(done.estimated_tokens_after),
                    )
                    self.add(
                        Folded("Compacted from {} to about {} tokens".format(*sizes), done.summary)
                    )
                if event.error_message:
                    self.warn(event.error_message)
            case events.Notice():
                self.note(event.message, "warning" if event.level == "warning" else "muted")
            case _:
                pass

    def replay(self, branch: Iterable[entries.Entry]) -> None:
        """Show another branch or session from now on."""
        self.items = [item for entry in branch for item in self._items_of(entry)]
        for row in self._calls.values():
            row.failed = True  # it has no result
        self._calls.clear()
        if (hidden := len(self.items) - REPLAYED_ITEMS) > 0:
            self._unprinted.append(
                Note(f"… {plural(hidden, 'earlier part')} ({self.look.expand_key})", "dim")
            )
        self._unprinted += self.items[-REPLAYED_ITEMS:]

    def advance(self) -> tuple[list[Line], list[Line]]:
        """The rows to print for good, and the live ones."""
        finished: list[Line] = []
        live: list[Line] = []
        items, self._unprinted = self._unprinted, []
        for item in items:
            try:
                done, rest = item.advance(self.look)
            except Exception as error:
                fault = f"A part of the output cannot be shown: {debuglog.record(error)}"
                finished += paragraphs(fault, "error", self.look.columns)
                continue
            if done:
                finished += self._gap(item) + done
                self._last_printed, self._last_was_short = item, len(done) == 1
            if not item.finished:
                self._unprinted.append(item)
                live += self._gap(item) * bool(rest) + rest
        return finished, live

    def _gap(self, item: Item) -> list[Line]:
        """A blank row goes between items, except between a tool call of one row and the next."""
        last = self._last_printed
        calls = isinstance(last, ToolRow) and isinstance(item, ToolRow) and self._last_was_short
        return [] if last in (None, item) or calls else [BLANK]

    def _take_delta(self, delta: Delta) -> None:
        kind, _, step = delta.type.partition("_")
        if kind != "toolcall" and step == "start":
            self.add(self._prose.setdefault(delta.content_index, Prose(kind == "thinking")))
        elif (prose := self._prose.get(delta.content_index)) and step == "delta":
            prose.add(delta.delta or "")
        elif prose:
            prose.finished = True

    def _items_of(self, entry: entries.Entry) -> Iterable[Item]:
        match entry:
            case entries.MessageEntry(message=UserMessage() as said):
                yield Said(said)
            case entries.MessageEntry(message=AssistantMessage() as reply):
                yield from self._items_of_reply(reply)
            case entries.MessageEntry(message=ToolResultMessage() as result):
                if row := self._calls.pop(result.tool_call_id, None):
                    row.result = events.ToolContent(result.content, result.details)
                    row.failed = result.is_error
            case entries.MessageEntry(message=entries.BashExecutionMessage() as ran):
                output = events.ToolContent((Text(ran.output),))
                failed = ran.exit_code != 0
                yield ToolRow("bash", {"command": ran.command}, self.words, output, True, failed)
            case entries.CustomMessageEntry(display=True):
                yield _custom(entry)
            case entries.Compaction() | entries.BranchSummary():
                yield Folded("Earlier messages were summarised", entry.summary)
            case _:
                pass

    def _items_of_reply(self, reply: AssistantMessage) -> Iterable[Item]:
        for block in reply.content:
            if isinstance(block, Text | Thinking):
                yield (prose := Prose(isinstance(block, Thinking), finished=True))
                prose.add(block.text if isinstance(block, Text) else block.thinking)
            elif reply.usable:
                self._calls[block.id] = ToolRow(block.name, block.arguments, self.words, None, True)
                yield self._calls[block.id]
        if reply.error_message:
            yield Note(reply.error_message, "error")


def _custom(message: entries.CustomMessage | entries.CustomMessageEntry) -> Item:
    content = message.content
    return Note(content if isinstance(content, str) else text_of(content), "customMessageText")
