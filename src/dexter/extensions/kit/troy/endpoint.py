"""Finding a running Troy by the file that it leaves."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from dexter.system import pids

_VARIABLES = ("TROY_ENDPOINT_FILE", "TROY_ADVANCED_ENDPOINT_FILE")
_FOLDERS = ("Troy", "troy-advanced")
_MAX_FILE_BYTES = 64 * 1024
HOW_TO_START = (
    "Start it with `--agent` (on macOS, `open -a Troy --args --agent`), or name its endpoint file "
    f"in {_VARIABLES[0]}."
)
_Port = Annotated[int, Meta(ge=0, le=65535)]


class Endpoint(Struct, frozen=True, rename="camel"):
    pid: Annotated[int, Meta(gt=0)]
    agent_port: _Port | None = None
    agent_token: Annotated[str, Meta(pattern=r"^[!-~]*\Z")] | None = None
    port: _Port | None = None
    """Of the DevTools protocol."""
    version: str = ""

    @property
    def has_bridge(self) -> bool:
        return bool(self.agent_port and self.agent_token)

    def __repr__(self) -> str:
        return f"Endpoint(pid={self.pid})"  # without the token


def running() -> Iterator[Endpoint]:
    """A damaged file, or one that a crash left, is passed over."""
    for path in filter(os.path.isfile, _files()):
        try:
            with path.open("rb") as file:
                endpoint = msgspec.json.decode(file.read(_MAX_FILE_BYTES), type=Endpoint)
        except (OSError, ValueError):
            continue
        if pids.birth(endpoint.pid):
            yield endpoint


def _files() -> list[Path]:
    if named := [Path(path).expanduser() for path in map(os.environ.get, _VARIABLES) if path]:
        return named
    base = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    if sys.platform == "darwin":
        base = Path.home() / "Library" / "Application Support"
    return [base / folder / "agent-endpoint.json" for folder in _FOLDERS]
