"""What a server offers, and the copy on disk that spares starting it."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.extensions.mcp.entry import Entry
from dexter.system import jsontext
from dexter.system.files import replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

VERSION = 1
FRESH_SECONDS = 24 * 3600
"""A search asks anew after this, or an upgraded server's new tools would never be found."""
_KEPT_SECONDS = 30 * 24 * 3600


class RemoteTool(Struct, frozen=True):
    name: str
    description: str
    schema: JsonObject
    read_only: bool
    destructive: bool


class RemotePrompt(Struct, frozen=True):
    name: str
    description: str
    arguments: dict[str, bool]
    """Whether each is required."""


class Listing(Struct, frozen=True):
    tools: list[RemoteTool]
    prompts: list[RemotePrompt]
    has_resources: bool
    left_out: list[str]
    """A sentence for each thing that cannot be used."""
    time: float
    instructions: str = ""
    version: int = VERSION

    @property
    def fresh(self) -> bool:
        return 0 <= time.time() - self.time < FRESH_SECONDS


def cache_file(name: str, entry: Entry, origin: Path | None) -> Path:
    """The same words may name another program in another project's file."""
    meant = msgspec.structs.replace(entry, disabled=False, enabled=True)
    key = ascii([name, meant, str(origin)]).encode()
    return Place.CACHE.path / "mcp" / f"{hashlib.sha256(key).hexdigest()[:32]}.json"


def read(file: Path) -> Listing | None:
    with suppress(OSError, ValueError):
        if (listing := msgspec.json.decode(file.read_bytes(), type=Listing)).version == VERSION:
            return listing
    return None


def write(file: Path, listing: Listing) -> None:
    with suppress(OSError):
        replace_file(file, jsontext.encode(listing))
        for other in file.parent.iterdir():
            if other.stat().st_mtime < listing.time - _KEPT_SECONDS:
                other.unlink()
