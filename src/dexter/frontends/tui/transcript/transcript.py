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
from dexter.system import debuglog
from dexter.system.units import plural, short_count

REPLAYED_ITEMS = 40
"""Of a resumed session, so many are printed. The viewer has the rest."""


class Transcript:
    def __init__(self, redraw: Callable[[], None]) -> None:
        self._redraw = redraw
        self.items: list[Item] = []
        self.look = Look()
        self.words = ToolLines({}, self.warn)
        self._unprinted: list[Item] = []
        self._printed: tuple[Item, int] | None = None
        """The last item that printed rows, and how many."""
        self._prose: Prose | None = None
        self._prose_index = 0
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
                self._end_prose()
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
                cause = event.error_message.rstrip(". \n")
                self.warn(f"{cause}; retry {event.attempt} of {event.max_attempts}.")
            case events.CompactionEnd():
                self._compacted(event)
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
        waiting: list[tuple[Item, list[Line]]] = []
        items, self._unprinted = self._unprinted, []
        for item in items:
            try:
                done, rest = item.advance(self.look)
            except Exception as error:
                fault = f"A part of the output cannot be shown: {debuglog.record(error)}"
                finished += paragraphs(fault, "error", self.look.columns)
                continue
            if done:
                finished += _gap(self._printed, item) + done
                self._printed = item, len(done)
            if not item.finished:
                self._unprinted.append(item)
                waiting += [(item, rest)] * bool(rest)
        live: list[Line] = []
        above = self._printed
        for item, rest in waiting:
            live += _gap(above, item) + rest
            above = item, len(rest)
        return finished, live

    def _compacted(self, event: events.CompactionEnd) -> None:
        if done := event.result:
            before, after = map(short_count, (done.tokens_before, done.estimated_tokens_after))
            self.add(Folded(f"Compacted from {before} to about {after} tokens", done.summary))
        if event.error_message:
            self.warn(event.error_message)

    def _take_delta(self, delta: Delta) -> None:
        """One block grows at a time, even if a server leaves several open, so that rows are
        printed in the order in which they were written."""
        kind, _, step = delta.type.partition("_")
        ours = delta.content_index == self._prose_index
        if (step == "end") == ours:
            self._end_prose()
        if kind != "toolcall" and delta.delta:
            if not self._prose:
                self._prose, self._prose_index = Prose(kind == "thinking"), delta.content_index
                self.add(self._prose)
            self._prose.add(delta.delta)

    def _end_prose(self) -> None:
        if self._prose:
            self._prose.finish()
            self._prose = None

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
                asked = {"command": ran.command}
                yield ToolRow("bash", asked, self.words, output, True, failed, by_user=True)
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
        if reply.stop_reason == "aborted":
            yield Note("Interrupted.", "warning")
        elif reply.error_message:
            yield Note(reply.error_message, "error")


def _gap(above: tuple[Item, int] | None, item: Item) -> list[Line]:
    """A blank row goes between items, except between a tool call of one row and the next."""
    last, rows = above or (item, 0)
    calls = isinstance(last, ToolRow) and isinstance(item, ToolRow) and rows == 1
    return [] if last is item or calls else [BLANK]


def _custom(message: entries.CustomMessage | entries.CustomMessageEntry) -> Item:
    content = message.content
    return Note(text_of(content), "customMessageText")
