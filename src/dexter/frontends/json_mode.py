"""JSON mode: the session's header, then one event on each line."""

from collections.abc import Callable

from dexter.agent import events
from dexter.agent.result import Result
from dexter.frontends.print_mode import tell_notices
from dexter.frontends.stdio import Stdout
from dexter.runtime.session import Session
from dexter.system import jsontext


class JsonMode:
    def __init__(self, stdout: Stdout) -> None:
        self._stdout = stdout
        self._failure: OSError | None = None
        self._abort: Callable[[], None] | None = None
        self._early: list[events.Event] = []

    def start(self, session: Session) -> None:
        self._abort = session.abort
        for record in (session._conversation.log.header, *self._early):
            self._write(record)

    def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Notice):
            tell_notices(event)
        elif self._abort:
            self._write(event)
        else:
            self._early.append(event)

    def finish(self, session: Session, result: Result) -> None:
        if self._failure:
            raise self._failure

    def _write(self, record: object) -> None:
        try:
            self._stdout.write(jsontext.encode(record) + b"\n")
        except OSError as error:
            # Nobody reads the work any more, so stop paying for it.
            self._failure = error
            if self._abort:
                self._abort()
