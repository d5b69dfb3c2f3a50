"""Which of the kit's tools can work here, for `/kit` and `dexter doctor`."""

from importlib import import_module

from msgspec import Struct

from dexter.extensions.kit import FAMILIES
from dexter.runtime.settings import Settings


class Readiness(Struct, frozen=True):
    tools: str
    ready: bool
    text: str
    """What they will use, or else what is missing and how to get it."""

    @property
    def verdict(self) -> str:
        return f"{self.tools}: {'ready' if self.ready else 'not ready'}."

    @property
    def line(self) -> str:
        return f"{self.verdict} {self.text}".rstrip()


def of_all_tools(settings: Settings) -> list[Readiness]:
    """It starts no program and opens no connection. Tools that lack the same share an entry."""
    alike: dict[tuple[bool, str], list[str]] = {}
    for family in FAMILIES.values():
        for one in import_module(f"{__package__}.{family}").readiness(settings):
            alike.setdefault((one.ready, one.text), []).append(one.tools)
    return [Readiness(", ".join(names), ready, text) for (ready, text), names in alike.items()]
