"""One `dexter vortex`, from finding its run to its report."""

import asyncio
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path

from msgspec.structs import replace

from dexter.autonomy.loop_context import LoopContext
from dexter.autonomy.pause import check_not_paused, how_it_stopped
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.time_limit import in_time
from dexter.autonomy.voice import Voice
from dexter.autonomy.vortex import baseline, log, postmortem, report
from dexter.autonomy.vortex.finding import Request, find
from dexter.autonomy.vortex.iterating import iterate
from dexter.autonomy.vortex.log import Ended
from dexter.autonomy.vortex.report import Report
from dexter.autonomy.vortex.run import Run
from dexter.guard.ledger import Ledger
from dexter.system.errors import DexterError, InputError
from dexter.system.forks import Forks


async def vortex(
    request: Request,
    forks: Forks,
    voice: Voice,
    show: Callable[[Report], None],
    patron: Ledger | None = None,
) -> None:
    """Once it has a baseline, it shows a report however it ends, even if it then raises. `patron`
    is the ledger of the session whose model asked for the run."""
    repository = Repository.at(Path(request.options.cwd or ".").resolve())
    async with LoopContext.open(repository, request.options, forks, voice) as context:
        found = await find(context, request)
        run_state = RunState(repository, found.run)
        run_state.passing = not found.lines  # until it has a baseline to record
        with (
            closing(await context.budget(run_state, request.share)) as budget,
            budget.paid_by(patron) if patron else nullcontext(),
        ):
            async with context.supervise(
                log.LOOP, found.run, found.location, run_state, budget
            ) as supervisor:
                await _reported(Run(supervisor, found, request.scorer), show)


async def _reported(run: Run, show: Callable[[Report], None]) -> None:
    try:
        async with in_time(run.supervisor.budget):
            ended = await _work(run)
        show(await report.of(run, ended.status, ended.reason))
        run.note("ended", ended.reason)
    except InputError:
        raise
    except (DexterError, asyncio.CancelledError) as error:
        await run.workspace.recover()
        if run.position.lines:
            status, reason = how_it_stopped(error)
            show(await report.of(run, status, reason))
            run.note("paused" if status == "paused" else "ended", reason)
        raise


async def _work(run: Run) -> Ended:
    position, budget = run.position, run.supervisor.budget
    check_not_paused(repository := run.workspace.checkout.repository)
    doing = "Resuming the vortex" if position.lines else "Starting a vortex"
    default = ", the default" if budget.is_default else ""
    run.tell(f"{doing} on {run.workspace.branch}, with a cap of {budget.describe()}{default}.")
    await baseline.establish(run)
    run.note("started", f"{doing} on {run.workspace.branch}")
    while not (ended := position.ending):
        check_not_paused(repository)
        run.status_log.beat(f"iteration {len(position.iterations) + 1}")
        await iterate(run)
        line = position.iterations[-1]
        run.note(
            "failed" if line.reason else "done", line.reason or line.change, f"i{line.iteration}"
        )
    needless = not run.found.lines and not position.iterations
    if not (needless or isinstance(position.lines[-1], Ended)):
        files = {}
        if ended.status == "short":
            ended = replace(ended, postmortem=(place := postmortem.place(run)))
            files[place] = postmortem.text(run, ended)
        await run.record(f"dex: vortex ended, {ended.status}", ended, files=files)
    return ended
