"""The report. Records give position only: what it calls proven has passed on the final tree."""

from msgspec.structs import replace

from dexter.autonomy.build import controls
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.report import Report, Verdict
from dexter.autonomy.build.run import Run
from dexter.autonomy.build.standing import Recorded, output_of
from dexter.autonomy.failure import Failure


async def proven(run: Run) -> Report:
    """Of a build with no step left."""
    built, shared = run.position.built(run.features), None
    if built:
        run.supervisor.voice.tell("Running every command on the final tree.")
        shared = await run.checks.first_failure({}, run.workspace.unchanged)
    outcomes = {effort.feature: shared or await _disproof(run, effort) for effort in built}
    report = await as_it_stands(run)

    def final(verdict: Verdict) -> Verdict:
        if verdict.id not in outcomes:
            return verdict
        if failure := outcomes[verdict.id]:
            run.keep_output(failure)
            output = output_of(run.supervisor.run_state, failure.signature)
            return replace(verdict, status="broken", reason=failure.reason, output=output)
        if verdict.command:
            return replace(verdict, status="proven")
        return replace(verdict, status="unproven", reason="It has no acceptance command")

    passed = shared is None if built else None
    features = tuple(map(final, report.features))
    return replace(report, status="finished", features=features, check_passed=passed)


async def as_it_stands(run: Run) -> Report:
    """With nothing run."""
    workspace, run_state, budget = run.workspace, run.supervisor.run_state, run.supervisor.budget
    recorded = Recorded(workspace.git, run.position, run.features, workspace.tree, run_state)
    return replace(
        await recorded.report(workspace.branch, workspace.tip, run.checks.terms),
        flaky=tuple(run.position.flaky | dict.fromkeys(run.checks.flaky)),
        cost=budget.spend.cost,
        usage=budget.spend,
        cap=budget.describe(),
    )


async def _disproof(run: Run, effort: Effort) -> Failure | None:
    if not effort.acceptance:
        return None
    command, work = effort.acceptance.command, run.workspace.unchanged
    latest = next(e for e in reversed(run.position.efforts) if e.step == "built")
    return (
        await run.checks.failure_of("The acceptance command", command, work)
        or await controls.passes_without_code(run, effort)
        or await controls.fails_as_written(run, effort, latest)
    )
