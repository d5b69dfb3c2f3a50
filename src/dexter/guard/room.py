"""How much output the caps leave for one request."""

import math

from msgspec import Struct

from dexter.guard.books import ROOT, Account, Books
from dexter.guard.rolling import Charge, Window
from dexter.guard.spend import Reservation, Spend, Wanted
from dexter.system.errors import LimitReached

ROUNDING_DOLLARS = 1e-12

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

    def beside(
        self, others: list[Reservation], charges: list[Charge], *, leased: bool = False
    ) -> dict[Cap, float]:
        """The output tokens that fit under each cap. `charges` are for the rolling ones. With
        `leased`, a cap that other machines share counts only as far as it is leased now."""
        fits = {}
        for window in self.windows:
            spare = window.left(charges, self.now)
            in_dollars = window.unit == "cost"
            fits[ROOT, window.flag] = self._bought(spare) if in_dollars else spare - self.input
        for account in self.books.above(self.books.own):
            inside = (held for held in others if held.account.startswith(account.name))
            taken = sum((held.in_full() for held in inside), Spend())
            tokens_left, dollars = _left(self.books, account, leased)
            if (tokens := account.limits.max_tokens) is not None:
                left = tokens_left - taken.tokens
                fits[account.name, f"--max-tokens {tokens}"] = float(left - self.input)
            if (cost := account.limits.max_cost) is not None and self._priced:
                spare = dollars - taken.known_cost
                fits[account.name, f"--max-cost {cost:g}"] = self._bought(spare)
        return fits

    def beside_all(self, *, leased: bool = False) -> dict[Cap, float]:
        """If every request under way uses all that it has reserved."""
        others = self.books.under_way()
        charges = [*self.books.recent, *map(Charge.in_full, others)]
        return self.beside(others, charges, leased=leased)

    def within_lease(self, least: int, most: int) -> int | Wanted:
        """The output limit, or what to ask for. It is less than `most` only after asking."""
        fits = min(self.beside_all(leased=True).values(), default=math.inf)
        if fits >= (least if self.books.own in self.books.short else most):
            return int(min(fits, most))
        low, high = self.charge(least), self.charge(most)
        return Wanted(self.books.own, (low.tokens, low.cost), (high.tokens, high.cost))

    def charge(self, output: int) -> Charge:
        cost = self.input * self.input_rate + output * self.output_rate
        return Charge(self.now, self.input + output, cost)

    @property
    def _priced(self) -> bool:
        return bool(self.input_rate or self.output_rate)

    def _bought(self, dollars: float) -> float:
        spare = dollars - self.input * self.input_rate - ROUNDING_DOLLARS
        return spare / self.output_rate if self.output_rate else math.copysign(math.inf, spare)


def dollars_left(books: Books, now: int) -> float:
    """By what has been settled. Raises `LimitReached` if any cap on spend is used up."""
    left = math.inf
    for account in books.above(books.own):
        tokens, dollars = _left(books, account, leased=True)
        if tokens <= 0:
            raise LimitReached(f"The run reached --max-tokens {account.limits.max_tokens}")
        if (left := min(left, dollars)) <= 0:
            raise LimitReached(f"The run reached --max-cost {account.limits.max_cost:g}")
    for window in books.windows:
        if (spare := window.left(books.recent, now)) <= 0:
            raise LimitReached(f"The run reached {window.flag}")
        left = min(left, spare) if window.unit == "cost" else left
    return left


def _left(books: Books, account: Account, leased: bool) -> tuple[float, float]:
    """Tokens and dollars, by what has been settled. Infinite where the account has no cap."""
    caps = bounds = account.limits.max_tokens, account.limits.max_cost
    if (lease := books.lease) and account.name == ROOT:
        bounds = (lease.tokens, lease.cost) if leased else (lease.most_tokens, lease.most_cost)
    tokens, cost = (
        math.inf if cap is None or bound is None else bound
        for cap, bound in zip(caps, bounds, strict=True)
    )
    return tokens - account.charged_tokens, cost - account.charged_cost
