"""What every scheduler offers, and what it is given."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dexter.system import processes
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import path_outside
from dexter.system.text import one_line

_ANSWER_SECONDS = 60
_NEEDED = ("HOME", "USER", "LOGNAME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR")
_BUS = "DBUS_SESSION_BUS_ADDRESS"


class Entry(Struct, frozen=True):
    """All that a scheduler learns. Flags and variables stay in the job's own private file."""

    name: str
    """Letters and digits."""
    argv: Sequence[str]
    every: int
    about: str
    """The folder, for people who read the entry."""

    def __post_init__(self) -> None:
        if odd := [word for word in self.argv if not word.isprintable()]:
            raise InputError(
                f"No scheduler can hold the path {odd[0]!a}, which has a line break or another "
                "unprintable character; rename that folder."
            )

    @property
    def title(self) -> str:
        """ASCII, and without a backslash, which would join a line to the next."""
        plain = (c if " " <= c <= "~" and c != "\\" else "?" for c in self.about)
        return f"Dexter keepalive in {one_line(''.join(plain))}"


class Scheduler(Protocol):
    async def obstacle(self) -> str | None:
        """Why it cannot be used here, as a clause."""

    def caveat(self) -> str | None:
        """Why it may not start a run though it has the entry: a cause, `;` and a remedy."""

    def files(self, name: str) -> list[Path]:
        """Those that `add` would write now."""

    async def add(self, entry: Entry) -> None:
        """It replaces one of that name."""

    async def holds(self, name: str) -> bool:
        """Whether the entry is there and switched on."""

    async def remove(self, name: str, files: Sequence[Path]) -> bool:
        """Whether there was anything. `files` are those of the time when it was added."""


def find(program: str) -> str | None:
    return shutil.which(program, path=_path())


def _path() -> str:
    """Without the folders of this project, which an agent could have written."""
    with suppress(FileNotFoundError):  # the project may have been deleted
        return path_outside(Path.cwd(), os.environ)
    return path_outside(Path("/"), os.environ)


async def ask(program: str, *words: str, through: Sequence[str] = ()) -> processes.Finished:
    """Run a scheduler's own command. `through` is a command that gets it as arguments."""
    if not (found := find(program)):
        raise DexterError(f"{program} is not on the PATH; install it.")
    env = {name: os.environ[name] for name in (*_NEEDED, _BUS) if name in os.environ}
    env |= {"PATH": _path(), "LC_ALL": "C"}
    command = processes.program([*through, found, *words])
    return await processes.run(command, Path("/"), env, _ANSWER_SECONDS)


def failure(command: str, done: processes.Finished) -> DexterError:
    said = one_line(done.output) or ("no answer" if done.code is None else f"code {done.code}")
    return DexterError(f"`{command}` failed ({said}); correct that and try again.")
