"""Caps on what is spent in any hour or day. A request counts at the moment when it leaves."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.guard.spend import Reservation, Settlement, parse_records
from dexter.system.journal import read_lines

SECONDS = {"hour": 3600.0, "day": 86_400.0}


class Charge(Struct, frozen=True, array_like=True, order=True):
    """What one request counts against the caps."""

    time: int
    """Epoch milliseconds."""
    tokens: int
    cost: float

    @classmethod
    def in_full(cls, held: Reservation) -> "Charge":
        return cls(held.time, held.input + held.output, held.cost(held.input, held.output))


class Window(Struct, frozen=True):
    unit: Literal["cost", "tokens"]
    period: str
    seconds: float
    most: float

    @property
    def flag(self) -> str:
        amount = f"{self.most:g}" if self.unit == "cost" else int(self.most)
        return f"--max-{self.unit}-per-{self.period} {amount}"

    def amount(self, charge: Charge) -> float:
        return charge.cost if self.unit == "cost" else charge.tokens

    def free_at(self, charges: Iterable[Charge], needed: float) -> int:
        """The epoch millisecond from which that much more fits. It may be long past."""
        left = self.most - needed
        for charge in sorted(charges, reverse=True):
            if (left := left - self.amount(charge)) < 0 and self.amount(charge):
                return charge.time + math.ceil(self.seconds * 1000) + 1
        return 0

    def left(self, charges: Iterable[Charge], now: int) -> float:
        return self.most - sum(map(self.amount, within(charges, self.seconds, now)))


def within(charges: Iterable[Charge], seconds: float, now: int) -> list[Charge]:
    return [charge for charge in charges if charge.time >= now - seconds * 1000]


def charges_in(path: Path, seconds: float, now: int) -> list[Charge]:
    """Those of a ledger's last seconds. A request that is not settled counts in full."""
    if not path.exists() or path.stat().st_mtime * 1000 < now - seconds * 1000:
        return []
    found: dict[str, Charge] = {}
    for record in parse_records(read_lines(path), path):
        if isinstance(record, Reservation) and record.time >= now - seconds * 1000:
            found[record.id] = Charge.in_full(record)
        elif isinstance(record, Settlement) and (held := found.get(record.id)):
            found[record.id] = Charge(held.time, record.charged_tokens, record.charged_cost)
    return list(found.values())
