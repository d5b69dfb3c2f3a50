"""How a loop speaks to whoever started it."""

from typing import Protocol


class Voice(Protocol):
    def tell(self, line: str) -> None:
        """News that stays."""

    def doing(self, activity: str) -> None:
        """What is going on right now. The next call replaces it."""

    def require_answers(self) -> None:
        """Raises `InputError` if nobody could answer a question."""

    async def ask(self, question: str, default: str) -> str: ...
