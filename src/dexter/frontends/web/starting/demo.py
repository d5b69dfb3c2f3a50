"""What the page must know of a scripted model."""

from pathlib import Path

from msgspec import Struct

from dexter.frontends.web.starting.choices import Choices
from dexter.system.errors import InputError


class Demo(Struct, frozen=True):
    choices: Choices
    """Of the one build that the script knows."""
    makes: str
    """The file that it builds."""

    def require_unbuilt(self, folder: Path) -> None:
        if (folder / self.makes).exists():
            raise InputError(
                f"`{self.makes}` is built already, and the scripted model knows no other goal. "
                "Go back to an earlier step on the timeline, and build on from there."
            )
