"""Gap analysis: what the next cycle is for. A model is asked only whether a plan can be saved."""

from dexter.autonomy.build import events, layout, schemas
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Assignment, Run
from dexter.system.text import one_line

_REASON_CHARS = 1000


async def next_feature(run: Run) -> None:
    feature = run.position.next_feature(run.features)
    assert feature
    folder = layout.new_feature_folder(run.supervisor.cwd, feature.id, run.position.folders)
    await run.record(
        events.Decided(
            decision="NEXT_FEATURE", feature=feature.id, digest=feature.digest, folder=folder
        )
    )


async def judge_plan(run: Run, effort: Effort) -> None:
    reason = ""
    if not effort.rescued:
        tests = effort.acceptance
        facts = {
            "What fails": run.explained(effort.trouble),
            "Acceptance": tests.command if tests else "",
        }
        attempt = await run.attempt(
            Assignment(stage="gap_analysis", schema=schemas.DECISION, facts=facts)
        )
        reason = one_line(attempt.result.output.get("reason", ""), _REASON_CHARS)
        if attempt.result.output["decision"] == "RESUME_FEATURE":
            await run.record(events.Decided(decision="RESUME_FEATURE", reason=reason))
            run.supervisor.voice.tell(f"  The plan is kept (RESUME_FEATURE). {reason}")
            return
    # New tests must be seen to fail, which they could not beside the old code.
    spec = f"{run.supervisor.folder}{effort.folder}/{layout.SPEC}"
    work = await run.without([effort], but=spec)
    await run.record(events.Decided(decision="REPLAN_FEATURE", reason=reason), work)
    run.supervisor.voice.tell(f"  The plan is given up (REPLAN_FEATURE). {reason}")


async def set_aside(run: Run, effort: Effort) -> None:
    workspace = run.workspace
    trouble = effort.trouble.reason if effort.trouble else "It failed"
    reason = trouble if run.feature else "It was changed or removed in the manifest"
    branch = f"{workspace.branch}-aside-{effort.folder.rpartition('/')[2]}"
    await workspace.checkout.unlock(branch)
    await workspace.git.run("update-ref", f"refs/heads/{branch}", workspace.tip)
    work = await run.without([effort])
    await run.record(events.SetAside(reason=reason, branch=branch), work)
    run.supervisor.voice.tell(f"  Set aside on {branch}.")
