"""From what a command asks for to a run's plan."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.model import is_loopback
from dexter.autonomy import budget
from dexter.evals.contestants import COMPARISONS, Contestant, parse_contestants
from dexter.evals.saved import Plan
from dexter.evals.seating import Seated
from dexter.evals.suite import BUNDLED, EvalTask, chosen, read_suites
from dexter.guard.limits import Limits
from dexter.runtime.options import Options
from dexter.system.errors import InputError

DEFAULT_CONCURRENCY = 4
"""But one for a model on this machine, where trials would wait for each other and time out."""


class Request(Struct, frozen=True, kw_only=True):
    options: Options
    """The folder, the model, the sandbox and the caps of the whole run."""
    contestants: list[str] = []
    compare: str | None = None
    suites: list[str] = []
    tasks: list[str] = []
    repeats: int | None = None
    concurrency: int | None = None
    share: Limits = Limits()
    resume: str | None = None
    checkout: Path | None = None
    """Where the files lie that contestants name, if not in the folder of the options."""

    @property
    def cwd(self) -> Path:
        return Path(self.options.cwd or ".").resolve()

    def suite_folders(self) -> list[Path]:
        return [(self.cwd / Path(name).expanduser()).resolve() for name in self.suites] or [BUNDLED]

    def chosen_tasks(self) -> list[EvalTask]:
        usual = COMPARISONS[self.compare].tags if self.compare and not self.suites else ()
        return chosen(read_suites(self.suite_folders()), self.tasks or usual)

    def chosen_contestants(self) -> list[Contestant]:
        ready = COMPARISONS[self.compare].contestants if self.compare else ()
        return parse_contestants(
            [*ready, *self.contestants] or ["dexter"], self.checkout or self.cwd
        )


def first_plan(request: Request, tasks: list[EvalTask], seated: list[Seated]) -> Plan:
    """There is always a cap, and a share of it that one trial cannot pass."""
    models = [seat.model for one in seated for seat in one.seats]
    least = budget.LEAST_SHARE_DOLLARS, budget.LEAST_SHARE_TOKENS
    local = any(is_loopback(model.base_url) for model in models)
    return Plan(
        contestants=[one.contestant for one in seated],
        tasks=[task.name for task in tasks],
        suites=list(map(str, request.suite_folders())),
        repeats=request.repeats or 1,
        sandbox=request.options.sandbox is not False,
        caps=budget.with_default_cap(request.options.limits, models),
        share=budget.with_default_cap(request.share, models, *least),
        concurrency=request.concurrency or (1 if local else DEFAULT_CONCURRENCY),
    )


def next_plan(request: Request, plan: Plan) -> Plan:
    """What a resume names replaces what was."""
    if (repeats := request.repeats or plan.repeats) < plan.repeats:
        raise InputError(f"The run has {plan.repeats} repeats already; give that many or more.")
    return replace(
        plan,
        repeats=repeats,
        caps=budget.overridden(plan.caps, request.options.limits),
        share=budget.overridden(plan.share, request.share),
        concurrency=request.concurrency or plan.concurrency,
    )
