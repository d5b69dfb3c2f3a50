"""A repository's heals, by signature. They lie in the agent folder, so no clone can bring one."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.extensions.learning import HEALS_FILE
from dexter.system.clock import iso_now
from dexter.system.documents import read_document, update_document
from dexter.system.jsontext import JsonObject
from dexter.system.paths import repository_state

VERSION = 1
MAX_HEALS = 200
MIN_RANK = 0.3
"""Below it a remedy is no longer offered. One that worked once gets there by failing twice."""


class Heal(Struct, frozen=True):
    command: str = ""
    error: str = ""
    change: str = ""
    """What was done before the latest pass, in words."""
    touched: tuple[str, ...] = ()
    """The files and commands of that change."""
    cause: str = ""
    remedy: str = ""
    skill: str = ""
    worked: int = 0
    failed: int = 0
    rank: float = 0
    """Each success adds one, and each failure halves it, so that old glory fades fast."""
    updated: str = ""

    @property
    def offered(self) -> bool:
        return self.rank >= MIN_RANK


class _Stored(Struct, frozen=True):
    version: int = VERSION
    heals: dict[str, Heal] = {}


class Heals:
    def __init__(self, cwd: Path) -> None:
        self.path = repository_state(cwd) / HEALS_FILE

    def read(self) -> dict[str, Heal]:
        """The best first. Raises `InputError` if the file is damaged."""
        stored = read_document(self.path, _Stored, VERSION)
        return dict(sorted(stored.heals.items(), key=lambda item: _merit(item[1]), reverse=True))

    def change(self, signature: str, edit: Callable[[Heal | None], Heal | None]) -> Heal | None:
        """Store what `edit` makes of the present heal. No other process comes in between."""
        result: Heal | None = None

        def apply(document: JsonObject) -> None:
            nonlocal result
            others = self.read()
            result = edit(others.pop(signature, None))
            document["version"] = VERSION
            rows = document.setdefault("heals", {})
            if result is None:
                rows.pop(signature, None)
                return
            rows.setdefault(signature, {}).update(msgspec.to_builtins(result), updated=iso_now())
            for worst in list(others)[MAX_HEALS - 1 :]:
                del rows[worst]

        update_document(self.path, apply, VERSION)
        return result


def _merit(heal: Heal) -> tuple[float, str]:
    """A remedy in the model's words says more than a list of files."""
    return heal.rank * (2 if heal.remedy else 1), heal.updated
