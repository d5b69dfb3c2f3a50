"""The catalog that ships: an index of providers, and one file of models for each.

A start reads the index and the one file that it needs. docs/models.md gives the format and credits
the data.
"""

from pathlib import Path

import msgspec

from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject

_FOLDER = Path(__file__).parent


def provider_rows() -> dict[str, JsonObject]:
    """In order of preference: the first with a key gives the default model."""
    rows: dict[str, JsonObject] = _read(_FOLDER / "providers.json")["providers"]
    return rows


def model_rows(name: str) -> list[JsonObject]:
    rows: list[JsonObject] = _read(_FOLDER / "models" / f"{name}.json")["models"]
    return rows


def _read(path: Path) -> JsonObject:
    try:
        return msgspec.json.decode(path.read_bytes(), type=JsonObject)
    except FileNotFoundError:
        raise InputError(f"The catalog has no {path.name}; remove `catalog` from it.") from None
