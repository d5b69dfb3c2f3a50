"""The client's checkout, read through an index of our own, so that the user's stays as it is."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from dexter.guard.places import Places, real, within
from dexter.guard.settings import SandboxSettings
from dexter.rewind.ignoring import ALWAYS_IGNORED
from dexter.swarm.worktrees import Source
from dexter.swarm.worktrees.confinement import Confinement
from dexter.system.aside import direct
from dexter.system.errors import InputError
from dexter.system.git_command import Git, join_names
from dexter.system.paths import agent_dir

_OPTIONS = ("core.safecrlf=false", "core.splitIndex=false", "index.sparse=false")


class Origin:
    def __init__(self, cwd: Path, sandbox: SandboxSettings | None) -> None:
        """With `sandbox`, git's filters run in it. Raises `InputError` unless there is a commit."""
        try:
            self.top = Source.at(cwd).checkout
        except InputError as error:
            raise InputError(str(error).replace("a worktree needs", "--cluster needs")) from None
        self.places, self._sandbox = Places(self.top), sandbox
        self.git = Git(self.top, variables={"GIT_NO_REPLACE_OBJECTS": "1"}, options=_OPTIONS)
        hidden = (os.path.expanduser(name) for name in (sandbox.hidden if sandbox else ()))
        self._hidden = [p for p in (real(self.top / n) for n in hidden) if within(p, self.top)]
        self._hidden += [ours for ours in [real(agent_dir())] if within(ours, self.top)]

    def withholds(self, name: str) -> bool:
        path = self.top / name
        return self.places.holds_keys(path) or any(within(path, at) for at in self._hidden)

    @asynccontextmanager
    async def apart(self) -> AsyncIterator[tuple[Git, Path]]:
        """Git for working files, and a folder that holds its `index`, which is empty."""
        with tempfile.TemporaryDirectory(prefix="dexter-") as name:
            folder = real(Path(name))
            index = {**self.git.variables, "GIT_INDEX_FILE": str(folder / "index")}
            confinement = Confinement(replace(self.git, variables=index), folder, self._sandbox)
            async with confinement.for_files() as git:
                yield git, folder

    async def uncommitted(self, git: Git, folder: Path) -> list[str]:
        """With what `apart` gave. A nested repository is listed as its folder, with a slash."""
        assert self.places.git_folders
        with suppress(FileNotFoundError):  # its times spare git the files that have not changed
            shutil.copy2(self.places.git_folders[0] / "index", folder / "index")
        words = ("--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules=all")
        changed = [entry[3:] for entry in await git.names("status", *words)]
        rules = (f"--exclude={rule}" for rule in ALWAYS_IGNORED)
        new = await git.names("ls-files", "-z", "--others", "--exclude-standard", *rules)
        return list(dict.fromkeys([*changed, *new]))

    async def tree(self, git: Git, base: str, names: Collection[str]) -> str:
        """With what `apart` gave: `base`, with these paths as they are on disk."""
        await git.run("read-tree", base)
        present = [name for name in names if self.has_file(name)]
        gone = set(names).difference(present)
        for flags, paths in ((["--force-remove"], gone), (["--add", "--replace"], present)):
            if paths:
                await git.run("update-index", *flags, "-z", "--stdin", given=join_names(paths))
        return await git.text("write-tree")

    def has_file(self, name: str) -> bool:
        path = self.top / name
        return direct(self.top, name) and (os.path.islink(path) or os.path.isfile(path))
