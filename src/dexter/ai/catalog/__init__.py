"""Reading the catalog: an index of providers, and one file of models for each.

A start reads the index and only the lists that it needs. docs/providers.md gives the format and
credits the data.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

SHIPPED = Path(__file__).parent
PIN = "pin.json"
MediaKind = Literal["image", "classifier"]


class Pin(Struct, frozen=True, omit_defaults=True):
    """Names one catalog by its content."""

    version: Literal[1]
    revision: str
    date: str
    lists: dict[str, str]
    """The SHA-256 of each file, by its path in the shipped folder."""
    base: str = ""
    """For an update, the revision of the shipped catalog from which it was made."""


class _List(Struct):
    models: list[msgspec.Raw]


def provider_rows() -> dict[str, JsonObject]:
    """In order of preference: the first with a key gives the default model."""
    index = msgspec.json.decode((SHIPPED / "providers.json").read_bytes())
    rows: dict[str, JsonObject] = index["providers"]
    return rows


def model_rows(name: str, holding: str = "") -> list[JsonObject]:
    """The chat models of one list. With `holding`, only those are decoded that have this text
    somewhere, in any case."""
    file = list_file(name)
    try:
        return rows_in(updated(file) or (SHIPPED / file).read_bytes(), holding)
    except FileNotFoundError:
        raise InputError(
            f"The catalog has no {name}.json; correct the provider's `catalog` in "
            f"{Place.MODELS.path}."
        ) from None


def media_rows(kind: MediaKind) -> list[JsonObject]:
    """The models that make images or classify, each with its `provider` and `api`."""
    return rows_in((SHIPPED / media_file(kind)).read_bytes())


def list_file(name: str) -> str:
    return f"models/{name}.json"


def media_file(kind: MediaKind) -> str:
    return f"{kind}s.json"


def rows_in(data: bytes, holding: str = "") -> list[JsonObject]:
    text = holding.encode(errors="replace").lower()
    if text not in data.lower():
        return []
    rows = msgspec.json.decode(data, type=_List).models
    return [msgspec.json.decode(row) for row in rows if text in bytes(row).lower()]


def shipped_pin() -> Pin:
    return msgspec.json.decode((SHIPPED / PIN).read_bytes(), type=Pin)


def update_pin() -> Pin | None:
    """That of the user's update, unless it is damaged or was made from another shipped catalog,
    whose facts about the wire it would bring back."""
    try:
        pin = msgspec.json.decode((Place.CATALOG.path / PIN).read_bytes(), type=Pin)
    except (OSError, ValueError, RecursionError):
        return None
    return pin if pin.base == shipped_pin().revision else None


def updated(file: str) -> bytes | None:
    """The update's version of a file, if it has one and that is whole."""
    if (pin := update_pin()) and (expected := pin.lists.get(file)):
        with suppress(OSError, ValueError):
            data = (Place.CATALOG.path / f"{expected}.json").read_bytes()
            return data if digest(data) == expected else None
    return None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
