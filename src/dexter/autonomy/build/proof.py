"""The report. Records give position only: what it calls proven has passed on the final tree."""

from msgspec.structs import replace

from dexter.autonomy import trees
from dexter.autonomy.build import controls, events, layout
from dexter.autonomy.build.manifest import Feature
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.report import Report, Verdict
from dexter.autonomy.build.run import Run
from dexter.autonomy.checking_files import is_test
from dexter.autonomy.failure import Failure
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
    report = await as_it_stands(run)

    def final(verdict: Verdict) -> Verdict:
        if verdict.id not in outcomes:
            return verdict
        if failure := outcomes[verdict.id]:
            run.keep_output(failure)
            output = _output(run, failure.signature)
            return replace(verdict, status="broken", reason=failure.reason, output=output)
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
    notes = ["The checks were changed during the run."] * position.terms_amended
    manifest = run.supervisor.folder + layout.MANIFEST
    if run.features and manifest in await trees.differences(git, position.opened, workspace.tree):
        notes.append("The manifest was edited after it was made.")
    return Report(
        run=position.run,
        branch=workspace.branch,
        commit=workspace.tip,
        status="paused",
        next_step=run.next_step,
        features=tuple([await _verdict(run, feature) for feature in run.features]),
        check=terms.check,
        known_failures=tuple(terms.baseline.failing) if terms.baseline else (),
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
    command, work = effort.acceptance.command, run.workspace.unchanged
    latest = next(e for e in reversed(run.position.efforts) if e.step == "built")
    return (
        await run.checks.failure_of("The acceptance command", command, work)
        or await controls.passes_without_code(run, effort)
        or await controls.fails_as_written(run, effort, latest)
    )


async def _verdict(run: Run, feature: Feature) -> Verdict:
    verdict, effort = Verdict(feature.id, feature.title, "pending"), run.position.effort_on(feature)
    if not effort:
        built = {each.feature for each in run.position.built(run.features)}
        if run.next_step or not (missing := [id for id in feature.depends_on if id not in built]):
            return verdict
        return replace(verdict, status="blocked", reason=f"It depends on {listed(missing)}")
    if aside := effort.aside:
        notes = []
        if isinstance(effort.trouble, events.Failed) and effort.trouble.share_spent:
            notes.append("--max-item-cost or --max-item-tokens names a larger share.")
        verdict = replace(verdict, reason=aside.reason, branch=aside.branch, notes=tuple(notes))
        output = _output(run, effort.trouble.signature) if effort.trouble else None
        return replace(verdict, status="set aside", output=output)
    notes = ["A replan replaced its first acceptance tests."] * effort.tests_replaced
    if edited := await controls.edited_tests(run, effort):
        notes.append(f"Its tests were edited outside the build: {listed(edited)}.")
    return replace(
        verdict,
        status="started" if effort.open else "built",
        command=effort.acceptance.command if effort.acceptance else None,
        notes=tuple(notes),
    )


def _output(run: Run, signature: str) -> str | None:
    path = run.supervisor.memo.detail_path(signature)
    return well_formed(str(path)) if path.exists() else None
