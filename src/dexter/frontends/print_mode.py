"""Print mode: progress on stderr, and the answer alone on stdout."""

from collections.abc import Mapping

from dexter.agent import events
from dexter.agent.result import Result
from dexter.ai.messages import text_of
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.tool_lines import ToolLines
from dexter.guard.spend import Spend, cost_phrase
from dexter.runtime.extension_api import Renderer
from dexter.runtime.parent import Parent
from dexter.runtime.session import Session
from dexter.system import jsontext
from dexter.system.text import one_line
from dexter.system.units import plural

_LINE_CHARS = 160


class PrintMode:
    def __init__(self, stdout: Stdout, renderers: Mapping[str, Renderer], structured: bool) -> None:
        self._stdout, self._structured = stdout, structured
        self._lines = ToolLines(renderers, lambda message: self.on_event(events.Notice(message)))
        self._running: dict[str, str] = {}

    def start(self, session: Session) -> None:
        """Nothing precedes the answer."""

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.Notice():
                tell_notices(event)
            case events.ToolExecutionStart():
                name, asked = self._lines.call(event.tool_name, event.args)
                self._running[event.tool_call_id] = name
                tell(one_line(f"> {name} {asked}", _LINE_CHARS))
            case events.ToolExecutionEnd():
                name = self._running.pop(event.tool_call_id)
                shown = self._lines.result(name, event.result)
                if shown is None and event.is_error:
                    text = text_of(event.result.content).rstrip()
                    shown = text.rpartition("\n")[2] if name == "bash" else text
                if shown:
                    tell(f"  {one_line(shown, _LINE_CHARS)}")
            case events.AutoRetryStart():
                attempt = f"{event.attempt} of {event.max_attempts}"
                tell(f"{event.error_message}; retry {attempt} in {event.delay_ms / 1000:.1f} s.")
            case events.CompactionStart():
                tell("Compacting the context…")
            case events.CompactionEnd(error_message=str(message)):
                tell(f"warning: {message}")
            case _:
                pass

    def finish(self, session: Session, result: Result) -> None:
        if result.status == "done" and self._structured:
            self._stdout.print(jsontext.dumps(result.output))
        elif result.status == "done" and result.answer:
            self._stdout.print(result.answer)
        if result.usage.requests:
            lanes = Parent(session).ledger.spend_by_lane().items()
            parts = [(session.model, result.usage), *lanes]
            tell(f"[{'; '.join(f'{name}: {_spent(spend)}' for name, spend in parts)}]")


def _spent(spend: Spend) -> str:
    return f"{plural(spend.requests, 'request')}, {spend.tokens:,} tokens, {cost_phrase(spend)}"


def tell_notices(event: events.Event) -> None:
    if isinstance(event, events.Notice):
        tell(f"warning: {event.message}" if event.level == "warning" else event.message)
