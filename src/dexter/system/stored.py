"""JSON files that only Dexter writes. Unlike documents, they keep names that are not UTF-8."""

import json
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from dexter.system.channel import as_plain, from_plain
from dexter.system.documents import refuse_later
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

S = TypeVar("S", bound=Struct)
VERSION = 1


class Damaged(InputError):
    def __init__(self, path: Path, error: Exception) -> None:
        super().__init__(f"{path} is damaged ({one_line(str(error))}); correct or delete it.")


def read(path: Path, shape: type[S]) -> S:
    """A missing file counts as `{}`. Raises `InputError`."""
    try:
        value: S = from_plain(_fields(path), shape)
    except (ValueError, TypeError) as error:
        raise Damaged(path, error) from None
    return value


def write(path: Path, value: Struct) -> None:
    """Fields that only the file has stay. Raises `InputError` if a later Dexter wrote it."""
    try:
        present = _fields(path)
    except Damaged:
        present = {}
    replace_file(path, json.dumps(present | as_plain(value), indent=2).encode() + b"\n")


def _fields(path: Path) -> JsonObject:
    try:
        fields: JsonObject = from_plain(json.loads(path.read_bytes()), dict)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise Damaged(path, error) from None
    refuse_later(fields, path, VERSION)
    return fields
