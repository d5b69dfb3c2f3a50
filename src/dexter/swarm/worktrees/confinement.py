"""Git in the sandbox, wherever it could run what an agent wrote: a filter's script, or the
configuration of a submodule."""

import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from dexter.guard.settings import SandboxSettings
from dexter.swarm.worktrees.source import confined
from dexter.system import git_filters
from dexter.system.git_command import Git

# It runs nothing of the project's, and may need the user's credentials.
_LFS = re.compile(r"git-lfs (clean|smudge|filter-process)( --skip)?( -- %f| %f)?")


class Confinement:
    def __init__(self, git: Git, git_folder: Path, sandbox: SandboxSettings | None) -> None:
        self._git, self._scratch = git, git_folder / "dexter-scratch"
        self._filters: set[str] | None = None
        # To git, a hidden file of the project would look deleted.
        hidden = [name for name in sandbox.hidden if not self._inside(name)] if sandbox else []
        self._sandbox = sandbox and replace(sandbox, hidden=tuple(hidden))

    @asynccontextmanager
    async def for_files(self, *, submodules: bool = False) -> AsyncIterator[Git]:
        """For a command that reads or writes working files or the index, or enters `submodules`."""
        if not self._sandbox or not (submodules or await self.filters()):
            yield self._git
            return
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        try:
            async with confined(replace(self._git, scratch=self._scratch), self._sandbox) as git:
                yield git
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)

    async def filters(self) -> set[str]:
        """Those of the user's that must be confined, such as `filter.strip`."""
        if self._filters is None and self._sandbox:
            found = (await git_filters.filters(self._git)).items()
            self._filters = {name for name, runs in found if not all(map(_LFS.fullmatch, runs))}
        return self._filters or set()

    async def unfiltered(self) -> Git:
        """For the files that the sandbox keeps read-only."""
        return git_filters.without(self._git, await self.filters())

    def _inside(self, name: str) -> bool:
        return (self._git.cwd / Path(name).expanduser()).resolve().is_relative_to(self._git.cwd)
