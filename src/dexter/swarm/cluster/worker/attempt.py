"""One attempt at a task on this worker, from fetching its run to sending its parcel."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace
from temporalio import activity
from temporalio.client import Client

from dexter.agent.result import Result
from dexter.guard.lease import Amount, LeasedLedger
from dexter.guard.limits import caps_spend
from dexter.guard.secrets import Secrets
from dexter.guard.spend import Spend
from dexter.runtime.lineage import Lineage
from dexter.runtime.options import Options
from dexter.runtime.ui import UI
from dexter.swarm.batch import Batch, Row
from dexter.swarm.cluster.messages import (
    HEARTBEAT_SECONDS,
    MAX_ERROR_CHARS,
    SILENCE_SECONDS,
    Job,
    Outcome,
    Pulse,
)
from dexter.swarm.cluster.transfer.depot import Depot, RunCopy
from dexter.swarm.cluster.transfer.manifest import folder_mark
from dexter.swarm.cluster.transfer.remote import RemoteFailed
from dexter.swarm.cluster.transfer.sealing import sealed_line
from dexter.swarm.cluster.worker.ceiling import lowered
from dexter.swarm.cluster.worker.leasing import keep_lease, shared_handle
from dexter.swarm.cluster.worker.ledgers import Ledgers
from dexter.swarm.cluster.worker.undelivered import keep
from dexter.swarm.ending import ending
from dexter.swarm.scheduler import Swarm
from dexter.swarm.task import Task
from dexter.system.errors import DexterError, sentence
from dexter.system.failures import explained
from dexter.system.files import replace_file
from dexter.system.forks import Forks
from dexter.system.git_command import Git
from dexter.system.paths import Place, project_root
from dexter.system.text import one_line

DELIVERY_SECONDS = 30
"""How long an attempt that was stopped may go on sending its work."""
CUT_OFF_SECONDS = 2 * SILENCE_SECONDS
"""After this long out of touch, Temporal has given the attempt up, but has no way to say so."""
_LONGEST_PAUSE_SECONDS = 30
_PULSE_CHARS = 160
_Why = Literal["cancelled", "the worker was stopped", "Temporal gave it up"]
_T = TypeVar("_T")


class Shared(Struct):
    """What all the attempts of one worker share."""

    name: str
    flags: Options
    client: Client
    forks: Forks
    depot: Depot
    ledgers: Ledgers
    secrets: Secrets
    tell: Callable[[str], None]
    warn: Callable[[str], None]
    heard: float = 0
    """When the server last answered, by `time.monotonic`."""


class _Stopped(Exception):
    pass


class Attempt:
    def __init__(self, shared: Shared, job: Job) -> None:
        self._shared, self._job = shared, job
        self._stopped: asyncio.Future[_Why] = asyncio.get_running_loop().create_future()
        self._ledger: LeasedLedger | None = None
        self._row: Row | None = None
        self._key, self._doing = b"", ""

    async def run(self) -> Outcome:
        """As an activity. It neither raises nor ends before its agents have left."""
        work, self._shared.heard = asyncio.create_task(self._outcome()), time.monotonic()
        while not work.done():
            if time.monotonic() - self._shared.heard > CUT_OFF_SECONDS:
                self._stop("Temporal gave it up")
            try:
                if not (await asyncio.wait([work], timeout=HEARTBEAT_SECONDS))[0]:
                    with suppress(DexterError, OSError):  # the work will meet the same fault
                        activity.heartbeat(self._pulse())
            except asyncio.CancelledError:
                self._stop(_why())
        return work.result()

    async def _outcome(self) -> Outcome:
        job, outcome = self._job, Outcome(self._job.number, "failed")
        try:
            async with AsyncExitStack() as closing:
                try:
                    opening = closing.enter_async_context(self._shared.depot.open(job.shipment))
                    outcome = await self._work(await self._unless_stopped(opening), closing)
                finally:
                    spend, charged = self._spent(left=True)
                    outcome = replace(outcome, spend=spend, charged=charged)
        except _Stopped:
            outcome = replace(outcome, status="aborted")
            if (why := self._stopped.result()) != "cancelled":
                error = f"On {self._shared.name}, {why}"
                outcome = replace(outcome, error=error, handed_back=True)
        except Exception as error:
            # A fault of this machine or of its way to the remote may not be another worker's.
            again = isinstance(error, RemoteFailed | OSError) and not outcome.spend.requests
            outcome = replace(outcome, error=self._named(explained(error)), handed_back=again)
        self._log(outcome)
        if outcome.handed_back:
            pause = min(2 ** (job.attempt - 1), _LONGEST_PAUSE_SECONDS)
            await asyncio.wait([self._stopped], timeout=pause)
        return replace(outcome, error=self._line(outcome.error, MAX_ERROR_CHARS))

    async def _work(self, copy: RunCopy, closing: AsyncExitStack) -> Outcome:
        shared, job, terms = self._shared, self._job, copy.manifest.terms
        self._key = copy.manifest.key
        task, lineage, limits = lowered(copy.task(job.number), terms, shared.flags)
        if job.leased != caps_spend(limits):
            raise DexterError("The run's caps and funds disagree; run the same Dexter everywhere.")
        path = shared.ledgers.new_ledger(counted=copy.manifest.folder == folder_mark())
        closing.callback(shared.ledgers.enter, path)
        self._ledger = ledger = LeasedLedger.empty(path, limits, job.shipment.url, terms.depth)
        closing.callback(ledger.close)
        row = await self._perform(task, lineage, ledger)
        transcripts, git = Place.SUBAGENTS.path / path.stem, Git(project_root(Path(str(task.cwd))))
        result, self._doing = self._masked(row, transcripts), "sending the result"
        if result.branch:
            closing.push_async_callback(git.attempt, "branch", "-D", "--", result.branch)

        async def kept() -> Path:
            folder = await keep(result, transcripts, git)
            shared.tell(f"{self._title}: its work was not delivered, and is kept in {folder}.")
            return folder

        why = self._stopped.result() if self._stopped.done() else None
        if why not in (None, "cancelled") and result.status == "aborted":
            if result.branch:
                await kept()
            raise _Stopped
        try:
            packing = copy.pack(job.number, result, path)
            parcel = await self._unless_stopped(packing, grace=DELIVERY_SECONDS)
        except (DexterError, OSError, _Stopped) as error:
            folder = await kept()
            if isinstance(error, _Stopped):
                raise
            raise DexterError(f"Its work is kept in {folder}. {explained(error)}") from None
        if why == "Temporal gave it up":
            await kept()
        return Outcome(job.number, result.status, parcel=parcel, exhausted=row.exhausted == "")

    async def _perform(self, task: Task, lineage: Lineage, ledger: LeasedLedger) -> Row:
        shared, job = self._shared, self._job
        self._row = row = Row(job.number + 1, task)
        swarm = Swarm(
            ledger, UI(), lambda text: shared.warn(text.partition("] ")[2]), 1, shared.forks
        )
        keeping = asyncio.create_task(self._lease(ledger))
        try:
            with suppress(_Stopped):
                await self._unless_stopped(swarm.run(Batch([row], 1), lineage, delegated=False))
        finally:
            keeping.cancel()
            await swarm.idle()
        return row

    async def _lease(self, ledger: LeasedLedger) -> None:
        if self._job.leased:
            try:
                run = shared_handle(self._shared.client, self._job.shipment.run)
                await keep_lease(ledger, run, self._job)
            except Exception as error:
                self._shared.warn(explained(error))
            self._stop("Temporal gave it up")

    async def _unless_stopped(self, work: Coroutine[None, None, _T], grace: float = 0) -> _T:
        task = asyncio.create_task(work)
        await asyncio.wait([task, self._stopped], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        if not (await asyncio.wait([task], timeout=grace))[0]:
            task.cancel()
            await asyncio.wait([task])
        if task.cancelled():
            raise _Stopped
        return task.result()

    def _stop(self, why: _Why) -> None:
        if not self._stopped.done():
            self._stopped.set_result(why)

    def _masked(self, row: Row, transcripts: Path) -> Result:
        """An agent masks what its tools give it. This is for the rest, and for Temporal's key."""
        result, masker = row.result or row.cut_short("aborted", ""), self._shared.secrets.masker()
        for transcript in transcripts.glob("*.*json*"):
            text = transcript.read_bytes().decode(errors="replace")
            if (masked := masker.mask(text)) != text:
                replace_file(transcript, masked.encode())
        error = result.error
        if error and result.status == "failed":
            ours = result.provider_failed or not result.usage.requests
            error = self._named(error) if ours else error
        return replace(
            result,
            answer=masker.mask(result.answer),
            output=masker.mask_data(result.output),
            error=error and masker.mask(error),
            notes=tuple(map(masker.mask, result.notes)),
        )

    def _spent(self, *, left: bool) -> tuple[Spend, Amount]:
        if not (ledger := self._ledger):
            return Spend(), Amount()
        charged = ledger.charged(left=left)
        return ledger.spend_of("", left=left), charged

    def _pulse(self) -> Pulse:
        pulse = Pulse(self._shared.name)
        if self._row and self._ledger and self._ledger.path.exists():
            progress, (spend, charged) = self._row.progress, self._spent(left=False)
            wanting = "waiting for its share of the budget" if self._ledger.want() else ""
            doing = self._doing or wanting or self._line(progress.activity, _PULSE_CHARS)
            pulse = Pulse(
                worker=pulse.worker,
                activity=doing and sealed_line(self._key, doing),
                waiting=self._line(progress.waiting, _PULSE_CHARS),
                model=progress.model and self._line(progress.model, _PULSE_CHARS),
                spend=spend,
                charged=charged,
            )
        return pulse

    def _log(self, outcome: Outcome) -> None:
        if outcome.parcel and self._row:
            words = ending(self._row).partition(": ")[2]
        else:
            status = "handed back" if outcome.handed_back else outcome.status
            words = f"{status}. {outcome.error and sentence(outcome.error)}".strip()
        self._shared.tell(f"{self._title}: {words}")

    @property
    def _title(self) -> str:
        return f"Task {self._job.number + 1} of {one_line(self._job.shipment.run)}"

    def _named(self, error: str) -> str:
        return f"On {self._shared.name}: {error}"

    def _line(self, text: str, limit: int) -> str:
        """Masked before it is cut, since half a key would not be found."""
        return one_line(self._shared.secrets.mask(text), limit)


def _why() -> _Why:
    details = activity.cancellation_details()
    if details and details.cancel_requested:
        return "cancelled"
    return "the worker was stopped" if activity.is_worker_shutdown() else "Temporal gave it up"
