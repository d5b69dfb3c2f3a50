"""The stages that write a feature's code: each phase of `implement`, and fixes."""

from msgspec.structs import replace

from dexter.autonomy.build import events, layout
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Assignment, Run, Setback
from dexter.autonomy.failure import Failure
from dexter.autonomy.supervisor import Attempt


async def implement(run: Run, effort: Effort) -> None:
    number, count = effort.phases_done + 1, len(effort.phases)
    title = effort.phases[min(number, count) - 1] if count else "All tasks"
    last = number >= count
    rest = "It is the last, so the acceptance tests and the check must then pass."
    facts = {"Your phase": f"{title} ({number} of {count}). {rest if last else ''}"}
    attempt = await _code(run, effort, "implement", facts, must_commit=last)
    quick, failure = run.checks.terms.quick_check, attempt.failure
    if quick and not last and not failure:
        failure = await run.checks.set_up(attempt.work)
        failure = failure or await run.checks.failure_of("The quick check", quick, attempt.work)
    if failure:
        raise Setback(attempt, failure)
    done = events.Completed(stage="implement") if last else events.PhaseDone(number=number)
    await run.record(done, by=attempt)


async def fix(run: Run, effort: Effort) -> None:
    facts = {"What fails": run.explained(effort.trouble)}
    attempt = await _code(run, effort, "fix", facts, must_commit=True)
    if attempt.failure:
        raise Setback(attempt, attempt.failure)
    if not run.position.failures and not set(attempt.changed) - {_tasks(run, effort)}:
        raise Setback(attempt, Failure("The fix changed nothing"), final=True)
    await run.record(events.Fixed(), by=attempt)


async def _code(
    run: Run, effort: Effort, prompt: str, facts: dict[str, str], *, must_commit: bool
) -> Attempt:
    """Unless it `must_commit`, tests are still red, and a hook's rejection is to be expected."""
    tests = effort.acceptance
    decisions = (r.event for r in reversed(effort.records) if isinstance(r.event, events.Decided))
    advice = next((d.reason for d in decisions if d.decision == "RESUME_FEATURE"), "")
    known = {
        "Acceptance": (tests and f"Command: {tests.command}\nFiles: {', '.join(tests.files)}")
        or "",
        "A reviewer's view of the trouble": "" if effort.replans else advice,
    }
    job = Assignment(
        stage="implement",
        prompts=[prompt],
        may_edit=[f"{effort.folder}/{layout.TASKS}"],
        writes_code=True,
        facts=known | facts,
    )
    attempt = await run.attempt(job)
    hooked = await run.supervisor.hooked(attempt, run.guard(job), since=effort.tests)
    return hooked if must_commit else replace(hooked, failure=None)


def _tasks(run: Run, effort: Effort) -> str:
    return f"{run.supervisor.folder}{effort.folder}/{layout.TASKS}"
