"""One run of a job, from taking the repository to writing down how it ended."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.cron import attempts, purse
from dexter.autonomy.cron.attempts import LOOP, CapReached, Outcome
from dexter.autonomy.cron.jobs import Ending, Job, Jobs, Run
from dexter.autonomy.cron.news import News
from dexter.autonomy.loop_context import LoopContext, WorkLocation
from dexter.autonomy.pause import check_not_paused
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.timeline.branches import HEADS, Branches
from dexter.autonomy.voice import Voice
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.runtime.options import Options
from dexter.swarm.scheduler import CHILD_MODULE
from dexter.system.errors import InputError
from dexter.system.forks import Forks
from dexter.system.text import listed, well_formed
from dexter.system.units import plural

_SHOWN_LINES = 5
"""Of a failed check's output."""


class Host(Struct, frozen=True):
    """The session in which a job runs."""

    options: Options
    ledger: Ledger
    voice: Voice
    on_attempt: Callable[[int], None]


async def run_if_due(jobs: Jobs, id: str, host: Host) -> Ending | None:
    """Nothing if another session has seen to it. Raises `Busy` or `Paused` if it must wait, and
    another `DexterError` if it needs the user. A later call goes on with the same run."""
    repository, job = Repository.at(Path(host.options.cwd or ".")), jobs.get(id)
    check_not_paused(repository)
    caps = Limits(max_cost=job.max_cost, max_tokens=job.max_tokens)
    options = replace(host.options, limits=caps)
    async with LoopContext.open(repository, options, Forks(CHILD_MODULE), host.voice) as context:
        job = jobs.get(id)  # only under the lock is it certain that nobody else runs it
        if not job.active or job.due > time.time():
            return None
        run = job.run or await _new_run(context, id, job)
        job, run_state = jobs.change(id, run=run), RunState(repository, _name(run))
        news = News(status_log := context.status_log(LOOP, run.id), jobs, id)
        news.note("started", f"On {run.branch}: {job.prompt}")

        def on_attempt(number: int) -> None:
            host.on_attempt(number)
            status_log.beat(f"job {id}, attempt {number} of {job.attempts}")

        try:
            with news.of_any_stop():
                outcome = await _supervised(
                    context, jobs, id, run, run_state, host.ledger, on_attempt
                )
        finally:
            if id not in jobs.all():  # another session may have removed it
                forget(repository, run)
        kept = await context.checkout.git.commit_of(HEADS + run.branch)
        ending = _ending(outcome, run.branch if kept else None)
        # Times that passed meanwhile are not owed, and what failed so often would only fail again.
        paused = jobs.get(id).paused or not ending.passed
        jobs.change(id, run=None, asked=False, since=ending.time, last=ending, paused=paused)
        news.note("done" if ending.passed else "failed", f"It {ending.text}")
        forget(repository, run)
        return ending


def forget(repository: Repository, run: Run) -> None:
    """One that will not go on. Its work is in git, and its spend in its session's ledger."""
    shutil.rmtree(repository.state / _name(run), ignore_errors=True)


def _name(run: Run) -> str:
    return f"{LOOP}-{run.id}"


async def _supervised(
    context: LoopContext,
    jobs: Jobs,
    id: str,
    run: Run,
    run_state: RunState,
    ledger: Ledger,
    on_attempt: Callable[[int], None],
) -> Outcome:
    job = jobs.get(id)
    location = WorkLocation(branch=run.branch, start=run.base, folder=job.folder, worktree=True)
    with (
        closing(await context.budget(run_state, Limits())) as budget,
        purse.opened(jobs, id, budget.caps, ledger) as budget.lender,
    ):
        try:
            async with context.supervise(LOOP, run.id, location, run_state, budget) as supervisor:
                return await attempts.work_through(supervisor, id, job, run, on_attempt)
        except CapReached:
            flag = "--max-tokens N" if budget.caps.max_cost is None else "--max-cost USD"
            raise CapReached(
                f"Another request could pass its cap of {budget.describe()}, which covers all its "
                f"runs; name a higher one with /cron resume {id} {flag}."
            ) from None


async def _new_run(context: LoopContext, id: str, job: Job) -> Run:
    """On top of the last run's work, if that still waits to be merged and lacks no commit of the
    user's. Otherwise each run would pay for the same work again."""
    branches, name = await Branches.of(context.repository), os.urandom(3).hex()
    if not (head := branches.head):
        raise InputError(f"{context.repository.checkout} has no commit to start from; make one.")
    main = branches.current and well_formed(branches.current)
    last = job.last.branch if job.last and job.last.passed else None
    git, tip = context.checkout.git, branches.tips.get(last or "", head)
    waiting = tip != head and last not in branches.places
    if last and waiting and await git.succeeds("merge-base", "--is-ancestor", head, tip):
        return Run(name, last, tip, main)
    return Run(name, f"dex/cron-{id}-{name}", head, main)


def _ending(outcome: Outcome, branch: str | None) -> Ending:
    if reason := outcome.last.reason:
        stuck = ", of which the last changed nothing" * outcome.last.stuck
        lines = [f"failed after {plural(outcome.attempts, 'attempt')}{stuck}. {reason}."]
        lines += (f"  {line[:200]}" for line in outcome.output.splitlines()[-_SHOWN_LINES:])
    else:
        how = "" if outcome.changed else ", with nothing to change"
        lines = [f"passed its check at attempt {outcome.attempts}{how}."]
        lines += [f"Its agent says: {outcome.answer}"] * bool(outcome.answer)
    if tests := outcome.tests:
        lines.append(f"It changed or deleted existing tests: {listed(tests, len(tests))}.")
    text = well_formed("\n".join(lines))
    return Ending(time=time.time(), passed=not reason, text=text, branch=branch)
