"""Running a session's due jobs, one at a time, beside whatever the user does."""

import asyncio
import time
from contextlib import suppress

from dexter.autonomy.cron.jobs import Jobs, Withdrawn
from dexter.extensions.cron import wording
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.parent import Parent
from dexter.system.errors import DexterError, InputError, LimitReached, sentence
from dexter.system.failures import explained
from dexter.system.paths import project_root

LOOK_SECONDS = 20.0
"""The longest sleep. Timers stand still while a machine is suspended; the wall clock does not."""
_WATCH_SECONDS = 1
"""How soon a run hears that another session has paused or removed its job."""
_STATUS = "dexter.cron"


class Runner:
    def __init__(self, api: ExtensionAPI) -> None:
        self.api, self.parent = api, Parent(api.session)
        self.jobs = Jobs(project_root(api.session.cwd))
        self.doing = ""
        """How far the running job has come, or else why the due ones wait."""
        self._task: asyncio.Task[None] | None = None
        self._run: asyncio.Task[bool] | None = None
        self._job = ""
        self._woken, self._capped = asyncio.Event(), False
        self._told: set[str] = set()
        self.parent.before_close(self._close)

    @property
    def running(self) -> str | None:
        """The id of the job that this session is running."""
        return self._job if self._run and not self._run.done() else None

    def wake(self, *, retry: bool = False) -> None:
        """After a change to the jobs. While none is active, nothing is left running. `retry` tries
        again though the session's cap has stopped a job."""
        if retry:
            self._capped = False
            self._told.clear()
        self._woken.set()
        if self.api.ui.interactive and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._run_due_jobs())

    async def stop(self, id: str) -> None:
        """Returns once the job's work is saved, if this session is running it."""
        if self._run and self.running == id:
            if not self._run.cancelling():
                self._run.cancel()
            await asyncio.wait([self._run])

    def tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.api.notify(message)

    async def _run_due_jobs(self) -> None:
        try:
            while not self._capped and (active := self._active()):
                self._woken.clear()
                id = min(active, key=active.__getitem__)
                if (seconds := active[id] - time.time()) > 0:
                    self._show("", f"cron: next {wording.when(active[id])}")
                elif await self._watched(id):
                    continue
                else:
                    seconds = LOOK_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(seconds, LOOK_SECONDS)):
                        await self._woken.wait()
        except (DexterError, OSError) as error:
            self.api.notify(f"No job runs until the next /cron: {explained(error)}")
        if not self._capped:
            self._show("", None)

    def _active(self) -> dict[str, float]:
        """When each is due."""
        return {id: job.due for id, job in self.jobs.all().items() if job.active}

    async def _watched(self, id: str) -> bool:
        """Says whether it is worth looking for the next job at once."""
        self._job, self._run = id, (run := asyncio.create_task(self._tried(id)))
        try:
            while not (await asyncio.wait([run], timeout=_WATCH_SECONDS))[0]:
                job = self.jobs.all().get(id)
                if not job or (job.run and not job.active):
                    await self.stop(id)
                    self.api.notify(f"Job {id} is stopped, since it was paused or removed.")
        finally:
            await self.stop(id)
        return run.cancelled() or run.result()

    async def _tried(self, id: str) -> bool:
        from dexter.autonomy.cron.running import Host, run_if_due
        from dexter.autonomy.pause import PausedByFile
        from dexter.autonomy.repository import Busy

        def on_attempt(number: int) -> None:
            doing = f"attempt {number} of {self.jobs.get(id).attempts}"
            self._show(doing, f"job {id}: {doing}")

        options = self.parent.unattended()
        if options.permissions in ("read-only", "ask"):
            why = f"In the mode {options.permissions} it could change nothing; use /permissions"
            return self._wait(id, why)
        self._show("starting", f"job {id}: starting")
        try:
            host = Host(options, self.parent.ledger, _Voice(self, id), on_attempt)
            async with self.parent.brake.for_background().applied():
                ending = await run_if_due(self.jobs, id, host)
            if ending:
                self.api.notify(wording.ended(id, ending, self.jobs.get(id).paused))
        except Withdrawn:
            pass
        except Busy:
            return self._wait(id, "Another Dexter is at work on this repository")
        except LimitReached as error:
            self._capped = not isinstance(error, PausedByFile)
            more = "; it goes on in the next session, or at /cron run" * self._capped
            return self._wait(id, f"{error}{more}")
        except Exception as error:
            why = explained(error)
            with suppress(Withdrawn):
                self.api.notify(wording.broke(id, why))
                self.jobs.change(id, paused=True, asked=False)
        return True

    def _wait(self, id: str, why: str) -> bool:
        self._show(sentence(why), f"job {id} waits")
        self.tell_once(f"Job {id} waits. {sentence(why)}")
        return False

    def _show(self, doing: str, status: str | None) -> None:
        self.doing = doing
        self.api.ui.set_status(_STATUS, status)

    async def _close(self) -> None:
        if self._task:
            id = self.running
            self._task.cancel()
            await asyncio.wait([self._task])
            if id:
                self.api.notify(f"Job {id} is interrupted, and goes on in the next session here.")


class _Voice:
    def __init__(self, runner: Runner, id: str) -> None:
        self._runner, self._id = runner, id

    def tell(self, line: str) -> None:
        """Advice that each run would give is given once."""
        self._runner.tell_once(f"Job {self._id}: {line.strip()}")

    def doing(self, activity: str) -> None:
        """The footer is the user's, and shows only the attempt."""

    def require_answers(self) -> None:
        raise InputError("A job cannot ask questions; put the answers in its prompt.")

    async def ask(self, question: str, default: str) -> str:
        return default
