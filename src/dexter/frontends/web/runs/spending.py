"""A ledger's total for an onlooker, who takes no lock and reads only what it has gained."""

import os
from pathlib import Path

from dexter.guard.books import ROOT, Account, Books
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend, parse_records
from dexter.system.errors import InputError

_books: dict[str, Books] = {}


def spent(ledger: str) -> Spend | None:
    """None if it cannot be read. One that is not written yet holds nothing."""
    try:
        size, books = os.path.getsize(ledger), _books.get(ledger)
        if not books or size < books.offset:  # it was deleted, and begun again
            books = _books[ledger] = Books(Path(ledger), "", {ROOT: Account(ROOT, Limits())})
        if size > books.offset:
            _catch_up(books)
    except (OSError, InputError) as error:
        _books.pop(ledger, None)
        return Spend() if isinstance(error, FileNotFoundError) else None
    return books.spend_of()


def _catch_up(books: Books) -> None:
    with books.path.open("rb") as file:
        file.seek(books.offset)
        whole, end, _ = file.read().rpartition(b"\n")
    for record in parse_records(filter(None, whole.split(b"\n")), books.path):
        books.enter(record)
    books.offset += len(whole + end)
