"""Outside text on its way to the page: without secrets, and unable to pass for other text."""

import os
import re
from contextlib import suppress
from typing import Any

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.guard.masking import Masker, Stream
from dexter.guard.secrets import Secrets
from dexter.system.paths import Place
from dexter.system.text import printable, visible

_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
_HOLDERS = (Place.SECRETS, Place.AUTH, Place.MODELS)
_known: dict[object, Masker] = {}
"""Reading the keychain starts a process, so it is done once for each state of `_HOLDERS`."""


async def masker() -> Masker:
    """For the secrets and keys that a new session would know. A record can be older than one."""
    state = tuple(map(_state, _HOLDERS))
    if state not in _known:
        await (secrets := Secrets(Credentials(Providers({})), lambda warning: None)).load()
        _known.clear()
        _known[state] = secrets.masker()
    return _known[state]


def masked(text: str, masks: Masker, limit: int) -> str:
    """Its first `limit` characters, less the start of a secret that the cut would leave there."""

    def mask(part: str) -> str:
        data = Stream(masks).feed(part.encode(errors="replace"), final=len(text) <= limit)
        return data.decode(errors="replace")

    plain = printable(shown := mask(text[:limit]))
    # Colours in the middle of a secret hide it, until they are taken out.
    return again if plain != shown and (again := mask(plain)) != plain else shown


def cleaned(value: Any, masks: Masker) -> Any:
    """All text in plain data. It may hold a key, or the start of one where it was cut short."""
    match value:
        case str() if value.endswith("…"):
            return prose(masked(value, masks, len(value) - 1)) + "…"
        case str():
            return prose(masks.mask(value))
        case dict():
            return {name: cleaned(each, masks) for name, each in value.items()}
        case list() | tuple():
            return [cleaned(each, masks) for each in value]
        case _:
            return value


def prose(text: str) -> str:
    """Without colours and controls. Marks that would reorder it are spelt out."""
    return _REORDERING.sub(lambda mark: visible(mark[0]), printable(text))


def exact(text: str) -> str:
    """For a command or code: all that could hide is spelt out."""
    return text if text.replace("\n", "").replace("\t", "").isprintable() else visible(text)


def _state(place: Place) -> object:
    with suppress(OSError):
        status = os.stat(path := place.path)
        return path, status.st_ino, status.st_mtime_ns
    return place.path
