"""What a result may take, with its frame."""

from bisect import bisect_left
from collections.abc import Callable

from msgspec import Struct

from dexter.agent import truncation
from dexter.extensions.kit.quoting import quoted


class Room(Struct, frozen=True):
    max_bytes: int
    notice: str = ""
    """On the state of the index."""

    def framed(self, text: str, rest: str) -> str:
        return quoted("the project's files", text, f"{self.notice} {rest}".strip())

    def holds(self, text: str, rest: str) -> bool:
        most_lines = truncation.line_budget(self.max_bytes)
        return len(text) <= self.max_bytes and truncation.fits(
            self.framed(text, rest), self.max_bytes, most_lines
        )

    @staticmethod
    def most(limit: int, fits: Callable[[int], bool]) -> int:
        """The highest count up to the limit that fits, or 0."""
        if fits(limit):
            return limit
        return bisect_left(range(1, limit), True, key=lambda count: not fits(count))
