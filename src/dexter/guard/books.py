"""What a ledger's records add up to so far. A child starts from a copy, not from the first line."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from dexter.guard.limits import Limits
from dexter.guard.rolling import Charge, Window
from dexter.guard.spend import (
    Admitted,
    Leased,
    Record,
    Reservation,
    Settlement,
    Slowdown,
    Spend,
    Stall,
    Wanted,
)
from dexter.system.clock import epoch_ms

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

    def enter(self, record: Record | None) -> None:
        match record:
            case Reservation():
                self.open[record.id] = record
                self.stalls.pop(record.account, None)
                self.wants.pop(record.account, None)
                self.short.discard(record.account)
            case Settlement() if held := self.open.pop(record.id, None):
                if any(held.time >= epoch_ms() - w.seconds * 1000 for w in self.windows):
                    charge = Charge(held.time, record.charged_tokens, record.charged_cost)
                    self.recent.append(charge)
                for account in self.above(held.account):
                    account.settled += record.spend
                    account.charged_tokens += record.charged_tokens
                    account.charged_cost += record.charged_cost
                    if held.lane:
                        total = account.lanes.get(held.lane, Spend()) + record.spend
                        account.lanes = account.lanes | {held.lane: total}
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

    def copy_for(self, own: str, depth: int) -> "Books":
        accounts = {account.name: structs.replace(account) for account in self.above(own)}
        moving = dict(self.open), dict(self.slowdowns), self.windows, list(self.recent)
        fixed = self.path, self.project, accounts, own, depth, self.offset
        return Books(*fixed, *moving, own_project=self.own_project, lease=self.lease)
