"""A package as the user is told of it."""

from msgspec import Struct

from dexter.runtime.packages.listing import Package
from dexter.runtime.resources import KINDS, Kind
from dexter.system.errors import InputError
from dexter.system.text import well_formed

_HASH_CHARS = 40
_SHORT_HASH_CHARS = 10


class Description(Struct, frozen=True):
    source: str
    scope: str
    release: str = ""
    folder: str = ""
    counts: dict[Kind, int] = {}
    problem: str = ""

    @property
    def short_release(self) -> str:
        return (
            self.release[:_SHORT_HASH_CHARS] if len(self.release) >= _HASH_CHARS else self.release
        )

    @property
    def gives(self) -> str:
        counted = (f"{n} {kind[:-1] if n == 1 else kind}" for kind, n in self.counts.items() if n)
        return ", ".join(counted) or "nothing, after its filters"


def describe(package: Package) -> Description:
    source, scope = package.source.shown, "project" if package.project else "user"
    try:
        counts = {kind: len(package.paths(kind)) for kind in KINDS}
        counts["extensions"] += len(package.entry_points())
    except (InputError, OSError) as error:
        return Description(source, scope, problem=well_formed(str(error)))
    folder = well_formed(str(package.contents.root if package.contents else package.slot.link))
    return Description(source, scope, package.receipt.release, folder, counts)
