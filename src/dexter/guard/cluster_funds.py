"""Setting funds aside in a ledger for a run on other machines, and booking what it has spent.

Until it is itemised, all that the run was given stands as reservations, so it counts as spent if
this process dies. The part that is known to be gone is written as a dead agent's is, since nobody
must wait for it to come back.
"""

import os
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, structs
from msgspec.structs import replace

from dexter.guard.books import ROOT
from dexter.guard.lease import Amount
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.guard.rolling import Charge
from dexter.guard.room import Cap
from dexter.guard.spend import (
    Admitted,
    Missed,
    Record,
    Reservation,
    Settlement,
    Spend,
    parse_records,
)
from dexter.system.clock import epoch_ms
from dexter.system.journal import read_lines

UNKNOWN_MODEL, PURPOSE = "(cluster)", "lease"
"""Under which `dexter usage` lists what no worker has itemised."""
_NOTHING, _EVERYTHING = Amount(), Amount.cap(None, None)
_DRIFT = Amount(cost=1e-9)
"""More than two sums of the same charges can differ."""
_NOBODY = "gone"
"""The birth of no process."""
_RENEWAL_SECONDS = 30
"""A reservation that may still be spent must not age out of a rolling cap."""


class Bill(Struct, frozen=True):
    """For one task, with all its attempts."""

    spend: Spend
    charged: Amount
    lost: Amount
    model: str | None
    lines: Sequence[str]
    """Of a worker's ledger, which itemise some of `spend`."""


class Offer(Struct, frozen=True):
    total: Amount
    tight: Cap | None = None
    """The cap that will never allow more."""


class ClusterFunds(Ledger):
    def __init__(self, ledger: Ledger, account: str, run: str, began: int) -> None:
        """`account` is open in `ledger`. `began` is in epoch milliseconds."""
        super().__init__(ledger._books)
        self._account, self._run, self._began = account, run, began
        self._above = list(self._books.above(account))
        self.funded = self._booked = _NOTHING
        self._gone: list[tuple[int, Amount]] = []
        """When each higher total was known to be spent."""
        self._open: dict[str, Reservation] = {}
        self._settled: set[str] = set()
        self._counts_tokens = self.caps.max_tokens is not None

    def recall(self) -> None:
        """What an earlier process wrote for the run, which it had funded at once."""
        if not self.path.exists():
            return
        for record in parse_records(read_lines(self.path), self.path):
            if isinstance(record, Settlement) and record.id.startswith(f"{self._run}/"):
                self._settled.add(record.id)
                self._booked += self._capped(Amount(record.charged_tokens, record.charged_cost))
        self.refresh()
        self.funded = self._booked
        if held := self._books.open.get(self._run):
            self._open[held.id] = held
            self.funded += self._capped(_amount(held))

    def has_booked(self, number: int) -> bool:
        return f"{self._run}/{number}" in self._settled

    @property
    def agents_left(self) -> int | None:
        self.refresh()
        capped = ((a.limits.max_agents, a.agents) for a in self._above)
        return min((max(most - n, 0) for most, n in capped if most is not None), default=None)

    @property
    def caps(self) -> Limits:
        """The lowest in each unit, for a worker to name."""
        windows, above = self._books.windows, [account.limits for account in self._above]
        tokens = [int(w.most) for w in windows if w.unit == "tokens"]
        tokens += [caps.max_tokens for caps in above if caps.max_tokens is not None]
        cost = [w.most for w in windows if w.unit == "cost"]
        cost += [caps.max_cost for caps in above if caps.max_cost is not None]
        return Limits(max_tokens=min(tokens, default=None), max_cost=min(cost, default=None))

    @property
    def units(self) -> tuple[bool, bool]:
        """Whether tokens are capped, and dollars."""
        return self._counts_tokens, self.caps_cost

    def bounded(self, amount: Amount) -> Amount:
        """As funds, which have no bound in a unit that has no cap."""
        tokens = amount.tokens if self._counts_tokens else None
        return Amount.cap(tokens, amount.cost if self.caps_cost else None)

    def take_all(self) -> Amount | None:
        """All that the caps leave. None if that is less than the run was given before."""
        with self._current():
            room = self._capped(_least(self._rooms(patient=False)))
            if not self.funded.fits(room + _DRIFT):
                return None
            self.funded |= room
            self._hold_funds(durable=True)
        return room

    def offer(self, needed: Amount, wanted: Amount, bare: Amount) -> Offer | None:
        """Raise the funds to between `needed` and `wanted`. None if it must wait, for others to
        settle or for a rolling cap. `bare` is what it would need if it gave back all its leases."""
        with self._current():
            ever, free = self._rooms(patient=True), _least(self._rooms(patient=False))
            tight = next((cap for cap, room in ever.items() if not bare.fits(room)), None)
            if not (least := self._capped(needed & _least(ever) if tight else needed)).fits(free):
                more = least - self._known_gone
                self._note_stall(
                    self._account, Charge(0, more.tokens, more.cost), self._books.windows
                )
                return None
            half = (free + self.funded) * 0.5  # the rest is for those who share the ledger
            self.funded |= least | self._capped(wanted & half)
            self._hold_funds(durable=True)
        return Offer(self.funded, tight)

    def note_standing(self, spent: Amount, funded: Amount | None = None) -> None:
        """So much is gone for good. `funded` is a lower total, once the rest has come back."""
        with self._current():
            if not (spent := self._capped(spent)).fits(self._known_gone):
                self._gone.append((epoch_ms(), spent | self._known_gone))
            self.funded &= self._capped(self.funded if funded is None else funded)
            self._hold_funds()

    def book(self, number: int, bill: Bill) -> None:
        """Once, however often it is called, and by whichever process."""
        name, records = f"{self._run}/{number}", list[Record]()
        if name in self._settled:
            return
        spend, charged = bill.spend, bill.charged
        for count, (held, settled) in enumerate(self._requests(bill.lines, records)):
            spend -= settled.spend
            charged -= Amount(settled.charged_tokens, settled.charged_cost)
            records += self._paid(replace(held, id=f"{name}/{count}"), settled)
        if (spend := _positive(spend)).requests or charged | _NOTHING:
            model = bill.model or UNKNOWN_MODEL
            records += self._lump(f"{name}/earlier", spend, charged | _NOTHING, model)
        records += self._lump(name, self.estimate(bill.lost), bill.lost | _NOTHING)
        with self._current():
            self._hold_funds(*records)

    def estimate(self, lost: Amount) -> Spend:
        if not (lost := lost | _NOTHING):
            return Spend()
        unpriced = not (lost.cost or self.caps_cost)
        return Spend(1, lost.tokens, known_cost=lost.cost, unpriced=int(unpriced), estimated=1)

    def wind_up(self, charged: Amount) -> None:
        """The run has cost at most that. What is not booked of it stays as an estimate, until a
        later process books it."""
        with self._current():
            self.funded &= self._capped(charged)
            self._birth, self._gone = _NOBODY, []
            self._hold_funds(durable=True)

    @property
    def _known_gone(self) -> Amount:
        return self._booked | (self._gone[-1][1] if self._gone else _NOTHING)

    def _rooms(self, *, patient: bool) -> dict[Cap, Amount]:
        """The total that each cap allows the run: now, or if it waits for all that may end."""
        open = self._books.under_way()
        others = [h for h in open if h.id not in self._open and (not patient or h.abandoned)]
        rooms = {}
        for account in self._above:
            inside = (_amount(held) for held in others if held.account.startswith(account.name))
            taken = sum(inside, Amount(account.charged_tokens, account.charged_cost)) - self._booked
            if (tokens := account.limits.max_tokens) is not None:
                rooms[account.name, f"--max-tokens {tokens}"] = Amount.cap(tokens, None) - taken
            if (cost := account.limits.max_cost) is not None:
                rooms[account.name, f"--max-cost {cost:g}"] = Amount.cap(None, cost) - taken
        charges = [*self._books.recent, *(Charge.in_full(h) for h in open if h.id != self._run)]
        for window in self._books.windows:
            left = window.left([] if patient else charges, epoch_ms())
            room = Amount.cap(None, left) if window.unit == "cost" else Amount.cap(int(left), None)
            rooms[ROOT, window.flag] = room + self._known_gone
        return rooms

    def _hold_funds(self, *booked: Record, durable: bool = False) -> None:
        """In one write, in which nothing is released before what replaces it stands."""
        wanted, before, now = [], self._booked, epoch_ms()
        self._gone = [(time, total) for time, total in self._gone if not total.fits(before)]
        for time, total in self._gone:
            name = f"{self._run}-{total.tokens}-{total.cost}"
            wanted.append(replace(self._held(name, total - before, time), birth=_NOBODY))
            before |= total
        if rest := (self.funded - before) | _NOTHING:
            windows = (window.seconds / 4 for window in self._books.windows)
            last = self._open.get(self._run)
            fresh = last and now - last.time < 1000 * min([_RENEWAL_SECONDS, *windows])
            wanted.append(self._held(self._run, rest, last.time if last and fresh else now))
        old, self._open = self._open, {held.id: held for held in wanted}
        changed = (held for held in wanted if held != old.get(held.id))
        released = (Settlement(name, Spend(), 0, 0) for name in old.keys() - self._open.keys())
        if records := [*booked, *changed, *released]:
            self._write(*records, durable=durable)

    def _held(self, name: str, amount: Amount, time: int) -> Reservation:
        """Dollars are reserved as a price of tokens, of which there must then be one."""
        amount |= _NOTHING
        tokens = max(amount.tokens, 1 if amount.cost else 0)
        rate = amount.cost / max(tokens, 1) if self.caps_cost else None
        who = name, time, os.getpid(), self._birth
        whose = self._account, "", self._books.own_project
        return Reservation(*who, UNKNOWN_MODEL, PURPOSE, tokens, 0, rate, rate, *whose)

    def _requests(
        self, lines: Sequence[str], others: list[Record]
    ) -> Iterator[tuple[Reservation, Settlement]]:
        """As ours. What else counts here goes into `others`."""
        open: dict[str, Reservation] = {}
        for record in parse_records(
            (line.encode(errors="replace") for line in lines[1:]), self.path
        ):
            match record:
                case Reservation():
                    time = min(max(record.time, self._began), epoch_ms())  # its clock is not ours
                    ours = self._held(record.id, _NOTHING, time)
                    named = {"model": record.model, "purpose": record.purpose, "lane": record.lane}
                    open[record.id] = replace(ours, **named)
                case Settlement() if held := open.pop(record.id, None):
                    charged = Amount(record.charged_tokens, record.charged_cost) | _NOTHING
                    yield held, Settlement("", _positive(record.spend), *structs.astuple(charged))
                case Admitted() | Missed():
                    others.append(replace(record, account=self._account))
                case _:
                    pass

    def _lump(
        self, name: str, spend: Spend, charged: Amount, model: str = UNKNOWN_MODEL
    ) -> Iterable[Record]:
        held = replace(self._held(name, _NOTHING, epoch_ms()), model=model)
        return self._paid(held, Settlement(name, spend, charged.tokens, charged.cost))

    def _paid(self, held: Reservation, settled: Settlement) -> Iterable[Record]:
        if held.id in self._settled:
            return ()
        self._settled.add(held.id)
        self._booked += self._capped(Amount(settled.charged_tokens, settled.charged_cost))
        return held, replace(settled, id=held.id)

    def _capped(self, amount: Amount) -> Amount:
        """With nothing in a unit that has no cap."""
        return Amount(amount.tokens * self._counts_tokens, amount.cost * self.caps_cost) | _NOTHING


def _least(rooms: dict[Cap, Amount]) -> Amount:
    least = _EVERYTHING
    for room in rooms.values():
        least &= room
    return least | _NOTHING


def _amount(held: Reservation) -> Amount:
    return Amount(held.input + held.output, held.cost(held.input, held.output))


def _positive(spend: Spend) -> Spend:
    return Spend(*(max(count, 0) for count in structs.astuple(spend)))
