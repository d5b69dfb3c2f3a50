"""The window that a GGUF file's model was trained for.

The gguf package takes seconds to read a vocabulary and refuses tensor types newer than itself.
"""

import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

from dexter.system.errors import InputError

_MAGIC = b"GGUF"
_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_MAX_KEY_BYTES = 65_535


def trained_window(path: Path) -> int:
    """Raises `InputError` unless the file starts like a language model."""
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise InputError(f"{path} is not a GGUF file; download the model in that format.")
        try:
            window = _find_window(file)
        except (
            struct.error,
            KeyError,
            ValueError,
            OSError,
            OverflowError,
            RecursionError,
        ) as error:
            raise InputError(f"{path} is damaged or incomplete; download it again.") from error
    if not isinstance(window, int) or window < 1:
        raise InputError(
            f"{path} states no context length; name a language model, or the first of its parts."
        )
    return window


def _find_window(file: BinaryIO) -> Any:
    _version, _tensors, keys = (_number(file, code) for code in "IQQ")
    for _ in range(keys):
        if not 0 < (length := _number(file, "Q")) <= _MAX_KEY_BYTES:
            raise ValueError("not a key")
        key, kind = file.read(length), _number(file, "I")
        if key.partition(b".")[2] == b"context_length":
            return _number(file, _NUMBERS[kind])
        _skip(file, kind, 1)
    return None


def _skip(file: BinaryIO, kind: int, count: int) -> None:
    if kind == _STRING:
        for _ in range(count):
            file.seek(_number(file, "Q"), os.SEEK_CUR)
    elif kind == _ARRAY:
        for _ in range(count):
            _skip(file, _number(file, "I"), _number(file, "Q"))
    else:
        file.seek(count * struct.calcsize(f"<{_NUMBERS[kind]}"), os.SEEK_CUR)


def _number(file: BinaryIO, code: str) -> Any:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(f"<{code}")))[0]
