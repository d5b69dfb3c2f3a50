"""A session's events, and its recorded past, as updates for the editor."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from acp import schema
from pydantic import BaseModel

from dexter.agent import events, skill_text
from dexter.agent.session import entries
from dexter.ai.messages import (
    AssistantMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    UserMessage,
    blocks_of,
    text_of,
)
from dexter.frontends.acp.calls import Call, new_id
from dexter.frontends.acp.content import blocks, fenced, literal, shown
from dexter.frontends.tool_lines import ToolLines
from dexter.guard.masking import Mask
from dexter.runtime.attachments import typed_part
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line, printable


class Updates:
    def __init__(self, send: Callable[[BaseModel], None], cwd: Path, has_notices: bool) -> None:
        self.send, self._cwd, self._has_notices = send, cwd, has_notices
        self.lines = ToolLines({}, self.warn, cwd)
        self.mask: Mask = str
        self.held: list[events.Notice] | None = []
        """Notices wait for the first prompt, since editors show little that comes outside one."""
        self.running: dict[str, Call] = {}
        """By the model's ids, which some servers use again in each reply."""
        self._in_prose = False

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.MessageUpdate(assistant_message_event=delta) if delta.delta:
                if delta.type == "text_delta":
                    self._prose(delta.delta)
                elif delta.type == "thinking_delta":
                    self._thought(delta.delta)
            case events.MessageEnd(message=entries.CustomMessage(display=True) as custom):
                self._custom(custom.content)
            case events.ToolExecutionStart():
                self._start(event.tool_call_id, event.tool_name, event.args).look()
            case events.ToolExecutionUpdate() if call := self.running.get(event.tool_call_id):
                content = shown(text_of(event.partial_result.content))
                self.send(schema.ToolCallProgress(tool_call_id=call.id, content=[*content]))
            case events.ToolExecutionEnd():
                self._end(event.tool_call_id, event.result, event.is_error)
            case events.AutoRetryStart():
                cause = event.error_message.rstrip(". \n")
                self.warn(f"{cause}; retry {event.attempt} of {event.max_attempts}.")
            case events.CompactionEnd(result=events.CompactionResult() as done):
                sizes = f"{done.tokens_before:,} to about {done.estimated_tokens_after:,}"
                self._notice(events.Notice(f"Compacted from {sizes} tokens.", "info"))
            case events.CompactionEnd(error_message=str(message)):
                self.warn(message)
            case events.Notice():
                self._notice(event)
            case _:
                pass

    def warn(self, message: str) -> None:
        self._notice(events.Notice(message))

    def release(self) -> None:
        held, self.held = self.held or [], None
        for notice in held:
            self._notice(notice)

    def begin_turn(self) -> None:
        self._in_prose = False

    def say(self, markdown: str) -> None:
        """Dexter's own words, in a paragraph apart from the model's."""
        self._prose("\n\n" * self._in_prose + markdown + "\n\n")
        self._in_prose = False

    def call(self, id: str, name: str, arguments: JsonObject) -> Call:
        return Call(id, name, arguments, self._cwd, self.lines)

    def replay(self, branch: Iterable[entries.Entry]) -> None:
        for entry in branch:
            match entry:
                case entries.MessageEntry(message=UserMessage() as message):
                    self._end_all()
                    self._user(message)
                case entries.MessageEntry(message=AssistantMessage() as reply):
                    self._end_all()
                    self._reply(reply)
                case entries.MessageEntry(message=ToolResultMessage() as result):
                    content = events.ToolContent(result.content, result.details)
                    self._end(result.tool_call_id, content, result.is_error)
                case entries.MessageEntry(message=entries.BashExecutionMessage() as ran):
                    self.say(fenced(f"$ {ran.command}\n{ran.output}"))
                case entries.CustomMessageEntry(display=True):
                    self._custom(entry.content)
                case _:
                    pass
        self._end_all()

    def _notice(self, notice: events.Notice) -> None:
        if self.held is not None:
            self.held.append(notice)
        elif self._has_notices:
            title, whole = one_line(notice.message), printable(notice.message)
            more = None if title == whole else whole
            self.send(
                schema.SessionUpdateNotice(severity=notice.level, title=title, description=more)
            )
        else:
            self.say(literal("Warning: " * (notice.level == "warning") + notice.message))

    def _prose(self, text: str) -> None:
        self.send(schema.AgentMessageChunk(content=schema.TextContentBlock(text=printable(text))))
        self._in_prose = True

    def _thought(self, text: str) -> None:
        self.send(schema.AgentThoughtChunk(content=schema.TextContentBlock(text=printable(text))))

    def _custom(self, content: str | Sequence[Text | Image]) -> None:
        self.say(literal(text_of(content)))

    def _user(self, message: UserMessage) -> None:
        for block in blocks(skill_text.folded(typed_part(message)[1]), blocks_of(message)):
            self.send(schema.UserMessageChunk(content=block))
        self.begin_turn()

    def _reply(self, reply: AssistantMessage) -> None:
        for block in reply.content:
            match block:
                case Text(text) if text:
                    self._prose(text)
                case Thinking(thinking) if thinking and not block.redacted:
                    self._thought(thinking)
                case ToolCall():
                    self._start(block.id, block.name, block.arguments)
                case _:
                    pass

    def _start(self, key: str, name: str, arguments: JsonObject) -> Call:
        call = self.running[key] = self.call(new_id(), name, arguments)
        self._in_prose = False
        self.send(
            schema.ToolCallStart(
                tool_call_id=call.id,
                title=call.title,
                kind=call.kind,
                status="in_progress",
                locations=call.locations(),
                raw_input=call.arguments,
            )
        )
        return call

    def _end(self, key: str, result: events.ToolContent, failed: bool) -> None:
        """Title and kind go again, since a question about an inner call has replaced them."""
        if not (call := self.running.pop(key, None)):
            return
        text = self.lines.result(call.name, result) or text_of(result.content)
        diffs = [] if failed else call.made(self.mask)
        self.send(
            schema.ToolCallProgress(
                tool_call_id=call.id,
                title=call.title,
                kind=call.kind,
                status="failed" if failed else "completed",
                locations=call.locations(result.details),
                content=[*diffs] or [*shown(text, result.content)],
            )
        )

    def _end_all(self) -> None:
        """Those that have no result."""
        for key in list(self.running):
            self._end(key, events.ToolContent(()), failed=True)
