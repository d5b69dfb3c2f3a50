"""Measuring the code as it stands, before any money is spent."""

from msgspec.structs import replace

from dexter.autonomy.commands import Outcome
from dexter.autonomy.terms import Terms
from dexter.autonomy.vortex import finding, log, scores
from dexter.autonomy.vortex.log import Baseline, Ended
from dexter.autonomy.vortex.position import Position
from dexter.autonomy.vortex.run import Run
from dexter.system.errors import InputError
from dexter.system.text import listed, one_line
from dexter.system.units import plural


async def establish(run: Run) -> None:
    """Measure it, unless the log's scores still hold. Raises `InputError`."""
    if not run.position.lines:
        await _measure(run)
    elif why := await _outdated(run):
        run.tell(f"The baseline is measured again, since {why}.")
        await _measure(run)
    else:
        run.checks.terms = run.position.baseline.terms


async def _outdated(run: Run) -> str | None:
    position, found, workspace = run.position, run.found, run.workspace
    baseline, output = position.baseline, position.best.output
    if (found.aim, found.terms) != (baseline.aim, finding.bare(baseline.terms)):
        return "the goal or a flag has changed"
    if not await finding.undisturbed(workspace.git, workspace.tip, found.run):
        return "the branch has new commits"
    over = isinstance(position.lines[-1], Ended) and position.ending
    if not over and not (output and run.supervisor.run_state.detail_path(output).exists()):
        return "it was measured in another place"
    return None


async def _measure(run: Run) -> None:
    found, work = run.found, run.workspace.unchanged
    aim, terms = found.aim, await _settled(run)
    run.tell(f"Measuring the baseline: {plural(aim.runs, 'run')} of `{one_line(aim.eval)}`.")
    outcomes = []
    for _ in range(aim.runs):
        outcomes.append(outcome := await run.measure(work))
        if why := run.checks.obstacle(outcome):
            remedy = "raise --check-timeout" if outcome.code is None else "correct it"
            raise InputError(f"The eval `{one_line(aim.eval)}` cannot run, since {why}; {remedy}.")
    empty = Baseline(
        run=found.run, aim=aim, terms=terms, folder=found.location.folder, main=found.main
    )
    line = _read(empty, outcomes)
    worst = max(outcomes, key=lambda outcome: outcome.code != 0)
    line = replace(line, output=run.keep_output(worst.output))
    alone = Position([line])
    run.tell(f"Baseline: {alone.said(line)}. {alone.goal_in_words}.")
    if not line.scores:
        run.tell("The eval fails with no score on its last line; a change counts once it has one.")
    if not run.position.lines and line.rule.met(line.scores):
        run.position.lines.append(line)  # nothing is to be done, so nothing is committed
        return
    _announce(run, terms)
    run.supervisor.run_state.passing = False
    run.supervisor.run_state.save()
    subject = f"dex: vortex baseline, {alone.said(line)}"
    await run.record(subject, line, files={log.GOAL: found.goal})


async def _settled(run: Run) -> Terms:
    terms = await run.checks.settle(run.found.terms, run.workspace.unchanged, new_project=False)
    if terms.red and not terms.baseline:
        raise InputError(
            f"The check `{one_line(terms.check or '')}` fails already, so it cannot stay green; "
            "repair it, or name its report with --junit so that only new failures count."
        )
    scripts = dict.fromkeys([*terms.scripts, *run.checks.scripts(run.found.aim.eval)])
    run.checks.terms = replace(terms, scripts=tuple(scripts))
    return run.checks.terms


def _read(empty: Baseline, outcomes: list[Outcome]) -> Baseline:
    """What these runs print decides whether the eval gives a score or only an exit code."""
    printed = [scores.printed(outcome) for outcome in outcomes]
    wants_score = empty.aim.target is not None or empty.aim.minimize
    if not any(printed) and not wants_score:
        passes = tuple(float(scores.passed(outcome)) for outcome in outcomes)
        return replace(empty, pass_or_fail=True, scores=passes)
    codes = tuple(sorted({outcome.code for outcome in outcomes if outcome.code}))
    if not any(printed) and all(outcome.code for outcome in outcomes):
        return replace(empty, codes=codes)  # the code is too broken to have a score
    values, scale = [], next((score.scale for score in printed if score), None)
    for outcome, score in zip(outcomes, printed, strict=True):
        if not (score and score.finite and score.scale == scale):
            line = one_line(scores.last_line(outcome.stdout), 80)
            what = f"`{line}` as its last line" if line else "nothing on stdout"
            raise InputError(
                f"A run of the eval exited with {outcome.code} and {what}, which gives no score; "
                "make every run end its stdout with a line such as "
                f"`{str(scale or 'score: N')[:60]}`, where N is a finite number."
            )
        values.append(score.value)
    return replace(empty, scale=scale, codes=codes, scores=tuple(values))


def _announce(run: Run, terms: Terms) -> None:
    own = filter(terms.protects, run.checks.scripts(run.found.aim.eval))
    if names := [*own, *terms.protect]:
        run.tell(f"No agent may change {listed(names)}.")
    else:
        run.tell("No file of the eval is protected from the agents; --protect names some.")
    if terms.baseline:
        run.tell(f"The check is red ({len(terms.baseline.failing)} failing); only new ones count.")
