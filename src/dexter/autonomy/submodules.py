"""The repositories that a checkout only points to. No commit of ours can hold their files."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec.structs import replace

from dexter.swarm.worktrees.confinement import Confinement
from dexter.system.aside import direct, put_aside
from dexter.system.git_command import Git

MODE = "160000"


class Submodules:
    def __init__(
        self, git: Git, confinement: Confinement, shared: Path, tell: Callable[[str], None]
    ) -> None:
        self._git, self._confinement, self._shared, self._tell = git, confinement, shared, tell
        self._listed: list[str] | None = None

    def forget(self) -> None:
        """When the index may name others."""
        self._listed = None

    def forget_if_among(self, paths: Collection[str]) -> None:
        """After the index has changed at these."""
        if any(path in paths for path in self._listed or ()):
            self.forget()

    async def filled(self) -> dict[str, bool]:
        """Those whose folder holds something, and whether that is a repository."""
        if self._listed is None:
            entries = await self._git.names("ls-files", "-z", "--stage")
            self._listed = [e.partition("\t")[2] for e in entries if e.startswith(MODE)]
        top = self._git.cwd
        folders = (path for path in self._listed if direct(top, f"{path}/.git"))
        there = (path for path in folders if (top / path).is_dir() and os.listdir(top / path))
        return {path: os.path.lexists(top / path / ".git") for path in there}

    async def clean(self, path: str) -> None:
        """Of uncommitted changes."""
        stash = ("stash", "--include-untracked", "--quiet")
        if (await self.filled()).get(path) and await self._succeeds(path, *stash):
            self._tell(f"Changes inside the submodule {path} are in its own stash.")
        else:
            self._empty(path)

    async def check_out(self, path: str, commit: str, ref: str) -> None:
        """The commit that it leaves is kept under `ref`."""
        if not (await self.filled()).get(path):
            return
        await self._succeeds(path, "update-ref", ref, "HEAD")
        if await self._succeeds(path, "checkout", "--quiet", "--detach", commit):
            self._tell(f"Moved the submodule {path}; the commit that it left is in its {ref}.")
        elif (self._git.cwd / path / ".git").is_dir():  # not the repository that is meant
            self._empty(path)

    async def _succeeds(self, path: str, *words: str) -> bool:
        async with self._confinement.for_files(submodules=True) as git:
            inside = replace(git, cwd=git.cwd / path, variables={"GIT_DIR": ".git"})
            return not (await inside.attempt(*words)).code

    def _empty(self, path: str) -> None:
        if direct(top := self._git.cwd, f"{path}/.git"):
            kept = put_aside(top, [path], self._shared)
            (top / path).mkdir()
            self._tell(f"What was put in the submodule's folder {path} is now in {kept}.")
