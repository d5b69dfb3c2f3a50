"""How an extension asks and shows things."""

from collections.abc import Sequence

from msgspec import Struct

from dexter.system.jsontext import JsonObject


class Approval(Struct, frozen=True):
    """A tool call that waits for the user's word."""

    call_id: str
    """Of the model's call, which may be one that calls this tool in its turn."""
    tool: str
    arguments: JsonObject
    reasons: str


class UI:
    """Without a user at a terminal, every question is declined and nothing is shown."""

    interactive = False
    _attended = False
    """Though nobody sits here, someone answers `_approve`."""

    async def select(self, title: str, options: Sequence[str]) -> str | None:
        """The option chosen, or None."""
        return None

    async def select_or_input(self, title: str, options: Sequence[str]) -> str | None:
        """As `select`, but the user may answer in their own words where the front end allows it."""
        return await self.select(title, options)

    async def confirm(self, title: str, message: str = "") -> bool:
        return False

    async def input(self, title: str, default: str = "", *, secret: bool = False) -> str | None:
        """One line of text, or None if the user cancels."""
        return None

    def set_draft(self, text: str) -> None:
        """Put text in the editor, for the user to change and send."""

    def set_status(self, key: str, text: str | None) -> None:
        """A few words in the footer. None removes them."""

    def set_widget(self, key: str, lines: Sequence[str] | None) -> None:
        """Up to ten lines of plain text above the editor. None removes them."""

    def _place_widget(self, key: str, below: bool) -> None:
        """Say on which side of the editor it goes."""

    def _set_title(self, title: str) -> None:
        """Of the terminal's window. It must be one printable line."""

    def _queue_command(self, name: str) -> bool:
        """Run the front end's own `/name` after the present work. False if it has none."""
        return False

    async def _trusts(self, question: str) -> bool | None:
        """An answer that will be stored, or None if there is none."""
        answer = await self.select(question, ["No", "Yes"])
        return None if answer is None else answer == "Yes"

    async def _approve(self, call: Approval, title: str, options: Sequence[str]) -> str | None:
        """For a front end that shows the question with its call. The title says it all in text."""
        return await self._put_choice(title, options)

    async def _put_choice(self, title: str, options: Sequence[str]) -> str | None:
        """An approval, or a child agent's `select`."""
        return await self.select(title, options)
