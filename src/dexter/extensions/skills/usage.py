"""How often each skill was loaded."""

from msgspec import Struct

from dexter.system.documents import read_document, update_document
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

VERSION = 1


class Usage(Struct, frozen=True):
    uses: int = 0


class _Stored(Struct, frozen=True):
    version: int = VERSION
    skills: dict[str, Usage] = {}


def read_usage() -> dict[str, Usage]:
    """By name. Raises `InputError` if the file is damaged."""
    return read_document(Place.SKILL_USAGE.path, _Stored, VERSION).skills


def count_use(name: str) -> None:
    def change(document: JsonObject) -> None:
        uses = read_usage().get(name, Usage()).uses + 1
        document.setdefault("version", VERSION)
        document.setdefault("skills", {}).setdefault(name, {})["uses"] = uses

    update_document(Place.SKILL_USAGE.path, change, VERSION)
