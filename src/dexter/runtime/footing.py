"""What a session stands on. It can outlast the session, as when extensions are reloaded."""

from pathlib import Path

from msgspec import Struct

from dexter.agent.brake import Brake
from dexter.agent.session.log import SessionLog
from dexter.guard.books import Books
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits


class Footing(Struct, frozen=True):
    log: SessionLog
    cwd: Path
    ledger: Ledger
    brake: Brake

    @classmethod
    def new(
        cls, log: SessionLog, cwd: Path, limits: Limits, books: Books | None = None
    ) -> "Footing":
        """With `books`, on the ledger of the agent above."""
        ledger = Ledger(books) if books else Ledger.at(new_ledger_path(), limits, cwd)
        return cls(log, cwd, ledger, Brake(limits))

    def close(self) -> None:
        self.log.close()
        self.ledger.close()
