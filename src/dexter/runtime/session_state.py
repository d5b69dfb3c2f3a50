"""A session's log, ledger and brake. They can outlast it, as when extensions are reloaded."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from dexter.agent.brake import Brake
from dexter.agent.session.log import SessionLog
from dexter.guard.books import Books
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits, caps_spend


class SessionState(Struct, frozen=True):
    log: SessionLog
    cwd: Path
    ledger: Ledger
    brake: Brake

    @classmethod
    def new(
        cls, log: SessionLog, cwd: Path, limits: Limits, books: Books | None = None
    ) -> "SessionState":
        """With `books`, on the ledger of the agent above."""
        ledger = Ledger(books) if books else Ledger.at(new_ledger_path(), limits, cwd)
        return cls(log, cwd, ledger, Brake(limits))

    def close(self) -> None:
        self.log.close()
        self.ledger.close()


NewState = Callable[[SessionLog, Path, Limits], SessionState]


class SharedCaps:
    """For sessions that are open side by side. Each is aborted alone, and knows its own spend."""

    def __init__(self, caps: Limits) -> None:
        self._caps, self._brake, self._path = caps, Brake(caps), new_ledger_path()

    def state(self, log: SessionLog, cwd: Path, own: Limits) -> SessionState:
        """The ledger is shared only if a cap needs that."""
        brake = self._brake.for_background()
        if not caps_spend(self._caps) and self._caps.max_agents is None:
            return SessionState(log, cwd, Ledger.at(new_ledger_path(), own, cwd), brake)
        with closing(Ledger.at(self._path, self._caps, cwd)) as top:
            books = top.hand_over(top.open_account(own), delegated=False)
        (ledger := Ledger(books)).work_in(cwd)
        return SessionState(log, cwd, ledger, brake)
