"""How a Dexter that an agent's command has started finds that agent."""

import os
import zlib

from msgspec import Struct

from dexter.system.errors import InputError
from dexter.system.paths import agent_dir

VARIABLE = "DEXTER_PARENT"


class Address(Struct, frozen=True):
    socket: str
    token: str
    """Only that agent's commands know it, so no agent with fewer rights can use the socket."""

    def __str__(self) -> str:
        return f"{self.socket}:{self.token}:{_folder_mark()}"


def agent_above() -> Address | None:
    """None also with another agent folder, which holds none of its keys: that is a test's."""
    *parts, mark = os.environ.get(VARIABLE, "").split(":")
    return Address(*parts) if len(parts) == 2 and mark == _folder_mark() else None


def require_no_agent_above() -> None:
    if agent_above():
        raise InputError(
            "In an agent's command, a session would escape that agent's caps; use `dexter -p`, "
            "`dexter fanout` or `dexter.run`, which hand their tasks to it."
        )


def require_the_user(doing: str) -> None:
    """For a command that would escape that agent's caps, or change what later sessions get."""
    if agent_above():
        raise InputError(f"An agent's command cannot {doing}; run this in your own terminal.")


def _folder_mark() -> str:
    return f"{zlib.crc32(os.fsencode(agent_dir())):08x}"
