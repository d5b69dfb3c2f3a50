"""The checkout that a worktree is made from."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.guard.places import Places
from dexter.guard.settings import SandboxSettings
from dexter.system import git
from dexter.system.errors import InputError
from dexter.system.git_command import Git, find_git
from dexter.system.paths import project_root


class Source(Struct, frozen=True):
    checkout: Path
    repository: Path
    """The git folder that all its worktrees share."""

    @classmethod
    def at(cls, folder: Path) -> "Source":
        """Raises `InputError` unless `folder` is in a checkout with a commit, and git is there."""
        checkout = project_root(folder.resolve())
        if git.top(checkout) != checkout or not (folders := git.folders(checkout)):
            raise InputError(f"{checkout} is not in a git repository, which a worktree needs.")
        if git.is_unborn(checkout):
            raise InputError(f"{checkout} has no commit yet, which a worktree needs; make one.")
        find_git(checkout)
        return cls(checkout, folders[1])

    async def uncommitted(self, sandbox: SandboxSettings | None) -> list[str]:
        """The changed and the new files, which a worktree will lack."""
        async with confined(Git(self.checkout), sandbox) as here:
            words = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal")
            return [entry[3:] for entry in await here.names("status", *words)]


@asynccontextmanager
async def confined(runner: Git, settings: SandboxSettings | None) -> AsyncIterator[Git]:
    """For git commands that touch working files, and so may run a filter that an agent wrote."""
    if settings is None:
        yield runner
        return
    from dexter.guard.sandbox import Sandbox

    sandbox = Sandbox(Places(runner.cwd), settings)
    try:
        yield replace(runner, confine=sandbox.confine)
    finally:
        await sandbox.close()
