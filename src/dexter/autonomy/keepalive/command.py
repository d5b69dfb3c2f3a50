"""One `dexter keepalive`, from finding its roadmap to its report."""

import asyncio
import itertools
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import status_log
from dexter.autonomy.budget import Budget
from dexter.autonomy.keepalive import finding, parallel, report, setbacks, trying
from dexter.autonomy.keepalive.events import LOOP
from dexter.autonomy.keepalive.finding import Found
from dexter.autonomy.keepalive.loop import Loop
from dexter.autonomy.keepalive.memory import Memory, rolling_part
from dexter.autonomy.keepalive.news import News
from dexter.autonomy.keepalive.pacing import Pacing, windows_of
from dexter.autonomy.keepalive.report import Report
from dexter.autonomy.keepalive.run import History, Run, require_checks
from dexter.autonomy.loop_context import LoopContext, WorkLocation
from dexter.autonomy.pause import check_not_paused, how_it_stopped, is_cap
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.repository import Repository
from dexter.autonomy.terms import Terms
from dexter.autonomy.time_limit import in_time
from dexter.autonomy.voice import Voice
from dexter.guard.limits import Limits
from dexter.runtime.options import Options
from dexter.system.errors import DexterError, InputError
from dexter.system.forks import Forks
from dexter.system.text import well_formed

_TRIED_ITEMS = 3


class Request(Struct, frozen=True, kw_only=True):
    options: Options
    terms: Terms = Terms()
    """Those that the user names now. Patterns are from the working directory."""
    named: Mapping[str, object] = {}
    """The fields of `KeepaliveSettings` that flags give."""
    parallel: int = 1
    worktree: bool = False
    try_only: bool = False


async def keepalive(
    request: Request, forks: Forks, voice: Voice, show: Callable[[Report], None]
) -> None:
    """Once it has begun to work, it shows a report however it ends, even if it then raises."""
    repository = Repository.at(Path(request.options.cwd or ".").resolve())
    async with LoopContext.open(repository, request.options, forks, voice) as context:
        if request.try_only:
            await _Start(context, request, await finding.find(context, worktree=True)).try_out()
            return
        start = None
        try:
            check_not_paused(repository)
            start = _Start(context, request, await finding.find(context, request.worktree))
            await start.go(show)
        except (DexterError, OSError, asyncio.CancelledError) as error:
            with suppress(DexterError, OSError):  # the disk may be full
                await _note_ending(context, start, error)
            raise


async def _note_ending(context: LoopContext, start: "_Start | None", error: BaseException) -> None:
    news = (start and start.news) or News(context, "", None)
    status, reason = how_it_stopped(error)
    if not (start and is_cap(error)):
        news.note("paused" if status == "paused" else "ended", reason)
        return
    news.note("capped", reason)
    if start.memory.kept.notified != (cap := reason.partition(" (")[0]):
        await news.notify("capped", reason)
        start.memory.kept.notified = cap
        start.memory.save()


class _Start:
    def __init__(self, context: LoopContext, request: Request, found: Found) -> None:
        """Raises `InputError`."""
        self._context, self._request, self._found = context, request, found
        self.memory = memory = Memory(context.repository, found.folder)
        self._chosen = chosen = memory.chosen(context.settings.keepalive, request.named)
        earlier = memory.kept.terms or Terms(check=(chosen.check or "").strip() or None)
        self._terms = earlier.under(request.terms.anchored(context.folder))
        self.news: News | None = None
        if not found.roadmap.items:
            raise InputError(f"{found.path} has no item; add lines such as `- [ ] Add a flag`.")
        require_checks(found.roadmap, self._terms, context)

    async def try_out(self) -> None:
        """In a worktree, as a schedule works."""
        context, found, run_state = self._context, self._found, self.memory.run_state
        run_state.passing = True
        tip = await finding.trusted_tip(context.repository, context.checkout.git, found.users)
        location = replace(
            parallel.new_location("trial", tip or found.tip, found.folder), trial=True
        )
        with closing(await self._budget()) as budget:
            async with context.supervise(LOOP, "", location, run_state, budget) as supervisor:
                work = supervisor.workspace.unchanged
                terms = await supervisor.checks.settle(self._terms, work, new_project=False)
                for item in itertools.islice(found.roadmap.ready(), _TRIED_ITEMS):
                    if failure := (await trying.before_the_work(supervisor, item))[1]:
                        where = f"{found.path}, line {item.line}"
                        raise InputError(f"{where}: {failure.reason}; correct it.")
        if terms.red:
            context.voice.tell(f"The check `{terms.check}` runs, but fails already.")

    async def go(self, show: Callable[[Report], None]) -> None:
        context, found, memory = self._context, self._found, self.memory
        news = self.news = News(context, memory.run, self._chosen.notify)
        await parallel.clear_up(context)
        history = await History.of(context.checkout.git, found.tip, found.folder)
        ticked = (i for i in found.roadmap.items if i.done and i.key in history.latest)
        await setbacks.put_away(context.checkout, found.folder, ticked)  # a kill may have left some
        if next(found.roadmap.ready(), None) or RecoveryNote(context.repository, found.branch).open:
            with closing(await self._budget()) as news.budget:
                outcome = await self._work(news, news.budget, history, show)
                self._finish(news, outcome, show)
        else:
            self._finish(news, await self._report(history, None), show)

    def _finish(self, news: News, outcome: Report, show: Callable[[Report], None]) -> None:
        show(outcome)
        if news.budget or not self.memory.is_new:
            self.memory.kept.finished = True
            self.memory.save()
        done = sum(item.status == "done" for item in outcome.items)
        text = f"{done} of {len(outcome.items)} done, and no other can be worked on"
        # A schedule's idle starts would push what happened out of `status`.
        if [entry.text for entry in status_log.entries(self._context.repository, 1)] != [text]:
            news.note("ended", text)

    async def _work(
        self, news: News, budget: Budget, history: History, show: Callable[[Report], None]
    ) -> Report:
        context, found, memory, chosen = self._context, self._found, self.memory, self._chosen
        location = WorkLocation(
            branch=found.branch,
            start=found.tip,
            folder=found.folder,
            worktree=found.apart,
            may_be_dirty=lambda path: path == found.path,
        )
        memory.save()  # with the caps that were named
        async with context.supervise(
            LOOP, memory.run, location, memory.run_state, budget
        ) as supervisor:
            pacing = Pacing(context.repository, chosen, news)
            run = Run(
                context, supervisor, found, memory, history, news, pacing, chosen.heal_retries
            )
            try:
                async with in_time(budget):
                    await run.begin(self._terms)
                    self._greet(run, budget)
                    await Loop(run, self._request.parallel).work_through()
            except InputError:
                raise
            except (DexterError, asyncio.CancelledError) as error:
                await run.workspace.recover()
                status, reason = how_it_stopped(error)
                show(replace(await self._report(history, run), status=status, reason=reason))
                raise
            return await self._report(history, run)

    async def _budget(self) -> Budget:
        chosen, context = self._chosen, self._context
        share = Limits(max_cost=chosen.max_item_cost, max_tokens=chosen.max_item_tokens)
        budget = await context.budget(self.memory.run_state, share)
        if windows := windows_of(chosen):
            budget.roll(windows, status_log.charges(context.repository, but=budget.path))
        return budget

    def _greet(self, run: Run, budget: Budget) -> None:
        repository, check = self._context.repository, run.terms.check
        brakes = replace(
            status_log.brakes(repository),
            caps=rolling_part(self._chosen),
            run_cap=budget.describe(),
            check=check and well_formed(check),
            sandbox=bool(self._context.options.sandbox),
        )
        status_log.keep_brakes(repository, brakes)
        left = sum(not item.done and item.blocked is None for item in run.roadmap.items)
        text = (
            f"{'Starting' if self.memory.is_new else 'Resuming'} on {self._found.branch} with "
            f"{left} of {len(run.roadmap.items)} open, and a cap of {budget.describe()}"
            f"{', the default' if budget.is_default else ''}"
        )
        run.news.tell(f"{text}." + (f" The check is `{check}`." if check else ""))
        run.news.note("started", text)

    async def _report(self, history: History, run: Run | None) -> Report:
        found, git = self._found, self._context.checkout.git
        tip, users = run.workspace.tip if run else found.tip, f"refs/heads/{found.users}"
        merged = await git.attempt("merge-base", "--is-ancestor", tip, users)
        outcome = Report(
            run=self.memory.run,
            branch=well_formed(found.branch),
            commit=tip,
            roadmap=well_formed(found.path),
            items=report.verdicts(run.roadmap if run else found.roadmap, history, self.memory),
            check=self._terms.check,
            unpromoted=found.apart and merged.code != 0,
        )
        if not run:
            return outcome
        budget, baseline = run.supervisor.budget, run.terms.baseline
        known = tuple(baseline.failing) if baseline else ()
        spend, cap = budget.spend, budget.describe()
        return replace(outcome, known_failures=known, cost=spend.cost, usage=spend, cap=cap)
