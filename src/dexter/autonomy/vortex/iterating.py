"""One iteration: a fresh agent, the eval, and then a commit or a revert."""

import hashlib

from msgspec.structs import replace

from dexter.autonomy.agents import Brief, BudgetItem
from dexter.autonomy.checking_files import is_test
from dexter.autonomy.checkout import SAVED
from dexter.autonomy.failure import Failure
from dexter.autonomy.supervisor import Attempt
from dexter.autonomy.vortex import prompt, scores
from dexter.autonomy.vortex.log import Iteration, Verdict
from dexter.autonomy.vortex.run import Run
from dexter.autonomy.workspace import Work
from dexter.system import trees
from dexter.system.text import listed, one_line, well_formed

_CHANGE_CHARS = 150
_MOST_FILES = 20


async def iterate(run: Run) -> None:
    supervisor, position, most = run.supervisor, run.position, run.found.aim.iterations
    number = len(position.iterations) + 1
    run.tell(f"Iteration {number} of {most} ({supervisor.budget.standing()})")
    item = BudgetItem(f"i{number}", most)
    brief = Brief(prompt.compose(run), item, prompt.SCHEMA, stage="iteration", about=str(number))
    attempt = await supervisor.protected(await supervisor.attempt(brief), run.protects)
    # The eval decides, so what an agent left unfinished is measured too.
    unfinished = attempt.failure
    if attempt.changed:
        attempt = await supervisor.hooked(replace(attempt, failure=None), run.protects)
    line = await _described(run, attempt, number)
    same = next((d for d in position.dead_ends if d.digest == line.digest), None)
    if not attempt.changed:
        idle = "It changed only protected files" if attempt.restored else "It changed nothing"
        line = _refused(run, line, "unchanged", unfinished or Failure(idle))
    elif same:
        line = _refused(run, line, "repeated", Failure(f"It repeats iteration {same.iteration}"))
    elif failure := attempt.failure or await run.checks.set_up(attempt.work):
        line = _refused(run, line, "rejected", failure)
    else:
        line = await _checked(run, await _measured(run, line, attempt.work), attempt.work)
    line = replace(line, flaky=tuple(dict.fromkeys(run.checks.flaky)))
    run.checks.flaky.clear()
    if line.verdict == "kept":
        before = position.said(position.best)
        await run.record(f"vortex(i{number}): {line.change}", line, attempt.work)
        run.tell(f"  Kept ({before} → {position.said(line)}): {line.change}")
        return
    if attempt.changed:
        line = replace(line, saved=await _saved(run, attempt.work, line))
    await run.record(f"dex: vortex i{number} reverted, {line.verdict}", line)
    run.tell(f"  Reverted: {line.change}" if attempt.changed else "  Nothing to measure.")
    run.tell(f"  {line.reason}." + (f" The work is in {line.saved}." if line.saved else ""))


async def _described(run: Run, attempt: Attempt, number: int) -> Iteration:
    git, old, new = run.workspace.git, run.workspace.tree, attempt.work.tree
    before, after = await trees.differences(git, old, new), await trees.differences(git, new, old)
    said = one_line((attempt.result.output or {}).get("change", ""), _CHANGE_CHARS)
    tests = (path for path, entry in before.items() if is_test(path) and not trees.absent(entry))
    return Iteration(
        iteration=number,
        change=said or (f"Change {listed(after, 3)}" if after else "No change"),
        verdict="kept",
        files=tuple(map(well_formed, list(after)[:_MOST_FILES])),
        digest=hashlib.sha256(ascii(sorted(after.items())).encode()).hexdigest()[:12],
        restored=attempt.restored,
        changed_tests=tuple(map(well_formed, tests)),
    )


async def _measured(run: Run, line: Iteration, work: Work) -> Iteration:
    position, baseline, best = run.position, run.position.baseline, run.position.best
    rule, tried, scale, output = baseline.rule, list[float](), best.scale, ""
    while rule.wants_another(best.scores, tried):
        outcome = await run.measure(work)
        output = outcome.output
        if rule.pass_or_fail:
            tried.append(float(scores.passed(outcome)))
            if not tried[-1]:
                failure = outcome.failure("The eval") or Failure("The eval printed NaN", output)
                return _refused(run, replace(line, scores=tuple(tried)), "no gain", failure)
        elif isinstance(score := scores.score_in(outcome, scale, baseline.codes), Failure):
            return _refused(run, line, "no score", score)
        else:
            tried.append(score.value)
            scale = score.scale
    line = replace(line, scores=tuple(tried), scale=scale)
    if rule.keeps(best.scores, tried):
        return replace(line, output=run.keep_output(output))
    gain, margin = rule.gain(best.scores, tried), rule.margin(best.scores, tried)
    verdict: Verdict = "worse" if gain < -margin else "no gain"
    how = "is worse than" if gain < -margin else "is within the noise of" if gain else "equals"
    cause = f"Its score, {position.said(line)}, {how} {position.said(best)}"
    return _refused(run, line, verdict, Failure(cause, output))


async def _checked(run: Run, line: Iteration, work: Work) -> Iteration:
    check = run.checks.terms.check if line.verdict == "kept" else None
    failure = await run.checks.failure_of("The check", check, work) if check else None
    return _refused(run, line, "rejected", failure) if failure else line


def _refused(run: Run, line: Iteration, verdict: Verdict, failure: Failure) -> Iteration:
    output = run.keep_output(failure.detail) if failure.detail.strip() else None
    return replace(line, verdict=verdict, reason=failure.reason, output=output)


async def _saved(run: Run, work: Work, line: Iteration) -> str:
    """Each dead end has a ref of its own, which the log names and a later agent can read."""
    git, message = run.workspace.git, f"Reverted: {line.change}\n".encode()
    commit = await trees.commit(git, work.tree, message, work.parent)
    ref = await run.workspace.checkout.keep(commit, f"{SAVED}vortex-i{line.iteration}-{commit[:7]}")
    await run.workspace.stage(work, experiment=True)  # so that it is not saved a second time
    return ref
