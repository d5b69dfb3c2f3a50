"""A build's loop: take the next step until none is left, or something pauses it."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from dexter.autonomy.build import coding, gaps, opening, planning, verifying
from dexter.autonomy.build.position import Effort, Step
from dexter.autonomy.build.run import Run, Setback
from dexter.autonomy.pause import Capped, Paused, check_not_paused
from dexter.system.errors import DexterError

_FOR_A_FEATURE: dict[Step, Callable[[Run, Effort], Awaitable[None]]] = {
    "gap_analysis": gaps.judge_plan,
    "specify": planning.specify,
    "plan": planning.plan,
    "tasks": planning.tasks,
    "implement": coding.implement,
    "fix": coding.fix,
    "verify": verifying.verify,
    "learnings": planning.learnings,
    "set aside": gaps.set_aside,
}


class Pace(Struct, frozen=True):
    auto: bool
    step: bool
    max_cycles: int | None


async def work_through(run: Run, pace: Pace) -> None:
    """Raises `Paused`, or `DexterError` if an opening stage cannot be done."""
    stages = run.position.stages_done
    while step := run.next_step:
        if pace.step and run.position.stages_done > stages:
            raise Paused("--step pauses after each stage")
        check_not_paused(run.workspace.checkout.repository)
        most = pace.max_cycles
        if step == "gap_analysis" and most is not None and run.position.cycle >= most:
            raise Capped(f"The run reached --max-cycles {most}")
        if not pace.auto and opening.has_open_questions(run):
            await opening.ask_the_rest(run)
            continue
        run.supervisor.voice.tell(_progress(run, step))
        try:
            await _take(run, step, pace)
        except Setback as setback:
            await _after(setback, run, step)


async def _take(run: Run, step: Step, pace: Pace) -> None:
    if effort := run.position.current:
        await _FOR_A_FEATURE[step](run, effort)
    elif step == "clarify":
        await opening.clarify(run, pace.auto)
    elif step == "constitution":
        await opening.constitution(run)
    elif step == "manifest_extraction":
        await opening.manifest_extraction(run)
    else:
        await gaps.next_feature(run)


async def _after(setback: Setback, run: Run, step: Step) -> None:
    assert step != "set aside"  # no agent takes part in that
    if run.position.once and setback.attempt.share_spent:
        reached = (setback.attempt.result.error or "").rstrip(".").replace("--max-", "--max-item-")
        raise Paused(f"The opening stages count as one item. {reached}")
    await run.fail("implement" if step == "fix" else step, setback)
    if run.position.once and not run.position.failures:
        raise DexterError(f"The stage {step} failed ({setback.failure.reason}); try another model")


def _progress(run: Run, step: Step) -> str:
    effort, features = run.position.current, run.features
    feature = run.feature if effort else run.position.next_feature(features)
    where = f"[{features.index(feature) + 1}/{len(features)} {feature.id}] " if feature else ""
    if effort and not feature:
        where = f"[{effort.feature}, changed or removed in the manifest] "
    phase = ""
    if effort and step == "implement" and len(effort.phases) > 1:
        phase = f", phase {effort.phases_done + 1} of {len(effort.phases)}"
    return f"{where}{step}{phase} ({run.supervisor.budget.standing()})"
