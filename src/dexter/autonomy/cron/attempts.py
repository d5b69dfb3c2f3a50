"""The attempts of one run. Each is a fresh agent and then the check, and becomes a record."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import records
from dexter.autonomy.agents import Brief, BudgetItem
from dexter.autonomy.checking_files import touched_tests
from dexter.autonomy.cron.jobs import Job, Run
from dexter.autonomy.failure import Signature
from dexter.autonomy.records import Record
from dexter.autonomy.supervisor import Supervisor
from dexter.autonomy.terms import Terms
from dexter.system import trees
from dexter.system.errors import DexterError
from dexter.system.text import listed, one_line, well_formed

LOOP = "cron"
_ANSWER_CHARS = 300


class Tried(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`timeline promote` reads `terms`, `main` and `folder`."""

    terms: Terms
    main: str | None = None
    folder: str = ""
    reason: str | None = None
    """Why it failed, if it did."""
    signature: Signature | None = None
    stuck: bool = False
    """It changed nothing, and failed as the one before."""
    restored: tuple[str, ...] = ()


class Outcome(Struct, frozen=True, kw_only=True):
    attempts: int
    last: Tried
    answer: str
    """The last agent's, unless the run was cut short just after it."""
    output: str
    """The end of the last check's, if it failed."""
    changed: bool
    tests: tuple[str, ...]
    """The existing ones that were changed or deleted."""


class CapReached(DexterError):
    """The job's own."""


async def work_through(
    supervisor: Supervisor, id: str, job: Job, run: Run, on_attempt: Callable[[int], None]
) -> Outcome:
    """From the first attempt that the branch does not record."""
    workspace, answer = supervisor.workspace, ""
    span = f"{run.base}..{workspace.tip}"
    found: list[Record[Tried]] = await records.read(workspace.git, LOOP, Tried, span)
    tried = [record.event for record in found if record.run == run.id]
    supervisor.checks.terms = tried[0].terms if tried else await _settled(supervisor, job)
    while not tried or (tried[-1].reason and not tried[-1].stuck and len(tried) < job.attempts):
        on_attempt(len(tried) + 1)
        answer = await _attempt(supervisor, id, job, run, tried)
    before = await trees.differences(workspace.git, run.base, workspace.tree)
    changed_tests, deleted_tests = await touched_tests(workspace.git, run.base, workspace.tree)
    return Outcome(
        attempts=len(tried),
        last=tried[-1],
        answer=one_line(answer, _ANSWER_CHARS),
        output=_last_output(supervisor, tried) if tried[-1].reason else "",
        changed=bool(before),
        tests=tuple(sorted(changed_tests + deleted_tests)),
    )


async def _settled(supervisor: Supervisor, job: Job) -> Terms:
    """A job is often there to mend what fails, so no failure is excused for being old."""
    wanted = Terms(check=job.check, protect=job.protect).anchored(job.folder)
    terms = await supervisor.checks.settle(
        wanted, supervisor.workspace.unchanged, new_project=False
    )
    return replace(terms, red=False, baseline=None)


async def _attempt(supervisor: Supervisor, id: str, job: Job, run: Run, tried: list[Tried]) -> str:
    """Adds itself to `tried`, and gives the agent's answer."""
    checks = supervisor.checks
    attempt = await supervisor.attempt(Brief(_prompt(supervisor, job, tried), BudgetItem(LOOP)))
    if attempt.share_spent:
        raise CapReached
    attempt = await supervisor.protected(attempt, supervisor.protects)
    if attempt.changed and not attempt.failure:
        attempt = await supervisor.hooked(attempt, supervisor.protects)
    failure = attempt.failure or await checks.failure_of("The check", job.check, attempt.work)
    event = Tried(terms=checks.terms, main=run.main, folder=job.folder, restored=attempt.restored)
    if failure:
        supervisor.run_state.keep_detail(failure.signature, failure.detail)
        stuck = not attempt.changed and bool(tried) and tried[-1].signature == failure.signature
        event = replace(event, reason=failure.reason, signature=failure.signature, stuck=stuck)
    tried.append(event)
    if failure or attempt.changed or len(tried) > 1:
        how = "failed" if failure else "passed"
        subject = f"dex: cron job {id}, attempt {len(tried)} {how}"
        await supervisor.record(subject, event, attempt.work)
    return attempt.result.answer


def _prompt(supervisor: Supervisor, job: Job, tried: list[Tried]) -> str:
    rules = Path(__file__).with_name("attempt.md").read_text("utf-8").strip()
    parts = [rules, f"# The job\n{job.prompt}", f"# The check\n{job.check}"]
    if job.folder:
        parts.append("Changes outside the folder that you are in are undone.")
    if tried:
        parts.append(
            f"# Attempt {len(tried) + 1} of {job.attempts}\nThe files are as the last attempt left "
            f"them. {tried[-1].reason}."
        )
        if restored := tried[-1].restored:
            parts.append(f"It changed {listed(restored)}, which it may not, so that was put back.")
        if output := _last_output(supervisor, tried):
            parts.append(f"The end of the last check's output:\n<output>\n{output}\n</output>")
    return well_formed("\n\n".join(parts))


def _last_output(supervisor: Supervisor, tried: list[Tried]) -> str:
    """An attempt can fail before it comes to the check."""
    details = (
        supervisor.run_state.detail(t.signature).strip() for t in reversed(tried) if t.signature
    )
    return next(filter(None, details), "")
