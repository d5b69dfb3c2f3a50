"""A child's events, folded into a few reports of progress."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.calls import call_words
from dexter.ai.messages import AssistantMessage, text_of
from dexter.ai.reply import Delta
from dexter.runtime.session import Session
from dexter.swarm.batch import Progress
from dexter.system.coalescer import Coalescer
from dexter.system.text import one_line

_LINE_CHARS = 160
_MAX_OUTPUT_CHARS = 65_536


class Reporter:
    def __init__(self, send: Callable[[Progress], None], watched: bool) -> None:
        self._send, self._watched = send, watched
        self._coalescer = Coalescer(self._publish)
        self._progress = Progress()
        self._said: list[str] = []
        self._new_reply = self._line_ended = True
        self._output: list[str] = []
        self.session: Session | None = None

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.MessageStart(AssistantMessage()):
                self._new_reply = True
                self.doing("waiting for the model")
            case events.MessageUpdate(_, Delta("thinking_delta")):
                self.doing("thinking")
            case events.MessageUpdate(_, Delta("text_delta", _, str(text))):
                self.says(text, anew=self._new_reply)
                self._new_reply = False
            case events.ToolExecutionStart():
                self.does(" ".join(call_words(event.tool_name, event.args)))
            case events.ToolExecutionEnd(is_error=True):
                self._line("  " + text_of(event.result.content).rstrip().rpartition("\n")[2])
            case events.AutoRetryStart():
                self.does(f"retry {event.attempt}: {event.error_message}")
                self._waits(one_line(event.error_message, _LINE_CHARS))
            case events.AutoRetryEnd():
                self._waits("")
            case events.CompactionStart():
                self.does("compacting the context")
            case _:
                pass

    def identify(self, model: str, transcript: Path | None) -> None:
        """For an agent that has no session of ours."""
        self._progress = replace(self._progress, model=model, transcript=transcript)
        self._coalescer.changed()

    def doing(self, activity: str) -> None:
        if activity != self._progress.activity:
            self._progress = replace(self._progress, activity=activity)
            self._coalescer.changed()

    def does(self, action: str) -> None:
        """Something that a watcher is shown on a line of its own."""
        self._line(f"> {(action := one_line(action, _LINE_CHARS))}")
        self.doing(action)

    def says(self, text: str, *, anew: bool) -> None:
        if anew:
            self._said.clear()
            self._show("\n" * (not self._line_ended))
        self._said.append(text)
        self._show(text)
        self.doing("writing")

    def flush(self) -> None:
        self._coalescer.flush()

    def _waits(self, why: str) -> None:
        self._progress = replace(self._progress, waiting=why)
        self._coalescer.changed()

    def _line(self, text: str) -> None:
        self._show("\n" * (not self._line_ended) + text[:_LINE_CHARS] + "\n")

    def _show(self, text: str) -> None:
        if text:
            self._line_ended = text.endswith("\n")
            self._output += [text] * self._watched
            self._coalescer.changed()

    def _publish(self) -> None:
        output, self._output = "".join(self._output)[-_MAX_OUTPUT_CHARS:], []
        progress = replace(self._progress, said="".join(self._said), output=output)
        if session := self.session:
            progress = replace(progress, model=session.model, transcript=session.transcript)
        self._send(progress)
