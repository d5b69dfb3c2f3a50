"""A project's shadow repository, and running git in it with none of the user's configuration."""

import hashlib
import itertools
import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from dexter.guard.places import Places, within
from dexter.system.errors import DexterError
from dexter.system.files import PRIVATE_FOLDER
from dexter.system.git_command import OWN_IDENTITY, Git, GitMissing, GitTooSlow, Ran
from dexter.system.locks import wait_for_lock
from dexter.system.paths import Place, StorePart

GIT_SECONDS = 60
LOCK_SECONDS = 120
_OPTIONS = ("protocol.allow=never", "core.compression=1", "core.protectNTFS=false", *OWN_IDENTITY)
_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
}
# This file outranks the project's .gitattributes, so no byte is converted.
_ATTRIBUTES = "* -text -ident !eol !filter !working-tree-encoding\n"


class Refused(DexterError):
    """The project is not one to take snapshots of, so trying again is pointless."""


class Store:
    """Use it inside `held` only."""

    def __init__(self, places: Places, environment: Mapping[str, str], session: Path | None):
        self.places, self.root = places, places.project
        self.session = session
        """The file of the session, which may lie in the project."""
        digest = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        self.folder = Place.CHECKPOINTS.path / digest
        self.repository = self.folder / StorePart.REPOSITORY
        self._names = itertools.count()
        self._prefix = os.urandom(4).hex()
        kept = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
        self._git = Git(
            self.root,
            {name: environment[name] for name in kept if name in environment},
            options=_OPTIONS,
            scratch=self.folder / StorePart.SCRATCH,
            seconds=GIT_SECONDS,
        )

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Keep other processes out, and make the repository if there is none."""
        if within(self.places.home, self.root) or self.root in self.places.temporary:
            raise Refused(f"{self.root} holds more than a project; start Dexter in a project")
        lock, scratch = await self._lock(), self.folder / StorePart.SCRATCH
        try:
            scratch.mkdir(PRIVATE_FOLDER, exist_ok=True)
            if not self.repository.exists():
                await self._create()
            yield
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            os.close(lock)

    def scratch_file(self, content: bytes | None = None) -> Path:
        """A new name each time, since a killed Dexter's git may still be writing to an old one."""
        path = self.folder / StorePart.SCRATCH / f"{self._prefix}-{next(self._names)}"
        if content is not None:
            path.write_bytes(content)
        return path

    async def git(self, *words: str, given: bytes = b"", index: Path | None = None) -> bytes:
        return self.checked(await self.attempt(*words, given=given, index=index)).output

    async def attempt(self, *words: str, given: bytes = b"", index: Path | None = None) -> Ran:
        places = {"GIT_DIR": self.repository, "GIT_WORK_TREE": self.root, "GIT_INDEX_FILE": index}
        named = {name: str(path) for name, path in places.items() if path}
        return await self._run(words, given, _VARIABLES | named)

    async def ask_users_git(self, *words: str) -> bytes:
        """For commands that only read. Empty if there is no answer."""
        ran = await self._run(words, b"", {})
        return b"" if ran.code else ran.output

    def checked(self, ran: Ran) -> Ran:
        if ran.code:
            raise DexterError(f"git failed ({ran.cause}); if that lasts, delete {self.folder}")
        return ran

    async def _run(self, words: Sequence[str], given: bytes, variables: dict[str, str]) -> Ran:
        try:
            return await replace(self._git, variables=variables).attempt(*words, given=given)
        except GitMissing as error:
            raise Refused(str(error).removesuffix(".")) from None
        except GitTooSlow:
            raise Refused(
                f"git took over {GIT_SECONDS} s; put large folders in .gitignore"
            ) from None

    async def _create(self) -> None:
        new = self.scratch_file()
        words = ("init", "--quiet", "--bare", "--template=", str(new))
        self.checked(await self._run(words, b"", _VARIABLES))
        (new / "info").mkdir()
        (new / "info" / "attributes").write_text(_ATTRIBUTES)
        new.rename(self.repository)

    async def _lock(self) -> int:
        path = self.folder / StorePart.LOCK
        if (lock := await wait_for_lock(path, LOCK_SECONDS)) is None:
            raise DexterError(
                f"another Dexter has held {path} for {LOCK_SECONDS} s; end or resume it"
            )
        return lock
