"""The repository that a loop works on: finding it, holding it, and what killed gits leave in it."""

import asyncio
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from dexter.system import git, pids
from dexter.system.errors import DexterError, InputError, LimitReached, sentence
from dexter.system.files import replace_file
from dexter.system.git_command import Git, find_git
from dexter.system.locks import is_held, showing, try_lock
from dexter.system.paths import Place, project_root

BUSY_GIT_SECONDS = 30
_POLL_SECONDS = 0.05
_LEAST_FREE_BYTES = 1 << 20
_FULL = "is full; make room, and start again."
_NO_SPACE = ("No space left on device", "Out of diskspace")
"""In the words of the system, and of git."""
_HALF_WRITTEN = ".dexter-*.tmp"
_DEBRIS = (
    *("objects/??/tmp_obj_*", "refs/dexter/saved/*.lock", "refs/heads/dex/*.lock"),
    *("index.dexter", f"info/{_HALF_WRITTEN}"),
)
_EXCLUDES = (
    b"\n# Added by Dexter, which never commits these.\n"
    b"node_modules/\n.venv/\n__pycache__/\n.DS_Store\n.env\n"
)


class Busy(LimitReached):
    """Another loop holds the repository."""


class Repository(Struct, frozen=True):
    checkout: Path
    """The top of the checkout in which the command was given."""
    shared: Path
    """The git folder that all its worktrees share."""

    @classmethod
    def at(cls, folder: Path) -> "Repository":
        find_git(checkout := project_root(folder))
        if git.top(checkout) != checkout or not (folders := git.folders(checkout)):
            raise InputError(f"{checkout} is not in a git repository; run `git init` and commit.")
        return cls(checkout, folders[1])

    @classmethod
    async def made_at(cls, folder: Path, tell: Callable[[str], None]) -> "Repository":
        """Or the one that is there already."""
        checkout = project_root(folder)
        own = checkout / ".git"
        if not own.is_file() and not (own / "objects" / "pack").is_dir():  # init makes that last
            find_git(checkout)
            if Path.home().resolve().is_relative_to(checkout) or checkout == Path("/tmp").resolve():
                raise InputError(f"{checkout} is not a project; make a folder and start there.")
            own.mkdir(exist_ok=True)
            with cls(checkout, own).held():
                await clear_locks(checkout, [own / "HEAD.lock", own / "config.lock"], tell)
                await Git(checkout).run("init", "--quiet")
            tell(f"Made a git repository in {checkout}.")
        return cls.at(folder)

    @property
    def state(self) -> Path:
        """Where this machine keeps what git does not: spend, logs and the step in flight."""
        digest = hashlib.sha256(os.fsencode(self.shared)).hexdigest()[:12]
        return Place.LOOPS.path / digest

    @property
    def sign(self) -> Path:
        """`is_held` says of it whether a loop is at work."""
        return Place.LOCKS.path / f"loop-{self.state.name}"

    @property
    def scratch(self) -> Path:
        """For the holder's temporary files."""
        return self.state / "scratch"

    @contextmanager
    def tidied(self) -> Iterator[None]:
        """For its holder. Where the last one was killed, its temporary files are removed."""
        if self.scratch.exists():
            self._remove_debris()
        shutil.rmtree(self.scratch, ignore_errors=True)
        try:
            yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _remove_debris(self) -> None:
        for path in self.state.rglob(_HALF_WRITTEN):
            path.unlink()
        if not pids.working_in(str(self.checkout), "git"):
            for path in (found for pattern in _DEBRIS for found in self.shared.glob(pattern)):
                if path.is_file() and path.resolve() == path:
                    path.unlink(missing_ok=True)

    @contextmanager
    def held(self) -> Iterator[None]:
        """The lock is on the git folder itself, so nobody can delete it and none goes stale."""
        fd = os.open(self.shared, os.O_RDONLY)
        try:
            if not try_lock(fd):
                raise self._busy()
            with showing(self.sign):
                yield
        finally:
            os.close(fd)

    def require_free(self) -> None:
        """For an onlooker. It turns no taker away."""
        if is_held(self.sign):
            raise self._busy()

    def _busy(self) -> Busy:
        return Busy(f"Another Dexter is at work on {self.checkout}; wait for it, or end it.")

    def require_room(self) -> None:
        for place in filter(Path.exists, (self.checkout, self.shared, self.state)):
            if shutil.disk_usage(place).free < _LEAST_FREE_BYTES:
                raise DexterError(f"The disk of {place} {_FULL}")

    @contextmanager
    def blaming_a_full_disk(self) -> Iterator[None]:
        """Git, for one, says only that it could not write."""
        try:
            yield
        except LimitReached:
            raise
        except (DexterError, OSError) as error:
            self.require_room()
            if any(words in str(error) for words in _NO_SPACE):  # tidying up has since made some
                raise DexterError(f"{sentence(str(error))} A disk {_FULL}") from error
            raise

    def exclude_clutter(self) -> None:
        """A new project has no .gitignore yet."""
        path = self.shared / "info" / "exclude"
        present = path.read_bytes() if path.exists() else b""
        if _EXCLUDES.split(b"\n")[1] not in present:
            replace_file(path, present + _EXCLUDES, 0o644)


async def clear_locks(checkout: Path, locks: list[Path], tell: Callable[[str], None]) -> None:
    """Git's lock files are stale once no git is running in the checkout."""
    deadline = time.monotonic() + BUSY_GIT_SECONDS
    while present := [lock for lock in locks if lock.exists()]:
        if not pids.working_in(str(checkout), "git"):
            for lock in present:
                with suppress(FileNotFoundError):  # its git may have finished since we looked
                    lock.unlink()
                    tell(f"Removed {lock}, which a git that is no longer running had left.")
        elif time.monotonic() > deadline:
            raise DexterError(f"A running git holds {present[0]}; let it finish and try again.")
        else:
            await asyncio.sleep(_POLL_SECONDS)
