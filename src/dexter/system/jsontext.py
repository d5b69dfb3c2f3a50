"""JSON to and from typed values.

JSON text may spell a lone surrogate, which msgspec refuses in both directions. Only then does the
standard library take over.
"""

import json
from typing import Any, TypeVar

import msgspec

from dexter.system.text import well_formed

T = TypeVar("T")
JsonObject = dict[str, Any]

_encoder = msgspec.json.Encoder()


def encode(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def dumps(value: object) -> str:
    return encode(value).decode()


def decode(data: bytes | str, decoder: msgspec.json.Decoder[T]) -> T:
    """Raises ValueError, of which `msgspec.ValidationError` is the kind for a wrong shape."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except (ValueError, RecursionError):
        value: T = msgspec.convert(loads(data), decoder.type)
        return value


def loads(data: bytes | str) -> Any:
    """Untyped JSON with well-formed strings. Raises ValueError."""
    try:
        return scrub(json.loads(data, strict=False, parse_constant=_refuse))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def scrub(value: Any) -> Any:
    """Make every string well formed, except in signed thinking, which must not change."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, dict):
        signed = value.get("type") == "thinking" and value.get("thinkingSignature")
        return {
            scrub(key): item if signed and key == "thinking" else scrub(item)
            for key, item in value.items()
        }
    return value
