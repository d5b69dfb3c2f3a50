"""What a ledger's records add up to so far. A child starts from a copy, not from the first line."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, structs

from dexter.guard.limits import Limits
from dexter.guard.rolling import Charge, Window
from dexter.guard.spend import (
    LEDGER_VERSION,
    Admitted,
    Leased,
    Opening,
    Record,
    Reservation,
    Settlement,
    Slowdown,
    Spend,
    Stall,
    Wanted,
    parse_records,
)
from dexter.system.clock import epoch_ms
from dexter.system.journal import Journal
from dexter.system.locks import locked

ROOT = ""


class Account(Struct):
    """Caps on an agent, or a group of them, with all that it starts."""

    name: str
    """That of the account above, then a word and a slash."""
    limits: Limits
    settled: Spend = Spend()
    charged_tokens: int = 0
    charged_cost: float = 0
    agents: int = 0
    lanes: dict[str, Spend] = {}
    """The part of `settled` that routers sent. Copies share it, so it is replaced, not changed."""

    @classmethod
    def after(cls, used: Spend, name: str, limits: Limits) -> "Account":
        """What was `used` in other ledgers counts against its caps, but is not its spend."""
        return cls(name, limits, charged_tokens=used.tokens, charged_cost=used.known_cost)


class Books(Struct):
    path: Path
    project: str
    accounts: dict[str, Account]
    """Those above the holder, its own, and those that it has opened."""
    own: str = ROOT
    depth: int = 0
    offset: int = 0
    """The bytes of the file that have been entered."""
    open: dict[str, Reservation] = {}
    slowdowns: dict[str, Slowdown] = {}
    windows: tuple[Window, ...] = ()
    recent: list[Charge] = []
    """What has been settled and is still inside a window, in earlier ledgers too."""
    stalls: dict[str, Stall] = {}
    own_project: str = ""
    """The holder's, where one ledger serves several."""
    lease: Leased | None = None
    wants: dict[str, Wanted] = {}
    short: set[str] = set()
    """The accounts that have asked, and must do with less than they wanted."""

    def above(self, name: str) -> Iterator[Account]:
        """The known accounts that hold for this one, from itself up."""
        while True:
            if name in self.accounts:
                yield self.accounts[name]
            if name == ROOT:
                return
            name = name[: name.rfind("/", 0, -1) + 1]

    def under_way(self, account: str = ROOT) -> list[Reservation]:
        return [held for held in self.open.values() if held.account.startswith(account)]

    def spend_of(self, account: str = ROOT, *, left: bool = False) -> Spend:
        """With what dead agents had reserved. `left` says that all of its agents have gone."""
        lost = (held.in_full() for held in self.under_way(account) if left or held.abandoned)
        return sum(lost, self.accounts[account].settled)

    def spend_by_lane(self) -> dict[str, Spend]:
        """Of the holder, with what dead agents had reserved."""
        lanes = dict(self.accounts[self.own].lanes)
        for held in self.under_way(self.own):
            if held.lane and held.abandoned:
                lanes[held.lane] = lanes.get(held.lane, Spend()) + held.in_full()
        return lanes

    def enter(self, record: Record | None) -> None:
        match record:
            case Reservation():
                self.open[record.id] = record
                self.stalls.pop(record.account, None)
                self.wants.pop(record.account, None)
                self.short.discard(record.account)
            case Settlement() if held := self.open.pop(record.id, None):
                self._settle(held, record)
            case Admitted():
                for account in self.above(record.account):
                    account.agents += 1
            case Slowdown():
                self.slowdowns[record.provider] = record
            case Stall():
                self.stalls[record.account] = record
            case Wanted():
                self.wants[record.account] = record
            case Leased():
                self.lease = record
                self.short = set(self.wants) if record.answer == "short" else set()
                self.wants = self.wants if record.answer == "none" else {}
            case _:
                pass

    def _settle(self, held: Reservation, record: Settlement) -> None:
        if any(held.time >= epoch_ms() - w.seconds * 1000 for w in self.windows):
            self.recent.append(Charge(held.time, record.charged_tokens, record.charged_cost))
        for account in self.above(held.account):
            account.settled += record.spend
            account.charged_tokens += record.charged_tokens
            account.charged_cost += record.charged_cost
            if held.lane:
                total = account.lanes.get(held.lane, Spend()) + record.spend
                account.lanes = account.lanes | {held.lane: total}

    def copy_for(self, own: str, depth: int) -> "Books":
        accounts = {account.name: structs.replace(account) for account in self.above(own)}
        moving = dict(self.open), dict(self.slowdowns), self.windows, list(self.recent)
        fixed = self.path, self.project, accounts, own, depth, self.offset
        return Books(*fixed, *moving, own_project=self.own_project, lease=self.lease)


class LedgerFile:
    """Keeps books up to date with their file, to which other processes write too."""

    def __init__(self, books: Books) -> None:
        self._books, self.path = books, books.path
        self._journal: Journal | None = None

    def spend_of(self, account: str, *, left: bool = False) -> Spend:
        """`left` says that its agent has gone. A killed one still looks alive for a moment."""
        if self._journal:
            self.refresh()
        return self._books.spend_of(account, left=left)

    def refresh(self) -> None:
        with self._current():
            pass

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    def _note_stall(self, account: str, needed: Charge, windows: Iterable[Window]) -> None:
        """Record until when the rolling caps have no room for it, even if all that runs ends."""
        books = self._books
        spent = [*books.recent, *(Charge.in_full(h) for h in books.under_way() if h.abandoned)]
        waits = ((w.free_at(spent, w.amount(needed)), w.flag) for w in windows)
        until, flag = max(waits, default=(0, ""))
        stall = Stall(account, flag, until)
        if until > epoch_ms() and stall != books.stalls.get(account):
            self._write(stall)

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Hold the file, with the books up to date."""
        journal = self._journal = self._journal or Journal(self.path)
        with locked(journal.fd):
            self._catch_up(journal)
            yield

    def _write(self, *records: Record, durable: bool = False) -> None:
        assert self._journal
        opening = [] if self._books.offset else [Opening(LEDGER_VERSION, self._books.project)]
        self._journal.append(*opening, *records, durable=durable)
        self._catch_up(self._journal)

    def _catch_up(self, journal: Journal) -> None:
        books, size = self._books, os.fstat(journal.fd).st_size
        if size > books.offset:
            lines = os.pread(journal.fd, size - books.offset, books.offset).split(b"\n")
            for record in parse_records(filter(None, lines), self.path):
                books.enter(record)
            books.offset = size
