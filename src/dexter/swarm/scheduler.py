"""Running a batch's tasks as child processes, a few at a time, under one ledger."""

import asyncio
import copy
import os
import socket
from collections.abc import Callable, Coroutine, Iterator

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.brake import Aborted
from dexter.agent.events import Status
from dexter.agent.result import Result
from dexter.guard.books import Books
from dexter.guard.ledger import Ledger
from dexter.runtime.lineage import ALONE, Lineage
from dexter.runtime.ui import UI
from dexter.swarm.batch import NOT_STARTED, Batch, Progress, Row
from dexter.swarm.link import Link
from dexter.swarm.protocol import Assignment, Down, Hello, Settled, fields_of
from dexter.swarm.questions import Questions
from dexter.swarm.task import Task, new_branch
from dexter.system.channel import Channel
from dexter.system.errors import LimitReached
from dexter.system.forks import Forks
from dexter.system.paths import Place

CHILD_MODULE = "dexter.swarm.child"
OVERTIME_SECONDS = 5
"""A child stops at its own time cap. One that hangs is stopped this much later."""
_CRASHED = "Its process ended without a result: it crashed, or it was killed"
_REMEMBERED_WARNINGS = 256


class _Run(Struct, frozen=True):
    batch: Batch
    lineage: Lineage
    account: str
    delegated: bool


class Swarm:
    """Runs batches on this machine."""

    def __init__(
        self,
        ledger: Ledger,
        ui: UI,
        warn: Callable[[str], None],
        concurrency: int,
        forks: Forks | None = None,
    ) -> None:
        """`concurrency` holds for all its batches together."""
        self._ledger, self._ui, self._warn = ledger, ui, warn
        self._slots, self._forks = asyncio.Semaphore(concurrency), forks or Forks(CHILD_MODULE)
        self._background: set[asyncio.Task[None]] = set()
        self._warned: set[str] = set()

    def beside(self) -> "Swarm":
        """With the same slots and fork server. Its `idle` waits only for its own children."""
        other = copy.copy(self)
        other._background = set()
        return other

    async def run(self, batch: Batch, lineage: Lineage = ALONE, *, delegated: bool = True) -> None:
        """Give every row a result, also when cancelled, and then at once. The tasks' roles have
        been applied. With `lineage.rights` they are subagents, unless not `delegated` here."""
        delegated = delegated and lineage.rights is not None
        run = _Run(batch, lineage, self._ledger.open_account(batch.limits), delegated)
        waiting = (row for row in batch.rows if not row.result)
        ending: tuple[Status, str] = "aborted", str(Aborted())
        seconds = batch.limits.max_time and batch.limits.max_time - batch.seconds_used
        try:
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
                for _ in range(min(batch.concurrency, len(batch.rows))):
                    group.create_task(self._run_in_turn(run, waiting))
        except TimeoutError:
            ending = batch.out_of_time
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            self._ledger.close_account(run.account)
            batch.abandon(*ending)

    async def idle(self) -> None:
        """Wait until every child has left."""
        while self._background:
            await asyncio.wait(self._background)

    async def close(self) -> None:
        await self.idle()
        await self._forks.close()

    async def _run_in_turn(self, run: _Run, waiting: Iterator[Row]) -> None:
        for row in waiting:
            async with self._slots:
                shared_cap = await self._run_one(run, row)
            for other in waiting if shared_cap else ():
                run.batch.settle(other, other.cut_short("limit", f"{NOT_STARTED}. {shared_cap}"))

    async def _run_one(self, run: _Run, row: Row) -> str | None:
        """Gives the error, if a cap has been reached that holds for the other tasks too."""
        ledger, batch, task = self._ledger, run.batch, row.task
        account = ledger.open_account(task.limits, run.account)
        try:
            books = ledger.hand_over(account, delegated=run.delegated)
            assignment = self._assignment(run, task, books)
            link = await Link.over(self._start(task))
        except BaseException as error:
            ledger.close_account(account)
            if not isinstance(error, LimitReached | OSError):
                raise
            status: Status = "limit" if isinstance(error, LimitReached) else "failed"
            batch.settle(row, row.cut_short(status, f"{NOT_STARTED}. {error}"))
            return None
        row.branch = assignment.branch

        def on_progress(progress: Progress) -> None:
            batch.report(row, replace(progress, usage=ledger.spend_of(account)))

        questions = Questions(self._ui, row.name, link.channel.send)
        seconds, settled = task.limits.max_time, None
        cut: tuple[Status, str] = "aborted", str(Aborted())
        try:
            batch.start(row)
            async with asyncio.timeout(None if seconds is None else seconds + OVERTIME_SECONDS):
                settled = await link.follow(
                    assignment, questions, on_progress, lambda text: self._warn_once(row, text)
                )
            cut = "failed", _CRASHED
        except TimeoutError:
            cut = "limit", f"The run reached --max-time {seconds:g}s"
        finally:
            if not settled:
                link.stop()
            ending = settled.result if settled else row.cut_short(*cut)
            result = self._completed(row, ending, account)
            leaving = self._in_background(
                self._wait_for_exit(batch, row, link, account, result, own=settled is not None)
            )
        row.exhausted = settled.exhausted if settled else None
        if _branch_in_doubt(row, result):  # the first result is the only one that a model hears
            await asyncio.wait([leaving])
        if not row.result:
            batch.settle(row, result)
        shared = row.exhausted is not None and len(row.exhausted) < len(account)
        return result.error if shared else None

    def _assignment(self, run: _Run, task: Task, books: Books) -> Assignment:
        folder = task.session_dir or Place.SUBAGENTS.path / self._ledger.path.stem
        return Assignment(
            fields_of(replace(task, session_dir=folder, cwd=os.path.abspath(task.cwd or "."))),
            replace(run.lineage, books=books),
            new_branch(task),
            dict(os.environ),
            self._ui.interactive,
            run.batch.watched,
            self._ui._attended,
        )

    def _start(self, task: Task) -> socket.socket:
        if not any(map(callable, task.extensions)):
            return self._forks.start()
        # Such an extension may be a guard, so the child must have it, and it exists only here.
        ours, theirs = socket.socketpair()
        self._in_background(_serve_here(theirs, task))
        return ours

    async def _wait_for_exit(
        self, batch: Batch, row: Row, link: Link, account: str, result: Result, *, own: bool
    ) -> None:
        """Its spend and its branch are final only once it has left. `own` says whether the result
        is the child's."""
        try:
            late = await link.end()
            result = row.result or result
            match None if own else late:
                case Settled(crossed):
                    result, own = crossed, True
                case Progress(said=said, model=model, transcript=transcript):
                    result = replace(result, answer=said, model=model, transcript=transcript)
                case None:
                    pass
            if row.branch and _branch_in_doubt(row, result):
                from dexter.swarm.isolation import tidy

                closed, notes = await tidy(row.branch, row.task), result.notes if own else ()
                result = replace(result, branch=closed.branch, notes=(*notes, *closed.notes))
            if (result := self._completed(row, result, account, left=True)) != row.result:
                batch.settle(row, result)
        except Exception as error:
            self._warn_once(row, str(error))
        finally:
            self._ledger.close_account(account)

    def _completed(self, row: Row, result: Result, account: str, left: bool = False) -> Result:
        """The ledger knows what was spent, even if the child could not say."""
        duration = result.duration_ms or row.elapsed_ms
        usage = self._ledger.spend_of(account, left=left)
        return replace(result, usage=usage, duration_ms=duration)

    def _warn_once(self, row: Row, warning: str) -> None:
        if warning not in self._warned:  # what one child finds wrong with the settings, all do
            if len(self._warned) >= _REMEMBERED_WARNINGS:
                self._warned.clear()
            self._warned.add(warning)
            self._warn(f"[{row.name}] {warning}")

    def _in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task


def _branch_in_doubt(row: Row, result: Result) -> bool:
    return row.branch is not None and not result.branch and result.status != "done"


async def _serve_here(link: socket.socket, task: Task) -> None:
    from dexter.swarm.child import serve

    channel: Channel[Down] = await Channel.over(link, Down)
    channel.send(Hello(0))
    if isinstance(assignment := await channel.receive(), Assignment):
        await serve(channel, assignment, own_process=False, extensions=task.extensions)
    await channel.close()
