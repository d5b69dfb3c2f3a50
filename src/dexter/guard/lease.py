"""Spending a part of a budget that is kept on another machine.

An agent whose request does not fit the lease writes what it wants into the ledger, and waits. The
ledger's keeper asks for that, and writes the answer. A lease changes only under the ledger's lock,
so what is given back can no longer be reserved.
"""

import math
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.guard.books import ROOT, Account, Books
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits, caps_spend
from dexter.guard.room import ROUNDING_DOLLARS
from dexter.guard.spend import Leased

BOUNDLESS = 10**15
"""Stands for no cap, in either unit. JSON has no infinity."""
_MARGIN_DOLLARS = 1e-9
"""Asked for beyond a request's price, so that no rounding leaves it a token short."""


class Amount(Struct, frozen=True):
    """In both units that a cap can have."""

    tokens: int = 0
    cost: float = 0
    """US dollars."""

    @classmethod
    def cap(cls, tokens: int | None, cost: float | None) -> "Amount":
        """A unit that has no cap is boundless, so that any amount fits in it."""
        return cls(BOUNDLESS if tokens is None else tokens, BOUNDLESS if cost is None else cost)

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.cost + other.cost)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens - other.tokens, self.cost - other.cost)

    def __mul__(self, factor: float) -> "Amount":
        return Amount(math.floor(self.tokens * factor), self.cost * factor)

    def __or__(self, other: "Amount") -> "Amount":
        """The larger in each unit."""
        return Amount(max(self.tokens, other.tokens), max(self.cost, other.cost))

    def __and__(self, other: "Amount") -> "Amount":
        """The smaller in each unit."""
        return Amount(min(self.tokens, other.tokens), min(self.cost, other.cost))

    def __bool__(self) -> bool:
        return not self.fits(Amount())

    def fits(self, room: "Amount") -> bool:
        """In both units."""
        return self.tokens <= room.tokens and self.cost <= room.cost + ROUNDING_DOLLARS


class Want(Struct, frozen=True):
    """The whole lease that is asked for, with what has been used of it."""

    least: Amount
    most: Amount


class LeasedLedger(Ledger):
    """The top of a tree of agents, as the keeper of its lease holds it."""

    @classmethod
    def empty(cls, path: Path, limits: Limits, project: str, depth: int = 0) -> "LeasedLedger":
        """If `limits` cap spend, those caps are shared, and nothing of them is leased yet. They
        only name the bound, which is the ceiling of each grant, since a cap can be raised."""
        ledger = cls(Books(path, project, {ROOT: Account(ROOT, limits)}, depth=depth))
        if caps_spend(limits):
            ledger.grant(Amount(), Amount.cap(None, None))
        return ledger

    @property
    def lease(self) -> Amount:
        lease = self._books.lease
        return Amount(lease.tokens, lease.cost) if lease else Amount()

    @property
    def is_spending(self) -> bool:
        return bool(self._books.open)

    def charged(self, *, left: bool = False) -> Amount:
        """With what dead agents had reserved. `left` says that all its agents have gone."""
        self.refresh()
        return self._taken(under_way=left)

    def want(self) -> Want | None:
        """If an agent waits for more."""
        with self._current():
            if not (wants := self._books.wants.values()):
                return None
            taken = self._taken(under_way=True) + Amount(cost=_MARGIN_DOLLARS)
            least = taken + Amount(*min(want.least for want in wants))
            most = sum((Amount(*want.most) for want in wants), taken)
            return Want(least & self.ceiling, most & self.ceiling)

    def give_back(self) -> Amount:
        """Lower the lease to what is charged or reserved. Returns the lease."""
        with self._current():
            if (kept := self._taken(under_way=True) & self.lease) != self.lease:
                self._write(_record(kept, self.ceiling))
            return kept

    def grant(self, lease: Amount, ceiling: Amount, *, short: bool = False) -> None:
        """Answer those who wait. `ceiling` is the most that this ledger can ever have, at which
        they stop as at a cap. `short` says that they are to do with less than they wanted."""
        with self._current():
            self._write(replace(_record(lease, ceiling), answer="short" if short else "full"))

    @property
    def ceiling(self) -> Amount:
        lease = self._books.lease
        assert lease
        return Amount(lease.most_tokens, lease.most_cost)

    def _taken(self, *, under_way: bool) -> Amount:
        top = self._books.accounts[ROOT]
        held = (h.in_full() for h in self._books.under_way() if under_way or h.abandoned)
        amounts = (Amount(spend.tokens, spend.known_cost) for spend in held)
        return sum(amounts, Amount(top.charged_tokens, top.charged_cost))


def _record(lease: Amount, ceiling: Amount) -> Leased:
    return Leased(lease.tokens, lease.cost, ceiling.tokens, ceiling.cost)
