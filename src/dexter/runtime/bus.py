"""Passing a session's events to whoever listens."""

from collections.abc import Callable

from dexter.agent import events
from dexter.system import debuglog


class Bus:
    def __init__(self) -> None:
        self._listeners: dict[object, tuple[events.Listener, str | None]] = {}
        self._held: list[events.Event] | None = []

    def subscribe(self, listener: events.Listener, owner: str | None = None) -> Callable[[], None]:
        """Returns the function that unsubscribes. `owner` names an extension."""
        key = object()
        self._listeners[key] = listener, owner

        def unsubscribe() -> None:
            self._listeners.pop(key, None)

        return unsubscribe

    def release(self) -> None:
        """Deliver what happened while extensions loaded, before the front end could listen."""
        held, self._held = self._held or [], None
        for event in held:
            self.emit(event)

    def emit(self, event: events.Event) -> None:
        if self._held is not None:
            self._held.append(event)
            return
        for key, (listener, owner) in list(self._listeners.items()):
            try:
                listener(event)
            except (Exception, SystemExit) as error:
                # A fault in showing the work must not end it.
                self._listeners.pop(key, None)
                whose = f"The extension {owner}" if owner else "A listener"
                self.warn(f"{whose} failed and hears no more events: {debuglog.record(error)}")

    def warn(self, message: str) -> None:
        self.emit(events.Notice(message))
