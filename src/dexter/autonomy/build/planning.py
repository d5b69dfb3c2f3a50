"""A feature's stages that write its documents: specify, plan, tasks and learnings."""

import os
from typing import Any

from msgspec.structs import replace

from dexter.autonomy.build import acceptance, documents, events, layout, prompts, schemas
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Assignment, Run, Setback
from dexter.autonomy.failure import Failure


async def specify(run: Run, effort: Effort) -> None:
    owes = [f"{effort.folder}/{layout.SPEC}"]
    await _document(run, Assignment(stage="specify", owes=owes, facts=_history(run, effort)))


async def plan(run: Run, effort: Effort) -> None:
    owes = [f"{effort.folder}/{layout.PLAN}"]
    await _document(run, Assignment(stage="plan", owes=owes, facts=_history(run, effort)))


async def tasks(run: Run, effort: Effort) -> None:
    name, workspace = f"{effort.folder}/{layout.TASKS}", run.workspace
    old = set(await workspace.git.names("ls-tree", "-r", "-z", "--name-only", workspace.tree))

    def new_files(output: Any) -> list[str]:
        named = acceptance.named_files(run, output)
        return [path for path in named if path not in old and os.path.isfile(workspace.top / path)]

    job = Assignment(
        stage="tasks",
        owes=[name],
        writes_code=True,
        schema=schemas.ACCEPTANCE,
        facts=_history(run, effort),
        names=new_files,
    )
    attempt, tests = await run.attempt(job), None
    if len(phases := documents.phases(run.text_of(name))) > documents.MAX_PHASES:
        raise Setback(attempt, Failure(f"It has over {documents.MAX_PHASES} phases"))
    if attempt.result.output.get("acceptance"):
        guard = run.guard(job, new_files(attempt.result.output))
        # The new tests fail on purpose, so a hook may format them but not reject them.
        attempt = replace(await run.supervisor.hooked(attempt, guard), failure=None)
        seen = await acceptance.seen_to_fail(run, effort.feature, attempt, old)
        if isinstance(seen, Failure):
            raise Setback(attempt, seen)
        tests = seen
    await run.record(events.Completed(stage="tasks", phases=phases, acceptance=tests), by=attempt)


async def learnings(run: Run, effort: Effort) -> None:
    past = (record.event for record in effort.records)
    reasons = {e.reason: None for e in past if isinstance(e, events.Failed | events.Rejected)}
    facts = {
        "Its changes": prompts.changes_since(effort.start),
        "What went wrong on the way": prompts.bullets(list(reasons)),
    }
    owes = [f"{effort.folder}/{layout.LEARNINGS}"]
    await _document(run, Assignment(stage="learnings", owes=owes, facts=facts))


async def _document(run: Run, job: Assignment) -> None:
    await run.record(events.Completed(stage=job.stage), by=await run.attempt(job))


def _history(run: Run, effort: Effort) -> dict[str, str]:
    """What went before, if this is not the first go at the feature."""
    facts = {}
    for other in run.position.efforts:
        if other.feature == effort.feature and other.step == "built":
            facts["An earlier version is built"] = (
                f"It is described in {other.folder}. The user has since changed the feature, so "
                "its code and tests are to be brought up to date."
            )
    for record in effort.records:
        if isinstance(event := record.event, events.Decided) and event.decision == "REPLAN_FEATURE":
            facts["An earlier plan failed"] = (
                f"{event.reason}\nIts plan, tests and code were taken out; see them in commit "
                f"{record.commit[:12]}~1.\n{run.explained(effort.trouble)}"
            )
    return facts
