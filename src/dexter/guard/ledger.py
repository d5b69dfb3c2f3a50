"""The gate for money. Every model request reserves an upper bound here before it leaves.

A ledger is one append-only file, which any number of processes can share.
"""

import asyncio
import math
import os
from collections.abc import Iterable
from pathlib import Path

from dexter.ai.model import Model
from dexter.guard.limits import Limits
from dexter.guard.spend import (
    LEDGER_VERSION,
    Opening,
    Reservation,
    Settlement,
    Spend,
    parse_records,
)
from dexter.system import pids
from dexter.system.clock import epoch_ms, file_stamp, iso_now
from dexter.system.errors import InputError, LimitReached
from dexter.system.journal import Journal
from dexter.system.locks import locked
from dexter.system.paths import Place

USEFUL_REPLY_TOKENS = 256
"""When no reply of this size fits under a cap, the run stops."""
ROOMY_REPLY_TOKENS = 4096
"""Rather than take less than this because of other agents' reservations, an agent waits."""
AMPLE_REPLY_TOKENS = 16_384
"""Up to this size a reply gets all that the caps leave; beyond it, half."""
_WAIT_SECONDS = 0.05
_ROUNDING_DOLLARS = 1e-12


def new_ledger_path() -> Path:
    return Place.LEDGERS.path / f"{file_stamp(iso_now())}_{os.urandom(4).hex()}.jsonl"


class Ledger:
    def __init__(self, path: Path, limits: Limits, project: Path) -> None:
        self.path, self.limits, self._project = path, limits, project
        self._journal: Journal | None = None
        self.tight_cap: str | None = None
        """The cap, if any, of which the last reservation took all that was left."""
        self._offset = 0
        self._open: dict[str, Reservation] = {}
        self._settled = Spend()
        self._charged_tokens = 0
        self._charged_cost = 0.0
        self._birth = pids.birth(os.getpid()) or ""

    @property
    def spend(self) -> Spend:
        """The total so far, as of this process's last request."""
        return sum(
            (held.in_full() for held in self._open.values() if held.abandoned), self._settled
        )

    def check_priced(self, model: Model) -> None:
        if self.limits.max_cost is not None and model.cost is None:
            raise InputError(
                f"The price of {model} is unknown, so --max-cost cannot hold; use --max-tokens, "
                f"or give the model a `cost` in {Place.MODELS.path}."
            )

    async def reserve(
        self, model: Model, purpose: str, input: int, output: int, hour_cache: bool = False
    ) -> Reservation:
        """Reserve `input` tokens and up to `output`. Raises `LimitReached` if too little fits."""
        self.check_priced(model)
        rates = model.cost.dearest(input, hour_cache) if model.cost else (None, None)
        journal = self._journal = self._journal or Journal(self.path)
        while True:
            with locked(journal.fd):
                self._catch_up(journal)
                if granted := self._grant(input, output, rates[0] or 0, rates[1] or 0):
                    identity = os.urandom(8).hex(), epoch_ms(), os.getpid(), self._birth
                    held = Reservation(*identity, str(model), purpose, input, granted, *rates)
                    project = os.fsencode(self._project).decode(errors="replace")
                    opening = [] if self._offset else [Opening(LEDGER_VERSION, project)]
                    capped = self.limits.max_cost is not None or self.limits.max_tokens is not None
                    journal.append(*opening, held, durable=capped)
                    return held
            await asyncio.sleep(_WAIT_SECONDS)

    def settle(self, held: Reservation, spend: Spend, bound: tuple[int, int] | None = None) -> None:
        """Replace a reservation by what was used. For an estimate, `bound` is the most input and
        output that the request can have used, and the caps are charged that."""
        assert self._journal
        charge = (sum(bound), held.cost(*bound)) if bound else (spend.tokens, spend.known_cost)
        with locked(self._journal.fd):
            self._journal.append(Settlement(held.id, spend, *charge))
            self._catch_up(self._journal)

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    def _grant(self, input: int, wanted: int, input_rate: float, output_rate: float) -> int:
        """The output limit for a request, or 0 if it must wait for other agents to settle."""
        useful = min(wanted, USEFUL_REPLY_TOKENS)

        def room(others: Iterable[Reservation]) -> dict[str, float]:
            """The output tokens that fit under each cap."""
            taken = sum((held.in_full() for held in others), Spend())
            fits = {}
            if (tokens := self.limits.max_tokens) is not None:
                left = tokens - self._charged_tokens - taken.tokens
                fits[f"--max-tokens {tokens}"] = float(left - input)
            if (cost := self.limits.max_cost) is not None and (input_rate or output_rate):
                spare = cost - self._charged_cost - taken.known_cost - input * input_rate
                spare -= _ROUNDING_DOLLARS
                free = math.copysign(math.inf, spare)
                fits[f"--max-cost {cost:g}"] = spare / output_rate if output_rate else free
            return fits

        def share(fits: dict[str, float]) -> int:
            # A stream that breaks is charged in full, so a large remainder is not staked on one.
            least = min(fits.values(), default=math.inf)
            return (
                int(min(wanted, least, max(AMPLE_REPLY_TOKENS, least / 2)))
                if least >= useful
                else 0
            )

        alone = room(held for held in self._open.values() if held.abandoned)
        cap = min(alone, key=alone.__getitem__, default=None)
        self.tight_cap = cap if cap and alone[cap] < min(wanted, AMPLE_REPLY_TOKENS) else None
        if not share(alone):
            raise LimitReached(
                f"The next request could pass {cap} (up to {input:,} tokens of input)"
            )
        granted = share(room(self._open.values()))
        return granted if granted >= min(share(alone), ROOMY_REPLY_TOKENS) else 0

    def _catch_up(self, journal: Journal) -> None:
        size = os.fstat(journal.fd).st_size
        lines = os.pread(journal.fd, size - self._offset, self._offset).split(b"\n")
        for record in parse_records(filter(None, lines), self.path):
            if isinstance(record, Reservation):
                self._open[record.id] = record
            elif isinstance(record, Settlement) and record.id in self._open:
                del self._open[record.id]
                self._settled += record.spend
                self._charged_tokens += record.charged_tokens
                self._charged_cost += record.charged_cost
        self._offset = size
