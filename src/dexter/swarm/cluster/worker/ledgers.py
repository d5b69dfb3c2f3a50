"""The ledgers of a worker's attempts, which are added to its own as each one ends.

A worker keeps them in a folder whose lock it holds, so the next one knows a dead worker's.
"""

import os
import shutil
from contextlib import closing, suppress
from pathlib import Path

from dexter.guard.ledger import new_ledger_path
from dexter.guard.spend import Missed, Opening, Reservation, Settlement, parse_records
from dexter.system.files import open_private
from dexter.system.journal import Journal, read_lines
from dexter.system.locks import locked_path, try_lock
from dexter.system.paths import Place

_COUNTED = "counted-"
"""Starts the name of a ledger whose client has this agent folder too, and records it there."""


class Ledgers:
    def __init__(self) -> None:
        self._workers, self._own = Place.CLUSTER.path / "workers", new_ledger_path()
        self._folder = self._workers / os.urandom(8).hex()
        with locked_path(self._workers):
            self._lock = open_private(self._folder / "lock", os.O_RDWR)
            try_lock(self._lock)

    def new_ledger(self, *, counted: bool) -> Path:
        return self._folder / f"{_COUNTED * counted}{os.urandom(8).hex()}.jsonl"

    def enter(self, ledger: Path) -> None:
        """Once its agents have left. Its file and their transcripts are deleted."""
        if ledger.exists() and not ledger.name.startswith(_COUNTED):
            kinds = Opening | Reservation | Settlement | Missed
            records = [r for r in parse_records(read_lines(ledger), ledger) if isinstance(r, kinds)]
            if any(isinstance(record, Reservation) for record in records):
                with closing(Journal(self._own)) as journal:
                    journal.append(*records)
        shutil.rmtree(Place.SUBAGENTS.path / ledger.stem, ignore_errors=True)
        ledger.unlink(missing_ok=True)

    def tidy(self) -> None:
        """Enter what dead workers have left."""
        with locked_path(self._workers):
            for folder in self._workers.iterdir():
                with suppress(NotADirectoryError):
                    lock = open_private(folder / "lock", os.O_RDWR)
                    try:
                        if try_lock(lock):
                            for ledger in folder.glob("*.jsonl"):
                                self.enter(ledger)
                            shutil.rmtree(folder)
                    finally:
                        os.close(lock)

    def close(self) -> None:
        os.close(self._lock)
        self.tidy()
