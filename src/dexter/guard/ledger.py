"""The gate for money and for agents. Each model request reserves an upper bound here first.

A ledger is one append-only file, which all the processes of a tree of agents share.
"""

import asyncio
import math
import os
from pathlib import Path

from dexter.ai.model import Model
from dexter.guard.books import ROOT, Account, Books, LedgerFile
from dexter.guard.limits import Limits, caps_spend
from dexter.guard.room import Cap, Room, dollars_left
from dexter.guard.spend import (
    WARMING,
    Admitted,
    Miss,
    Missed,
    Reservation,
    Settlement,
    Slowdown,
    Spend,
    Stall,
)
from dexter.system import pids
from dexter.system.clock import epoch_ms, file_stamp, iso_now
from dexter.system.errors import InputError, LimitReached
from dexter.system.paths import Place

USEFUL_REPLY_TOKENS = 256
"""When no reply of this size fits under a cap, the run stops."""
ROOMY_REPLY_TOKENS = 4096
"""Rather than take less than this because of other agents' reservations, an agent waits."""
AMPLE_REPLY_TOKENS = 16_384
"""Up to this size a reply gets all that the caps leave; beyond it, half."""
_WAIT_SECONDS = 0.05
_STALLED_WAIT_SECONDS = 0.5

_Rates = tuple[float | None, float | None]


def new_ledger_path() -> Path:
    return Place.LEDGERS.path / f"{file_stamp(iso_now())}_{os.urandom(4).hex()}.jsonl"


def _name_of(project: Path) -> str:
    return os.fsencode(project).decode(errors="replace")


class Ledger(LedgerFile):
    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self._above = list(books.above(books.own))
        self.limits, self.depth = self._above[0].limits, books.depth
        self.account = books.own
        self.tight_cap: str | None = None
        """The cap, if any, of which the last reservation took all that was left."""
        self.tight_account: str | None = None
        """Whose cap that is."""
        self._birth = pids.birth(os.getpid()) or ""

    @classmethod
    def at(cls, path: Path, limits: Limits, project: Path) -> "Ledger":
        """For the top of a tree. What the file holds already counts against the caps."""
        return cls(Books(path, _name_of(project), {ROOT: Account(ROOT, limits)}))

    def work_in(self, project: Path) -> None:
        """From now on, this agent and those that it starts spend for that project."""
        self._books.own_project = _name_of(project)

    @property
    def spend(self) -> Spend:
        """Of this agent and all below it."""
        return self.spend_of(self._books.own)

    @property
    def caps_cost(self) -> bool:
        rolling = any(window.unit == "cost" for window in self._books.windows)
        return rolling or any(account.limits.max_cost is not None for account in self._above)

    @property
    def caps_spend(self) -> bool:
        return bool(self._books.windows) or any(caps_spend(a.limits) for a in self._above)

    @property
    def leased_caps(self) -> Limits | None:
        """The caps that other machines share, if any."""
        return self._above[-1].limits if self._books.lease else None

    @property
    def stall(self) -> Stall | None:
        """If this agent, or one below it, is waiting out a rolling cap."""
        if not self._books.windows:
            return None
        self.refresh()
        below = (s for s in self._books.stalls.values() if s.account.startswith(self._books.own))
        return next((stall for stall in below if stall.until > epoch_ms()), None)

    @property
    def max_depth(self) -> float:
        depths = (account.limits.max_depth for account in self._above)
        return min((depth for depth in depths if depth is not None), default=math.inf)

    def spend_by_lane(self) -> dict[str, Spend]:
        """The part of `spend` for which a router chose the model."""
        if self._journal:
            self.refresh()
        return self._books.spend_by_lane()

    def check_priced(self, model: Model) -> None:
        if self.caps_cost and model.cost is None:
            raise InputError(
                f"The price of {model} is unknown, so --max-cost cannot hold; use --max-tokens, "
                f"or give the model a `cost` in {Place.MODELS.path}."
            )

    async def reserve(
        self,
        model: Model,
        purpose: str,
        input: int,
        output: int,
        hour_cache: bool = False,
        lane: str = "",
    ) -> Reservation:
        """Reserve `input` tokens and up to `output`. Raises `LimitReached` if too little fits.
        A model that takes no output limit gets all that it can write, or nothing."""
        self.check_priced(model)
        whole = not model.compat.supports_max_output_tokens
        output = model.max_tokens if whole else output
        rates = model.cost.dearest(input, hour_cache) if model.cost else (None, None)
        while True:
            with self._current():
                room = Room(self._books, epoch_ms(), input, rates[0] or 0, rates[1] or 0)
                granted = self._grant(room, output, whole)
                if granted and not self._must_slow_down(model.provider):
                    return self._write_reservation(str(model), purpose, input, granted, rates, lane)
            stalled = self._books.own in self._books.stalls
            await asyncio.sleep(_STALLED_WAIT_SECONDS if stalled else _WAIT_SECONDS)

    def reserve_warming(
        self, model: Model, input: int, output: int, hour_cache: bool, lane: str
    ) -> Reservation | None:
        """Never waits, and leaves room for a real request of the same size. None under a cap on
        tokens, which warming uses up and never saves."""
        tokens_capped = any(window.unit == "tokens" for window in self._books.windows) or any(
            account.limits.max_tokens is not None for account in self._above
        )
        if tokens_capped or not model.cost:
            return None
        rates = model.cost.dearest(input, hour_cache)
        with self._current():
            fits = Room(self._books, epoch_ms(), 2 * input, *rates).beside_all(leased=True).values()
            ample = min(fits, default=math.inf) >= output + AMPLE_REPLY_TOKENS
            if not ample or self._must_slow_down(model.provider):
                return None
            return self._write_reservation(str(model), WARMING, input, output, rates, lane)

    def missed(self, model: Model, miss: Miss) -> None:
        with self._current():
            self._write(Missed(epoch_ms(), str(model), self._books.own, miss))

    def settle(self, held: Reservation, spend: Spend, bound: tuple[int, int] | None = None) -> None:
        """Replace a reservation by what was used. For an estimate, `bound` is the most input and
        output that the request can have used, and the caps are charged that."""
        charge = (sum(bound), held.cost(*bound)) if bound else (spend.tokens, spend.known_cost)
        with self._current():
            self._write(Settlement(held.id, spend, *charge))

    def note(self, model: str, purpose: str, input: int, time: int) -> Reservation:
        """For a request that another program makes, which we can neither bound nor hold back."""
        who = os.urandom(8).hex(), time, os.getpid(), self._birth
        whose = self._books.own, "", self._books.own_project
        held = Reservation(*who, model, purpose, input, 0, None, None, *whose)
        with self._current():
            self._write(held)
        return held

    def dollars_left(self) -> float:
        """By what has been settled. Raises `LimitReached` if any cap on spend is used up."""
        self.refresh()
        return dollars_left(self._books, epoch_ms())

    def slow_down(self, provider: str, seconds: float) -> bool:
        """Pass a provider's rate limit on to the tree. Says whether others are being served."""
        if self._books.own == ROOT:
            return False
        with self._current():
            served = self._serving(provider)
            self._write(Slowdown(provider, epoch_ms() + round(seconds * 1000), max(served, 1)))
        return served > 0

    def open_account(
        self, limits: Limits, within: str | None = None, used: Spend | None = None
    ) -> str:
        """Below this agent's, or below one that it has opened. Returns its name."""
        name = f"{self._books.own if within is None else within}{os.urandom(4).hex()}/"
        self._books.accounts[name] = Account.after(used or Spend(), name, limits)
        return name

    def close_account(self, name: str) -> None:
        del self._books.accounts[name]

    def hand_over(self, account: str, *, delegated: bool) -> Books:
        """What a new agent on that account starts from. One that a model has `delegated` to is a
        level lower and is counted; it raises `LimitReached` if a cap has no room for it."""
        with self._current():
            if delegated:
                self.check_depth()
                for above in self._books.above(account):
                    if (most := above.limits.max_agents) is not None and above.agents >= most:
                        raise LimitReached(f"Another subagent would pass --max-agents {most}")
                self._write(Admitted(account, self.depth + 1))
            return self._books.copy_for(account, self.depth + delegated)

    def below(self, limits: Limits, within: str | None = None, *, delegated: bool) -> "Ledger":
        """On a new account that this ledger need not keep. Close it."""
        account = self.open_account(limits, within)
        try:
            return Ledger(self.hand_over(account, delegated=delegated))
        finally:
            self.close_account(account)

    def check_depth(self) -> None:
        if self.depth >= self.max_depth:
            raise LimitReached(f"A subagent here would pass --max-depth {self.max_depth}")

    def _write_reservation(
        self, model: str, purpose: str, input: int, output: int, rates: _Rates, lane: str
    ) -> Reservation:
        who = os.urandom(8).hex(), epoch_ms(), os.getpid(), self._birth
        whose = self._books.own, lane, self._books.own_project
        held = Reservation(*who, model, purpose, input, output, *rates, *whose)
        self._write(held, durable=self.caps_spend)
        return held

    def _grant(self, room: Room, wanted: int, whole: bool) -> int:
        """The output limit for a request, or 0 if it must wait for other agents to settle, for a
        rolling cap or for a lease."""
        if not self.caps_spend:
            return wanted
        useful, roomy, ample = (
            wanted if whole else min(wanted, tokens)
            for tokens in (USEFUL_REPLY_TOKENS, ROOMY_REPLY_TOKENS, AMPLE_REPLY_TOKENS)
        )

        def share(fits: dict[Cap, float]) -> int:
            # A stream that breaks is charged in full, so a large remainder is not staked on one.
            least = min(fits.values(), default=math.inf)
            return int(min(wanted, least, max(ample, least / 2))) if least >= useful else 0

        lost = [held for held in self._books.under_way() if held.abandoned]
        alone = room.beside(lost, [])
        cap = min(alone, key=alone.__getitem__, default=None)
        self.tight_account, self.tight_cap = cap if cap and alone[cap] < ample else (None, None)
        if not share(alone):
            output = f" and {wanted:,} of output, which this model's server cannot limit" * whole
            raise LimitReached(
                f"The next request could pass {self.tight_cap} "
                f"(up to {room.input:,} tokens of input{output})"
            )
        least = min(share(alone), roomy)
        if (granted := share(room.beside_all())) >= least:
            return self._leased(room, least, granted) if self._books.lease else granted
        self._note_stall(self._books.own, room.charge(least), room.windows)
        return 0

    def _leased(self, room: Room, least: int, most: int) -> int:
        if isinstance(answer := room.within_lease(least, most), int):
            return answer
        if answer.account not in self._books.wants:
            self._write(answer)
        return 0

    def _must_slow_down(self, provider: str) -> bool:
        slowdown = self._books.slowdowns.get(provider)
        return slowdown is not None and self._serving(provider) >= slowdown.width_at(epoch_ms())

    def _serving(self, provider: str) -> int:
        held = self._books.under_way()
        return sum(h.model.startswith(f"{provider}/") and not h.abandoned for h in held)
