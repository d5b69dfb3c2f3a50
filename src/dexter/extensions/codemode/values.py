"""A program's values on their way out of it."""

import json
from collections.abc import Sequence
from typing import Any

from dexter.agent.arguments import spec_of
from dexter.agent.tool import Tool
from dexter.agent.truncation import MAX_PROGRAM_BYTES
from dexter.system.jsontext import JsonObject


def as_json(value: object, *, lenient: bool = False) -> str:
    """Raises `ValueError`. It stops at the limit, since a small list can hold one string many
    times over."""

    def other(part: object) -> object:
        if isinstance(part, set | frozenset):
            return list(part)
        if lenient:
            return getattr(part, "attributes", None) or str(part)
        raise ValueError(f"a {type(part).__name__} is not JSON")

    encoder = json.JSONEncoder(
        ensure_ascii=False, allow_nan=lenient, separators=(",", ":"), default=other
    )
    pieces, size = [], 0
    try:
        for piece in encoder.iterencode(value):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_PROGRAM_BYTES:
                raise ValueError(f"it is over {MAX_PROGRAM_BYTES >> 20} MB")
    except (TypeError, RecursionError) as error:
        raise ValueError(error) from None
    return "".join(pieces)


def by_name(tool: Tool, args: Sequence[Any], kwargs: JsonObject) -> JsonObject:
    """A lone dict is the arguments, and other values go by the schema's order. Raises
    `ValueError`."""
    if len(args) == 1 and isinstance(args[0], dict) and not kwargs:
        return args[0]
    names = list(spec_of(tool).parameters.get("properties", ()))
    if len(args) > len(names) or kwargs.keys() & names[: len(args)]:
        raise ValueError(f"give them by name: {', '.join(names) or 'there are none'}")
    return dict(zip(names, args, strict=False)) | kwargs
