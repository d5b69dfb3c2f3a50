"""JSON files that people edit by hand: settings, models, keys and schemas."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from dexter.system import jsontext
from dexter.system.errors import InputError, LaterVersion
from dexter.system.files import read_user_text, replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.locks import locked_path

T = TypeVar("T")
MAX_DOCUMENT_BYTES = 16 * 1024 * 1024

# A string, which is kept, or else a comment or a trailing comma, which pi's files may have.
_STRING_OR_EXTRA = re.compile(
    r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|,(?=(?:\s|//[^\n]*+)*+[}\]])',
)


def refuse_later(data: object, what: object, known: int) -> None:
    """Raises `LaterVersion` if a JSON object, parsed or not, has a `version` above `known`. It
    comes before any look at the other fields, which a later Dexter may have changed."""
    if isinstance(data, str | bytes):
        with suppress(ValueError, RecursionError):
            data = json.loads(data)
    if isinstance(data, dict) and isinstance(found := data.get("version"), int) and found > known:
        raise LaterVersion(what)


def read_document(path: Path, shape: type[T], version: int | None = None) -> T:
    """Read a JSON object as `shape`. A missing or blank file counts as `{}`. `version` is the
    latest that we know, where the file has one."""
    return parse_document(_text(path), str(path), shape, version)


def parse_document(text: str, source: str, shape: type[T], version: int | None = None) -> T:
    plain = _STRING_OR_EXTRA.sub(lambda found: found[1] or "", text)
    try:
        fields = jsontext.loads(plain) if plain.strip() else {}
        if version is not None:
            refuse_later(fields, source, version)
        return msgspec.convert(fields, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{source} has a wrong value ({error}); correct it.") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON ({error}); correct it.") from error


def update_document(
    path: Path, change: Callable[[JsonObject], None], version: int | None = None
) -> None:
    """Apply `change` to the file's present content. A file that does not parse, has comments or is
    later than `version` is left alone."""
    with locked_path(path):
        document = parse_document(text := _text(path), str(path), JsonObject, version)
        if any(found[0].startswith("//") for found in _STRING_OR_EXTRA.finditer(text)):
            raise InputError(f"{path} has comments, which a rewrite would lose; change it by hand.")
        change(document)
        replace_file(path, json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n")


def _text(path: Path) -> str:
    """Not by `exists`, for which a file in a closed folder is missing: its rules would be lost."""
    try:
        return read_user_text(path, MAX_DOCUMENT_BYTES)
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
            return ""
        raise
