"""One sitting of a run: proving its tasks, and then its trials, some at a time."""

import asyncio
import itertools
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from dexter.agent.gate import pause_seconds
from dexter.ai.transport import Transport
from dexter.autonomy.budget import in_words
from dexter.evals.box import Box, Walls, prove
from dexter.evals.planning import Request, first_plan, next_plan
from dexter.evals.plot import as_svg
from dexter.evals.relay import Relay
from dexter.evals.report import Report, report_of
from dexter.evals.saved import SavedEval
from dexter.evals.seating import Seated, Seating
from dexter.evals.suite import EvalTask
from dexter.evals.text import trial_line
from dexter.evals.trial import Outage, Trial, run_trial
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.system import jsontext
from dexter.system.errors import DexterError
from dexter.system.files import PRIVATE_FOLDER, replace_file
from dexter.system.paths import Place
from dexter.system.text import one_line
from dexter.system.units import duration, plural

T = TypeVar("T")
MAX_TRIES = 10
"""Of a trial that outages keep spoiling, before the run stops."""
_OWN_RETRIES = 3
"""That a harness has made by then, so our waits go on from theirs."""

Tell = Callable[[str], None]
_Due = tuple[EvalTask, Seated, int]


async def prove_tasks(request: Request, tell: Tell) -> list[EvalTask]:
    """It needs no model. Raises `InputError`."""
    async with _opened(request, tell) as (seating, _):
        await _prove(tasks := request.chosen_tasks(), request, seating, tell)
        return tasks


async def evaluate(
    request: Request, tell: Tell, show: Callable[[Report], None], patron: Ledger | None = None
) -> None:
    """Once a trial may have cost something, it shows a report however it ends. With a `patron`,
    that ledger pays, within its own caps."""
    async with _opened(request, tell) as (seating, transport), AsyncExitStack() as stack:
        if request.resume:
            saved = stack.enter_context(closing(SavedEval.resumed(request.resume)))
            plan = next_plan(request, saved.plan)
            whole = len(saved.trials) >= plan.trials
            seated = [] if whole else [await seating.seat(one) for one in plan.contestants]
            _require_prices(plan.caps, plan.share, seated)
            saved.amend(plan)
        else:
            tasks = request.chosen_tasks()
            seated = [await seating.seat(one) for one in request.chosen_contestants()]
            plan = first_plan(request, tasks, seated)
            _require_prices(plan.caps, plan.share, seated)
            await _prove(tasks, request, seating, tell)
            saved = stack.enter_context(closing(SavedEval.new(plan, tasks)))
        own = (
            patron.below(plan.caps, delegated=False)
            if patron
            else Ledger.at(saved.ledger_path, plan.caps, request.cwd)
        )
        ledger = stack.enter_context(closing(own))
        try:
            await _Sitting(saved, seating, transport, ledger, tell).run(seated)
        finally:
            ledger.refresh()
            report = report_of(saved, ledger.spend)
            replace_file(saved.folder / "report.json", jsontext.encode(report))
            replace_file(saved.folder / "plot.svg", as_svg(report).encode())
            show(report)


class _Sitting:
    def __init__(
        self, saved: SavedEval, seating: Seating, transport: Transport, ledger: Ledger, tell: Tell
    ) -> None:
        self._saved, self._seating, self._transport = saved, seating, transport
        self._ledger, self._tell, plan = ledger, tell, saved.plan
        settings = seating.settings.sandbox if plan.sandbox else None
        self._walls = Walls.around(list(map(Path, plan.suites)), settings, seating.secrets)

    async def run(self, seated: list[Seated]) -> None:
        """Each task goes to all contestants in turn, so that a stop leaves them with the same."""
        saved, plan = self._saved, self._saved.plan
        done = {(trial.task, trial.contestant, trial.repeat) for trial in saved.trials}
        tasks = [replace(t, seconds=plan.share.max_time or t.seconds) for t in saved.tasks()]
        due = [
            (task, one, repeat)
            for repeat in range(1, plan.repeats + 1)
            for task in tasks
            for one in seated
            if (task.name, one.contestant.name, repeat) not in done
        ]
        if due:
            cap = in_words(plan.caps)
            self._tell(f"Run {saved.id}: {plural(len(due), 'trial')} to do, under a cap of {cap}.")
        await _each(due, plan.concurrency, self._count)

    async def _count(self, due: _Due) -> None:
        for attempt in itertools.count(1):
            try:
                trial = await self._try(*due)
                break
            except Outage as outage:
                if attempt == MAX_TRIES:
                    raise
                pause = pause_seconds(self._seating.settings.retry, attempt + _OWN_RETRIES, 0)
                name = one_line(due[0].name)
                self._tell(f"{name} starts again in {duration(pause)}, since {outage}")
                await asyncio.sleep(pause)
        self._saved.keep(trial)
        self._tell(f"[{len(self._saved.trials)}/{self._saved.plan.trials}] {trial_line(trial)}")

    async def _try(self, task: EvalTask, seated: Seated, repeat: int) -> Trial:
        saved, seating = self._saved, self._seating
        box = Box(saved.new_box(task, seated.contestant), task, self._walls)
        with closing(self._ledger.below(saved.plan.share, delegated=False)) as ledger:
            relay = Relay(self._transport, seating.credentials, seating.secrets.mask, ledger)
            return await run_trial(task, seated, repeat, box, relay, ledger)


@asynccontextmanager
async def _opened(request: Request, tell: Tell) -> AsyncIterator[tuple[Seating, Transport]]:
    transport = Transport()
    try:
        seating = Seating(request.options, transport, tell)
        await seating.load()
        yield seating, transport
    finally:
        await transport.close()


async def _prove(tasks: list[EvalTask], request: Request, seating: Seating, tell: Tell) -> None:
    tell(f"Proving the checks of {plural(len(tasks), 'task')}.")
    settings = None if request.options.sandbox is False else seating.settings.sandbox
    walls = Walls.around(request.suite_folders(), settings, seating.secrets)
    Place.EVALS.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="proof-", dir=Place.EVALS.path.resolve()) as scratch:
        await _each(tasks, os.cpu_count() or 1, lambda t: prove(t, Path(scratch, t.name), walls))


async def _each(items: Iterable[T], at_once: int, work: Callable[[T], Awaitable[None]]) -> None:
    """After a failure no more are started, but those under way finish, since they are paid for."""
    waiting, failures = list(items)[::-1], list[DexterError]()

    async def take_turns() -> None:
        while waiting and not failures:
            try:
                await work(waiting.pop())
            except DexterError as error:
                failures.append(error)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(at_once, len(waiting))):
                group.create_task(take_turns())
    except ExceptionGroup as several:
        raise several.exceptions[0] from None
    if failures:
        raise failures[0]


def _require_prices(caps: Limits, share: Limits, seated: list[Seated]) -> None:
    for limits in (caps, share):
        for seat in (seat for one in seated for seat in one.seats):
            Ledger.at(Path(), limits, Path()).check_priced(seat.model)
