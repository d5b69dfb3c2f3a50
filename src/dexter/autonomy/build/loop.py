"""A build's loop: take the next step until none is left, or something pauses it."""

from msgspec import Struct

from dexter.autonomy.build import coding, events, gaps, layout, opening, planning, verifying
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Assignment, Run, Setback
from dexter.autonomy.pause import Paused, check_not_paused
from dexter.system.errors import DexterError


class Pace(Struct, frozen=True):
    auto: bool
    step: bool
    max_cycles: int | None


async def work_through(run: Run, pace: Pace) -> None:
    """Raises `Paused`, or `DexterError` if an opening stage cannot be done."""
    stages = run.position.stages_done
    while upcoming := next_step(run):
        if pace.step and run.position.stages_done > stages:
            raise Paused("--step pauses after each stage")
        check_not_paused(run.workspace.checkout.repository)
        most = pace.max_cycles
        if upcoming == "gap_analysis" and most is not None and run.position.cycle >= most:
            raise Paused(f"The run reached --max-cycles {most}")
        run.supervisor.voice.tell(_progress(run, upcoming))
        try:
            await _take_step(run, upcoming, pace)
        except Setback as setback:
            await _after(setback, run, upcoming)


def next_step(run: Run) -> str | None:
    """None is gap analysis's GAPS_COMPLETE."""
    position = run.position
    if position.once:
        return position.once[0]
    if effort := position.current:
        return effort.step if run.feature else "set aside"
    return "gap_analysis" if position.next_feature(run.features) else None


async def _take_step(run: Run, step: str, pace: Pace) -> None:
    position = run.position
    if effort := position.current:
        await _FOR_A_FEATURE[step](run, effort)
    elif step == "gap_analysis":
        feature = position.next_feature(run.features)
        assert feature
        await gaps.next_feature(run, feature)
    else:
        await (opening.clarify(run, pace.auto) if step == "clarify" else _ONCE[step](run))


async def _after(setback: Setback, run: Run, step: str) -> None:
    await run.fail(next((stage for stage in events.STAGES if stage == step), "implement"), setback)
    if run.position.once and not run.position.failures:
        raise DexterError(f"The stage {step} failed ({setback.failure.reason}); try another model")


async def _learnings(run: Run, effort: Effort) -> None:
    failures = (
        r.event for r in effort.records if isinstance(r.event, events.Failed | events.Rejected)
    )
    facts = {
        "Its changes": f"git diff {effort.start[:12]} HEAD",
        "What went wrong on the way": "\n".join(dict.fromkeys(f"- {e.reason}" for e in failures)),
    }
    owes = [f"{effort.folder}/{layout.LEARNINGS}"]
    await planning.document(run, Assignment(stage="learnings", owes=owes, facts=facts))


def _progress(run: Run, step: str) -> str:
    effort, budget = run.position.current, run.supervisor.budget
    feature = run.feature if effort else run.position.next_feature(run.features)
    where = (
        f"[{run.features.index(feature) + 1}/{len(run.features)} {feature.id}] " if feature else ""
    )
    if effort and step == "implement" and len(effort.phases) > 1:
        step += f", phase {effort.phases_done + 1} of {len(effort.phases)}"
    return f"{where}{step} ({budget.standing()})"


_ONCE = {"constitution": opening.constitution, "manifest_extraction": opening.manifest_extraction}
_FOR_A_FEATURE = {
    "gap_analysis": gaps.judge_plan,
    "specify": planning.specify,
    "plan": planning.plan,
    "tasks": planning.tasks,
    "implement": coding.implement,
    "fix": coding.fix,
    "verify": verifying.verify,
    "learnings": _learnings,
    "set aside": gaps.set_aside,
}
