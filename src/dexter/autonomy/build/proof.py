"""The report. Records give position only: what it calls proven has passed on the final tree."""

from msgspec.structs import replace

from dexter.autonomy import trees
from dexter.autonomy.build.loop import next_step
from dexter.autonomy.build.manifest import Feature
from dexter.autonomy.build.planning import SEEN_RED
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.report import Report, Verdict
from dexter.autonomy.build.run import Run
from dexter.autonomy.checking_files import is_test
from dexter.autonomy.failure import Failure
from dexter.autonomy.workspace import Work
from dexter.system.text import listed, well_formed


async def proven(run: Run) -> Report:
    """Of a build with no step left."""
    checks, work, built = run.checks, run.workspace.unchanged, run.position.built(run.features)
    shared = None
    if built:
        run.supervisor.voice.tell("Running every command on the final tree.")
        shared = await checks.set_up(work)
        if checks.terms.check and not shared:
            shared = await checks.failure_of("The check", checks.terms.check, work)
    outcomes = {effort.feature: shared or await _disproof(run, effort) for effort in built}
    for failure in dict.fromkeys(filter(None, outcomes.values())):
        run.note(failure)
    report = await as_it_stands(run)

    def final(verdict: Verdict) -> Verdict:
        if verdict.id not in outcomes:
            return verdict
        if failure := outcomes[verdict.id]:
            return replace(verdict, status="broken", reason=failure.reason)
        if verdict.command:
            return replace(verdict, status="proven")
        return replace(verdict, status="unproven", reason="It has no acceptance command")

    passed = shared is None if built else None
    features = tuple(map(final, report.features))
    return replace(report, status="finished", features=features, check_passed=passed)


async def as_it_stands(run: Run) -> Report:
    """With nothing run."""
    position, workspace, budget = run.position, run.workspace, run.supervisor.budget
    git, terms = workspace.git, run.checks.terms
    before = await trees.differences(git, position.first, workspace.tree)
    after = await trees.differences(git, workspace.tree, position.first)
    tests = [path for path, entry in before.items() if not trees.absent(entry) and is_test(path)]
    notes = ["You changed the checks during the run."] * position.terms_amended
    if terms.baseline:
        notes.append(
            f"These failed before the build, and may still: {listed(terms.baseline.failing)}."
        )
    return Report(
        run=position.run,
        branch=workspace.branch,
        commit=workspace.tip,
        status="paused",
        next_step=next_step(run),
        features=tuple([await _verdict(run, feature) for feature in run.features]),
        check=terms.check,
        changed_tests=tuple(well_formed(path) for path in tests if not trees.absent(after[path])),
        deleted_tests=tuple(well_formed(path) for path in tests if trees.absent(after[path])),
        flaky=tuple(position.flaky | dict.fromkeys(run.checks.flaky)),
        notes=tuple(notes),
        cost=budget.spend.cost,
        usage=budget.spend,
        cap=budget.describe(),
    )


async def _disproof(run: Run, effort: Effort) -> Failure | None:
    if not effort.acceptance:
        return None
    command, workspace = effort.acceptance.command, run.workspace
    if effort.tests not in run.supervisor.memo.facts.policy.get(SEEN_RED, ()):
        earlier = Work(await trees.tree_of(workspace.git, effort.tests), workspace.tip)
        if (await run.checks.once(command, earlier, experiment=True)).code == 0:
            return Failure(f"`{command}` passes without the feature, so it proves nothing")
    return await run.checks.failure_of("The acceptance command", command, workspace.unchanged)


async def _verdict(run: Run, feature: Feature) -> Verdict:
    verdict, effort = Verdict(feature.id, feature.title, "pending"), run.position.effort_on(feature)
    if not effort:
        built = {each.feature for each in run.position.built(run.features)}
        if next_step(run) or not (missing := [id for id in feature.depends_on if id not in built]):
            return verdict
        return replace(verdict, status="blocked", reason=f"It depends on {listed(missing)}")
    if effort.aside:
        return replace(
            verdict, status="set aside", reason=effort.aside.reason, branch=effort.aside.branch
        )
    notes = ["A replan replaced its first acceptance tests."] * effort.tests_replaced
    if tests := effort.acceptance:
        changed = await trees.differences(run.workspace.git, effort.tests, run.workspace.tree)
        if edited := [name for name in tests.files if name in changed]:
            notes.append(f"Its tests were edited outside the build: {listed(edited)}.")
    status = "started" if effort.open else "built"
    return replace(verdict, status=status, command=tests and tests.command, notes=tuple(notes))
