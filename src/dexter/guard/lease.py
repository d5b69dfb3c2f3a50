"""Spending a part of a budget that is kept on another machine."""

from msgspec import Struct


class Amount(Struct, frozen=True):
    """In both units that a cap can have."""

    tokens: int = 0
    cost: float = 0
    """US dollars."""
