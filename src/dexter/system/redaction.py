"""Masking for the files that all sessions of a process share: the debug log and the history."""

from typing import Protocol
from weakref import WeakSet


class Masks(Protocol):
    def mask(self, text: str) -> str: ...


_registered: WeakSet[Masks] = WeakSet()


def register(masks: Masks) -> None:
    """It applies for as long as it exists."""
    _registered.add(masks)


def redacted(text: str) -> str:
    for masks in list(_registered):
        text = masks.mask(text)
    return text
