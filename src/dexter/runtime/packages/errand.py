"""One fetch of one package."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from dexter.runtime.packages.sources import Source
from dexter.system import processes
from dexter.system.errors import DexterError

FETCH_SECONDS = 900


class Errand(Struct, frozen=True):
    source: Source
    files: Path
    """The folder to make."""
    scratch: Path
    """Programs run here, where no project's configuration applies."""
    environment: Mapping[str, str]
    allow_build: bool
    libraries: Mapping[str, tuple[str, str]]
    """The version of each that other packages have, and one that has it."""

    async def run(self, name: str, argv: Sequence[str]) -> processes.Finished:
        command = processes.program(argv)
        done = await processes.run(command, self.scratch, self.environment, FETCH_SECONDS)
        if done.code is None:
            raise DexterError(f"{name} took over {FETCH_SECONDS} s; check the network.")
        return done
