"""The `verify` stage. Commands can pass a feature; the verifier can only fail it."""

from dexter.autonomy import trees
from dexter.autonomy.build import events, prompts, schemas
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Assignment, Run
from dexter.autonomy.checking_files import steers_tests
from dexter.autonomy.failure import Failure
from dexter.autonomy.workspace import Work
from dexter.system.text import listed


async def verify(run: Run, effort: Effort) -> None:
    if failure := await _first_failure(run, effort):
        await _reject(run, failure)
        return
    await run.workspace.stage(run.workspace.unchanged)
    tests = effort.acceptance
    facts = {
        "Its changes": f"git diff {effort.start[:12]} HEAD",
        "Acceptance": f"`{tests.command}` passes." if tests else "It has no acceptance tests.",
    }
    attempt = await run.attempt(Assignment(stage="verify", schema=schemas.FAILURES, facts=facts))
    if found := [text for text in attempt.result.output["failures"] if text.strip()]:
        more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
        cause = f"The verifier found: {found[0].strip().rstrip('.')}{more}"
        await _reject(run, Failure(cause, prompts.bullets(found)))
    else:
        await run.record(events.Completed(stage="verify"), by=attempt)


async def _reject(run: Run, failure: Failure) -> None:
    run.note(failure)
    await run.record(events.Rejected(reason=failure.reason, signature=failure.signature))


async def _first_failure(run: Run, effort: Effort) -> Failure | None:
    checks, work = run.checks, run.workspace.unchanged
    commands = {}
    for each in (effort, *run.position.built(run.features)):
        if each.acceptance:
            commands[each.acceptance.command] = f"The acceptance command of {each.feature},"
    if checks.terms.check:
        commands.setdefault(checks.terms.check, "The check")
    failure = await checks.set_up(work)
    for command, what in commands.items():
        failure = failure or await checks.failure_of(what, command, work)
    return failure or await _passes_without_its_code(run, effort)


async def _passes_without_its_code(run: Run, effort: Effort) -> Failure | None:
    """Tests can be disarmed from outside, as by a conftest.py. So if such files have changed, the
    tests must still fail with those changes alone."""
    git, workspace = run.workspace.git, run.workspace
    changed = await trees.differences(git, workspace.tree, effort.tests)
    steering = {path: entry for path, entry in changed.items() if steers_tests(path)}
    if not effort.acceptance or not steering:
        return None
    control = Work(await trees.edited(git, effort.tests, steering), workspace.tip)
    if (await run.checks.once(effort.acceptance.command, control, experiment=True)).code != 0:
        return None
    return Failure(
        f"The acceptance tests pass by the changes to {listed(steering)} alone, with none of the "
        "feature's code, so they prove nothing"
    )
