"""How much output the caps leave for one request."""

import math

from msgspec import Struct

from dexter.guard.books import ROOT, Books
from dexter.guard.rolling import Charge, Window
from dexter.guard.spend import Reservation, Spend

_ROUNDING_DOLLARS = 1e-12

Cap = tuple[str, str]
"""An account's name, and the flag that sets the cap."""


class Room(Struct, frozen=True):
    books: Books
    now: int
    input: int
    input_rate: float
    """US dollars a token."""
    output_rate: float

    @property
    def windows(self) -> list[Window]:
        """The rolling caps that this request counts against."""
        return [w for w in self.books.windows if self._priced or w.unit == "tokens"]

    def beside(self, others: list[Reservation], charges: list[Charge]) -> dict[Cap, float]:
        """The output tokens that fit under each cap. `charges` are for the rolling ones."""
        fits = {}
        for window in self.windows:
            spare = window.left(charges, self.now)
            in_dollars = window.unit == "cost"
            fits[ROOT, window.flag] = self._bought(spare) if in_dollars else spare - self.input
        for account in self.books.above(self.books.own):
            inside = (held for held in others if held.account.startswith(account.name))
            taken = sum((held.in_full() for held in inside), Spend())
            if (tokens := account.limits.max_tokens) is not None:
                left = tokens - account.charged_tokens - taken.tokens
                fits[account.name, f"--max-tokens {tokens}"] = float(left - self.input)
            if (cost := account.limits.max_cost) is not None and self._priced:
                spare = cost - account.charged_cost - taken.known_cost
                fits[account.name, f"--max-cost {cost:g}"] = self._bought(spare)
        return fits

    def beside_all(self) -> dict[Cap, float]:
        """If every request under way uses all that it has reserved."""
        others = self.books.under_way()
        return self.beside(others, [*self.books.recent, *map(Charge.in_full, others)])

    def charge(self, output: int) -> Charge:
        cost = self.input * self.input_rate + output * self.output_rate
        return Charge(self.now, self.input + output, cost)

    @property
    def _priced(self) -> bool:
        return bool(self.input_rate or self.output_rate)

    def _bought(self, dollars: float) -> float:
        spare = dollars - self.input * self.input_rate - _ROUNDING_DOLLARS
        return spare / self.output_rate if self.output_rate else math.copysign(math.inf, spare)
