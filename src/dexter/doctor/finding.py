"""What a check is given, and what it gives back."""

from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.system.errors import sentence

Status = Literal["ok", "optional", "warning", "broken"]
"""`optional`: something is missing that only some features need."""


class Finding(Struct, frozen=True):
    status: Status
    text: str
    remedy: str = ""
    """Each fault has one."""
    fix: Callable[[], Awaitable[object]] | None = None
    """Only if it loses nothing. The check runs again afterwards."""

    @classmethod
    def of(cls, status: Status, message: str, remedy: str) -> "Finding":
        """From one of our errors, which end in their remedy. `remedy` serves if it has none."""
        cause, apart, own = message.rpartition("; ")
        if not apart or own.count(")") > own.count("("):
            return cls(status, sentence(message), remedy)
        return cls(status, sentence(cause), sentence(own[:1].upper() + own[1:]))


class Context(Struct):
    """What the checks share."""

    cwd: Path
    extensions_load: bool = False
    """Whether they were seen to load, in another process, without ending or stalling it."""


Check = Callable[[Context], AsyncIterator[Finding]]
