"""All that a client does with git: it sends a run off, takes in its parcels, and clears up."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.guard.places import real
from dexter.guard.settings import SandboxSettings
from dexter.swarm.cluster.messages import Parcel, Shipment
from dexter.swarm.cluster.transfer.applying import apply
from dexter.swarm.cluster.transfer.manifest import Terms
from dexter.swarm.cluster.transfer.origin import Origin
from dexter.swarm.cluster.transfer.parcels import Contents, unpacked
from dexter.swarm.cluster.transfer.remote import RUNS, Remote, RemoteFailed, checked, folder_of
from dexter.swarm.cluster.transfer.sealing import KEY_BYTES, unsealed
from dexter.swarm.cluster.transfer.shipping import shipment_commit
from dexter.swarm.cluster.transfer.wrapping import expanded, unwrap
from dexter.swarm.task import Task
from dexter.system.errors import DexterError, InputError
from dexter.system.files import replace_file
from dexter.system.paths import Place

_proven: set[str] = set()
"""The remotes that have taken a shipment of this process."""


class Delivery(Struct, frozen=True):
    result: Result
    """Its transcript and its branch are local."""
    ledger: list[str]
    """The lines of the attempt's own ledger, as the worker sent them."""


class Courier:
    """Its methods raise `RemoteFailed` for what can be tried again later."""

    def __init__(self, origin: Origin, remote: Remote) -> None:
        self._origin, self._remote, self._git = origin, remote, origin.git
        self._fetched: set[str] = set()

    @classmethod
    async def at(cls, cwd: Path, via: str, sandbox: SandboxSettings | None = None) -> "Courier":
        """For the checkout that holds `cwd`. Give `sandbox` if agents here are confined, and git's
        filters will be too. Raises `InputError`; the remote is not asked yet."""
        origin = Origin(cwd, sandbox)
        return cls(origin, await Remote.named(origin.git, via))

    @property
    def url(self) -> str:
        """Without credentials, so it can be stored and given as `via` from any directory."""
        return self._remote.url

    async def ship(self, run: str, tasks: Sequence[Task], terms: Terms) -> Shipment:
        """The tasks' roles have been applied. Raises `InputError` for what cannot travel, before
        anything is pushed, and for a remote that is down or refuses. Only a loop waits for one, and
        only if it has worked before, so that a wrong remote is known at the start."""
        key, patient = os.urandom(KEY_BYTES), terms.patient and self.url in _proven
        commit = await shipment_commit(self._origin, tasks, terms, key)
        replace_file(_kept(run) / "key", key)
        try:
            await self._remote.runs(patient)  # unlike a push, this need not be waited for long
            await self._remote.push(run, "shipment", commit, patient)
            if run not in await self._remote.runs(patient):
                await self.remove(run)
                raise InputError(f"{self.url} hides {RUNS} from workers; use another remote.")
        except RemoteFailed as error:
            raise InputError(str(error)) from None
        self._fetched.add(commit)
        _proven.add(self.url)
        return Shipment(run, self.url, commit)

    def key_of(self, run: str) -> bytes:
        """See `sealing.py`. If it has been deleted, what it seals counts as damaged."""
        try:
            return (_kept(run) / "key").read_bytes()
        except FileNotFoundError:
            return b""

    async def prefetch(self, shipment: Shipment, parcels: Iterable[Parcel]) -> None:
        """In one call, where `receive` would make one for each. That reports any failure."""
        with suppress(DexterError):
            await self._fetch(shipment, {p.commit for p in parcels if p.commit}, patient=False)

    async def receive(
        self, shipment: Shipment, task: Task, parcel: Parcel, transcripts: Path
    ) -> Delivery:
        """Write its transcripts into that folder, and apply its changes or put them on a branch.
        A second call, also by a later process, changes nothing and gives the same. Raises
        `Missing`, or another `DexterError` than `RemoteFailed`, if the parcel is of no use."""
        data, work = unsealed(self.key_of(shipment.run), parcel.inline), None
        if parcel.commit:
            await self._fetch(shipment, {parcel.commit}, patient=True)
            data = await unwrap(self._git, parcel.commit)
            work = await self._git.commit_of(f"{parcel.commit}^")
        contents = expanded(data, Contents)
        result = unpacked(contents, transcripts, real(Path(os.path.expanduser(task.cwd or "."))))
        result = replace(result, branch=None)
        if work:
            result = await self._with_changes(shipment, task, parcel, work, result)
        return Delivery(result, contents.ledger)

    async def remove(self, run: str) -> None:
        """Its refs and its files here, once no parcel is needed any more. It can be repeated."""
        shutil.rmtree(_kept(run), ignore_errors=True)
        await self._remote.remove(run)

    async def _fetch(self, shipment: Shipment, commits: set[str], patient: bool) -> None:
        if commits and shipment.commit not in self._fetched:  # git may have collected it since
            await self._remote.fetch([shipment.commit], patient=patient)
            self._fetched.add(shipment.commit)
        if missing := commits - self._fetched:
            await self._remote.fetch(missing, shipment.commit, patient)
            self._fetched |= missing

    async def _with_changes(
        self, shipment: Shipment, task: Task, parcel: Parcel, work: str, result: Result
    ) -> Result:
        branch = f"dexter/task-{parcel.commit[:12]}"
        if not task.isolation:
            base, receipt = f"{checked(shipment.commit)}^", _kept(shipment.run) / parcel.commit
            if not (why := await apply(self._origin, base, work, receipt)):
                return result
            result = replace(result, notes=(*result.notes, f"{why}; they are on {branch}."))
        if not await self._git.commit_of(f"refs/heads/{branch}"):
            await self._git.run("update-ref", f"refs/heads/{branch}", work, "")
        return replace(result, branch=branch)


def _kept(run: str) -> Path:
    """For a run's key, and a receipt for each parcel whose changes were to be applied."""
    folder_of(run)  # refuses a name that is a path
    return Place.CLUSTER.path / "runs" / run
