"""One connection, from its first answer until it drops. Nothing is ever sent on it twice."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from dexter.system import processes
from dexter.system.errors import LinkLost, ToolError
from dexter.system.remote.sharing import Sharing
from dexter.system.remote.ssh import Ssh
from dexter.system.remote.wire import Broken, Wire

SILENCE_SECONDS = 20.0
"""After this the other side ends its commands. We wait longer, so that they have ended by then."""
_BEATS = 10
_WAIT_FACTOR = 1.25
_MARK = "dexter-variables"
# `-l` alone, with the command as input, is what every login shell understands.
_LOGIN = f"""echo "echo {_MARK}; /usr/bin/env -0; echo {_MARK}" | "$SHELL" -l 2>/dev/null"""

Listener = Callable[..., None]
"""Takes the kind and the fields of each message for one number, on the link's thread. The last is
`lost`, unless it was forgotten before."""


class Link:
    def __init__(
        self, host: str, terminal: bool, sharing: Sharing, on_drop: Callable[[str], None]
    ) -> None:
        self.lost: str | None = None
        """A sentence, once it has dropped."""
        self._host, self._on_drop = host, on_drop
        self._listeners: dict[int, Listener] = {}
        self._numbers, self._lock = itertools.count(1), threading.Lock()
        self._silence = SILENCE_SECONDS
        arguments = ["dexter.system.remote.far", f"{self._silence / _BEATS}", f"{self._silence}"]
        self._ssh = Ssh(host, terminal, sharing, arguments)
        self._wire: Wire | None = None
        self._why = ""

    def open(self) -> tuple[str, Path, dict[str, str]]:
        """Blocks. Gives the other machine's Python, home and variables."""
        ssh = self._ssh
        try:
            ssh.greet()
            wire = Wire(
                ssh.reader, ssh.writer, self._silence / _BEATS, self._silence * _WAIT_FACTOR
            )
        except BaseException:
            ssh.end()
            os.close(ssh.reader)
            os.close(ssh.writer)
            raise
        self._wire = wire
        on_drop, self._on_drop = self._on_drop, lambda _: None
        threading.Thread(target=self._listen, args=(wire,), daemon=True).start()
        try:
            _, answer = self.request(
                "login", processes.posix(_LOGIN, ()).argv, f"{_MARK}\n".encode()
            )
            python, home, variables = answer.result()
        except LinkLost:
            raise ssh.failure(self._why) from None
        self._on_drop = on_drop
        return python, home, variables

    def begin(self, listener: Listener, kind: str, *fields: object) -> int:
        """Send a message whose answers go to `listener`, and give its number."""
        with self._lock:
            if self.lost:
                raise LinkLost(f"{self.lost} Nothing was sent; try again, which reconnects.")
            number = next(self._numbers)
            self.send(kind, number, *fields)
            self._listeners[number] = listener
        return number

    def send(self, *message: object) -> None:
        if self._wire and not self.lost:
            self._wire.send(*message)

    def forget(self, number: int) -> None:
        self._listeners.pop(number, None)

    def request(
        self, kind: str, *fields: object, doubt: str = "Try again, which reconnects."
    ) -> "tuple[int, Future[Any]]":
        """One with a single answer. `doubt` is said if the link drops first."""
        answer: Future[Any] = Future()
        answer.set_running_or_notify_cancel()

        def hear(kind: str, first: Any, *rest: Any) -> None:
            if kind == "result":
                answer.set_result(first)
            elif kind == "failed":
                answer.set_exception(OSError(first, *rest))
            elif kind == "lost":
                answer.set_exception(LinkLost(f"{first} {doubt}"))
            else:
                answer.set_exception((ToolError if kind == "refused" else RuntimeError)(str(first)))

        number = self.begin(hear, kind, *fields)
        answer.add_done_callback(lambda _: self.forget(number))
        return number, answer

    def close(self) -> None:
        self._on_drop = lambda _: None
        if self._wire:
            self._wire.finish()
            self._ssh.wait()
        self._ssh.end()

    def _listen(self, wire: Wire) -> None:
        try:
            while True:
                number, *message = wire.receive()
                with self._lock:
                    listener = self._listeners.get(number)
                if listener:
                    listener(*message)
        except Broken as broken:
            self._why = str(broken) or self._ssh.last_error()
        except Exception as error:  # whatever arrives, no caller may be left waiting
            self._why = f"it carried nonsense: {type(error).__name__}"
        lost = f"The link to {self._host} dropped ({self._why}), which ends all jobs there."
        with self._lock:
            self._on_drop(lost)
            self.lost = lost
        wire.finish()
        self._ssh.end()
        os.close(self._ssh.reader)
        for listener in list(self._listeners.values()):
            listener("lost", lost)
