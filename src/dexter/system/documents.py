"""JSON files that people edit by hand: settings, models, keys and schemas."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.files import read_user_text, replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.locks import locked_path

T = TypeVar("T")
MAX_DOCUMENT_BYTES = 16 * 1024 * 1024

# A string, which is kept, or else a comment or a trailing comma, which pi's files may have.
_STRING_OR_EXTRA = re.compile(
    r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|,(?=(?:\s|//[^\n]*+)*+[}\]])',
)


def read_document(path: Path, shape: type[T]) -> T:
    """Read a JSON object as `shape`. A missing or blank file counts as `{}`."""
    return parse_document(_text(path), str(path), shape)


def parse_document(text: str, source: str, shape: type[T]) -> T:
    plain = _STRING_OR_EXTRA.sub(lambda found: found[1] or "", text)
    try:
        return msgspec.convert(jsontext.loads(plain) if plain.strip() else {}, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{source} has a wrong value ({error}); correct it.") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON ({error}); correct it.") from error


def update_document(path: Path, change: Callable[[JsonObject], None]) -> None:
    """Apply `change` to the file's present content. A file that does not parse, or has comments, is
    left alone."""
    with locked_path(path):
        document = parse_document(text := _text(path), str(path), JsonObject)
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
