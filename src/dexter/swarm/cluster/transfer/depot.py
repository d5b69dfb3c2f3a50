"""All that a worker does with git: a cache of each remote, a copy of each run, and parcels.

Workers may share an agent folder. Each that uses a run's copy holds a shared lock on it, and the
copy is removed once nobody does.
"""

import asyncio
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.guard.places import real, within
from dexter.swarm.cluster.messages import MAX_INLINE_BYTES, Parcel, Shipment
from dexter.swarm.cluster.transfer.manifest import Manifest
from dexter.swarm.cluster.transfer.parcels import packed
from dexter.swarm.cluster.transfer.remote import Remote, RemoteFailed, checked
from dexter.swarm.cluster.transfer.sealing import SEAL_BYTES, sealed
from dexter.swarm.cluster.transfer.wrapping import expanded, unwrap, wrap
from dexter.swarm.task import Task
from dexter.swarm.worktrees import sweep
from dexter.system.errors import DexterError
from dexter.system.files import PRIVATE_FOLDER, open_private
from dexter.system.git_command import GIT_SECONDS, Git
from dexter.system.locks import try_lock, wait_for_lock
from dexter.system.paths import Place

IDLE_SECONDS = 120
"""A run that has had no attempt here for this long counts as finished."""
_FROM_ELSEWHERE = (
    "The task comes from another machine, so a path in the project there means the same file in "
    "your worktree. Files that git ignores did not come along, and are not sent back."
)
_SNAPSHOT = "The user's uncommitted changes are the last commit of your branch."
# No filter runs, since this machine's are not the project's, and line endings stay as they are.
_ATTRIBUTES = "* -filter\n"
_CONFIG = "[core]\nautocrlf = false\n[gc]\nauto = 0\n"


class RunCopy:
    """One run on this machine. Get it from `Depot.open`."""

    def __init__(self, shipment: Shipment, manifest: Manifest, code: str, folder: Path) -> None:
        self.manifest, self._shipment, self._code, self._folder = manifest, shipment, code, folder
        self._remotes: dict[Path, Remote] = {}
        self._attached: dict[tuple[Path, int], Path] = {}

    def task(self, number: int) -> Task:
        """For the local `Swarm`. It is always isolated, and its `session_dir` must stay unset."""
        task, checkout = self.manifest.task(number), self._checkout(number)
        if not within(cwd := real(checkout / str(task.cwd)), checkout):
            raise DexterError(f"{task.cwd} leads out of the repository; commit it as a folder.")
        cwd.mkdir(parents=True, exist_ok=True)
        told = [_FROM_ELSEWHERE, *self.manifest.notes_for(number)]
        told += [_SNAPSHOT] * (checkout.name != self.manifest.head)
        return replace(
            task,
            cwd=cwd,
            isolation="worktree",
            files=[self._attachment(checkout, n) for n in self.manifest.tasks[number].files],
            append_system_prompt=[*task.append_system_prompt, *told],
        )

    async def pack(self, number: int, result: Result, ledger: Path) -> Parcel:
        """Once its agents have left. The ledger's file, and its transcripts in the folder of the
        same name in `Place.SUBAGENTS`, can then be deleted. Raises `RemoteFailed` if the remote
        has been down for minutes, or if the run is over."""
        git, run = Git(self._checkout(number)), self._shipment.run
        work = await git.commit_of(f"refs/heads/{result.branch}") if result.branch else None
        result = replace(result, notes=(*self.manifest.notes_for(number), *result.notes))
        data = await asyncio.to_thread(packed, result, ledger)
        if not work and SEAL_BYTES + len(data) <= MAX_INLINE_BYTES:
            return Parcel(inline=sealed(self.manifest.key, data))
        if git.cwd not in self._remotes:
            self._remotes[git.cwd] = Remote(git, self._shipment.url)
        remote, commit = self._remotes[git.cwd], await wrap(git, data, work)
        await remote.push(run, "parcel", commit)
        runs = {run: True}
        with suppress(RemoteFailed):
            runs = await remote.runs()
        if not runs.get(run):
            await remote.remove_strays({run: False})
            raise RemoteFailed("The run is over, and nobody will fetch this result.")
        return Parcel(commit=commit)

    async def check_out(self, cache: Path) -> None:
        """A repository for each commit at which tasks start. Its objects are hard links, since the
        sandbox hides the cache."""
        starts = {self._start(kind["isolation"]) for kind in self.manifest.kinds}
        for commit in (start for start in starts if not (self._folder / start).exists()):
            shutil.rmtree(new := self._folder / "new", ignore_errors=True)
            git, own = await _init(new, commit), new / ".git"
            await asyncio.to_thread(_link_all, cache / "objects", own / "objects")
            (own / "info").mkdir()
            (own / "info" / "attributes").write_text(_ATTRIBUTES)
            with (own / "config").open("a") as config:
                config.write(_CONFIG)
            await git.run("checkout", "--quiet", "--no-recurse-submodules", "--detach", commit)
            new.rename(self._folder / commit)

    def _start(self, isolation: str | None) -> str:
        return checked(self.manifest.head) if isolation else self._code

    def _checkout(self, number: int) -> Path:
        return self._folder / self._start(self.manifest.task(number).isolation)

    def _attachment(self, checkout: Path, number: int) -> Path:
        """In git's folder, which the sandbox shows and no commit takes in."""
        if (checkout, number) not in self._attached:
            file = self.manifest.attached[number]
            (folder := checkout / ".git" / f"attached-{os.urandom(6).hex()}").mkdir()
            (path := folder / Path(file.name).name).write_bytes(file.content)
            self._attached[checkout, number] = path
        return self._attached[checkout, number]


class _Use:
    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.copy: RunCopy | None = None
        self.lock: int | None = None
        self.attempts, self.ended = 0, 0.0


class Depot:
    """Call `tidy` now and then, and with no idle time at the end."""

    def __init__(self) -> None:
        self._uses: dict[Shipment, _Use] = {}
        self._root = real(Place.CLUSTER.path)

    @asynccontextmanager
    async def open(self, shipment: Shipment) -> AsyncIterator[RunCopy]:
        """For one attempt. Raises `RemoteFailed` if the run cannot be fetched; another worker, or
        a later try, may do better."""
        use = self._uses.setdefault(shipment, _Use())
        use.attempts += 1
        try:
            async with use.turn:
                use.copy = use.copy or await self._load(shipment, use)
            yield use.copy
        finally:
            use.attempts, use.ended = use.attempts - 1, time.monotonic()

    async def tidy(self, idle_seconds: float = IDLE_SECONDS) -> None:
        """Remove the copies of finished runs, and those that dead workers have left."""
        for shipment, use in list(self._uses.items()):
            if not use.attempts and time.monotonic() - use.ended >= idle_seconds:
                del self._uses[shipment]
                if use.lock is not None:
                    os.close(use.lock)
        for folder in list(self._root.glob("remotes/*/runs/*")):
            if (lock := await _turn(folder.parents[1], 0)) is not None:
                try:
                    if folder.exists() and not _in_use(folder):
                        await _remove(folder)
                finally:
                    os.close(lock)

    async def _load(self, shipment: Shipment, use: _Use) -> RunCopy:
        commit = checked(shipment.commit)
        name = hashlib.sha256(os.fsencode(f"{len(commit)} {shipment.url}")).hexdigest()[:16]
        place = self._root / "remotes" / name
        if (lock := await _turn(place, 2 * GIT_SECONDS)) is None:
            raise RemoteFailed(f"Another worker keeps {place} busy; end or resume it.")
        try:
            cache, folder = place / "cache.git", place / "runs" / commit[:16]
            if use.lock is None:
                use.lock = open_private(folder / "lock", os.O_RDWR)
                fcntl.flock(use.lock, fcntl.LOCK_SH)
            for stale in (*cache.glob("*.lock"), *cache.glob("refs/heads/*.lock")):
                stale.unlink()  # a killed git's
            git = await _init(cache, commit, "--bare")
            git = replace(git, variables={"GIT_DIR": str(cache)})
            await Remote(git, shipment.url).fetch([commit], patient=False)
            await git.run("update-ref", "refs/heads/latest", commit)  # the next fetch builds on it
            manifest = await asyncio.to_thread(expanded, await unwrap(git, commit), Manifest)
            copy = RunCopy(shipment, manifest, await git.text("rev-parse", f"{commit}^"), folder)
            await copy.check_out(cache)
            return copy
        finally:
            os.close(lock)


async def _init(folder: Path, commit: str, *flags: str) -> Git:
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    hashing = "sha1" if len(commit) == 40 else "sha256"
    await Git(folder).run("init", "--quiet", "--template=", f"--object-format={hashing}", *flags)
    return Git(folder)


def _link_all(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=os.link, dirs_exist_ok=True)


async def _turn(place: Path, seconds: float) -> int | None:
    """Its holder may change the cache of one remote, and make or remove copies of its runs."""
    return await wait_for_lock(place / "lock", seconds)


def _in_use(folder: Path) -> bool:
    fd = open_private(folder / "lock", os.O_RDWR)
    try:
        return not try_lock(fd)
    finally:
        os.close(fd)


async def _remove(folder: Path) -> None:
    """A worktree that a killed worker has left can be closed only while its repository exists."""
    await sweep()
    gone = folder.rename(folder.with_name(os.urandom(8).hex()))  # half a copy must not be used
    await asyncio.to_thread(shutil.rmtree, gone, ignore_errors=True)
    cache = folder.parents[1] / "cache.git"
    options = ("gc.auto=6700", "gc.autoDetach=false")
    await Git(cache.parent, variables={"GIT_DIR": str(cache)}, options=options).attempt(
        "gc", "--auto", "--quiet"
    )
