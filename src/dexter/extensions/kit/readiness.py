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


def of_all(settings: Settings) -> list[Readiness]:
    """It starts no program and opens no connection."""
    families = (import_module(f"{__package__}.{family}") for family in FAMILIES.values())
    return [one for family in families for one in family.readiness(settings)]


async def report(settings: Settings) -> str:
    found = of_all(settings)
    width = max(len(one.tools) for one in found)
    return "\n".join(
        f"{one.tools:{width}}  {'ready' if one.ready else 'not ready':9}  {one.text}"
        for one in found
    )
