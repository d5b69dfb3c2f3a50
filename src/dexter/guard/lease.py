"""Spending a part of a budget that is kept on another machine."""

import math

from msgspec import Struct

BOUNDLESS = 10**15
"""Stands for no cap, in either unit. JSON has no infinity."""
_ROUNDING_DOLLARS = 1e-12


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
        return self.tokens <= room.tokens and self.cost <= room.cost + _ROUNDING_DOLLARS
