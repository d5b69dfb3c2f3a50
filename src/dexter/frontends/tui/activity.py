"""The working line: what the agent is doing, and for how long."""

import math
import time

from dexter.agent import events
from dexter.frontends.tui.lines import Line, line
from dexter.system.units import duration, short_count

TICK_SECONDS = 0.125
_SPINNER = "⠋⠙⠸⠴⠦⠇"
_DOING = {"thinking_start": "Thinking", "text_start": "Writing"}


class Activity:
    def __init__(self) -> None:
        self.started: float | None = None
        self._doing = ""
        self._retry_at = 0.0
        self._call_chars = 0

    @property
    def spinner(self) -> str:
        return _SPINNER[int(time.monotonic() / TICK_SECONDS) % len(_SPINNER)]

    def begin(self, doing: str) -> None:
        self.started = time.monotonic()
        self._set(doing)

    def end(self) -> None:
        self.started = None

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.MessageUpdate(assistant_message_event=delta):
                if delta.type == "toolcall_delta":
                    self._call_chars += len(delta.delta or "")
                elif delta.type.endswith("_start"):
                    self._set(_DOING.get(delta.type) or f"Preparing {delta.tool_name}")
            case events.TurnStart() | events.MessageStart() | events.CompactionEnd():
                self._set("Working")
            case events.ToolExecutionStart():
                inner = event.args.get("name") if event.tool_name == "use_tool" else None
                self._set(f"Running {inner or event.tool_name}")
            case events.CompactionStart():
                self._set("Compacting")
            case events.AutoRetryStart():
                self._retry_at = time.monotonic() + event.delay_ms / 1000
            case _:
                pass

    def row(self, interrupt_key: str) -> Line:
        if self.started is None:
            return Line()
        now = time.monotonic()
        wait = math.ceil(self._retry_at - now)
        doing = (f"Retrying in {duration(wait)}", "warning") if wait > 0 else (self._doing, "text")
        facts = [f"{short_count(self._call_chars)} characters"] * (self._call_chars >= 1000)
        facts += [duration(now - self.started), f"{interrupt_key} interrupts"]
        return line((f"{self.spinner} ", "accent"), doing, (f" · {' · '.join(facts)}", "dim"))

    def _set(self, doing: str) -> None:
        self._doing, self._retry_at, self._call_chars = doing, 0, 0
