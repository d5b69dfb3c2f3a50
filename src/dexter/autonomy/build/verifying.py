"""The `verify` stage. Commands can pass a feature; the verifier can only fail it."""

from dexter.autonomy.build import controls, events, prompts, schemas
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Assignment, Run
from dexter.autonomy.failure import Failure


async def verify(run: Run, effort: Effort) -> None:
    if failure := await _first_failure(run, effort):
        await _reject(run, failure)
        return
    await run.workspace.stage(run.workspace.unchanged)
    tests = effort.acceptance
    facts = {
        "Its changes": prompts.changes_since(effort.start),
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
    earlier = run.position.built(run.features)
    commands = {
        each.acceptance.command: f"For {each.feature}, the acceptance command"
        for each in (effort, *earlier)
        if each.acceptance
    }
    failure = await run.checks.first_failure(commands, run.workspace.unchanged)
    failure = failure or await controls.passes_without_code(run, effort)
    for each in (effort, *earlier):
        failure = failure or await controls.fails_as_written(run, each, effort)
    return failure
