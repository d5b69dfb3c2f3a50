"""A feature's stages before any of its code: specify, plan and tasks."""

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dexter.autonomy import trees
from dexter.autonomy.build import documents, events, layout, schemas
from dexter.autonomy.build.events import Acceptance
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Assignment, Run, Setback
from dexter.autonomy.checking_files import is_test
from dexter.autonomy.failure import Failure
from dexter.autonomy.supervisor import Attempt
from dexter.system.text import listed, well_formed

MAX_TEST_FILES = 200
SEEN_RED = "seenRed"
"""In the memo: the commits at which this machine saw acceptance tests fail."""


async def specify(run: Run, effort: Effort) -> None:
    await document(run, Assignment(stage="specify", owes=[f"{effort.folder}/{layout.SPEC}"]))


async def plan(run: Run, effort: Effort) -> None:
    owes = [f"{effort.folder}/{layout.PLAN}"]
    await document(run, Assignment(stage="plan", owes=owes, facts=_earlier_try(run, effort)))


async def document(run: Run, job: Assignment) -> None:
    """A stage that owes documents and nothing else."""
    attempt = await run.attempt(job)
    await run.record(events.Completed(stage=job.stage), by=attempt)


async def tasks(run: Run, effort: Effort) -> None:
    name, cwd = f"{effort.folder}/{layout.TASKS}", run.supervisor.cwd

    def new_files(output: Any) -> list[str]:
        return [file for file in _files(run, output) if (cwd / file).is_file() and file not in old]

    folder = run.supervisor.folder
    listing = await run.workspace.git.names(
        "ls-tree", "-r", "-z", "--name-only", run.workspace.tree
    )
    old = {path.removeprefix(folder) for path in listing if path.startswith(folder)}
    job = Assignment(
        stage="tasks",
        owes=[name],
        writes_code=True,
        schema=schemas.ACCEPTANCE,
        facts=_earlier_try(run, effort),
        names=new_files,
    )
    attempt = await run.attempt(job)
    if len(phases := documents.phases(run.text_of(name))) > documents.MAX_PHASES:
        raise Setback(attempt, Failure(f"It has over {documents.MAX_PHASES} phases"))
    acceptance = None
    if attempt.result.output.get("acceptance"):
        own = [folder + file for file in new_files(attempt.result.output)]
        # The new tests fail on purpose, so a hook may format them but not reject them.
        attempt = replace(await run.supervisor.hooked(attempt, run.guard(job, own)), failure=None)
        if isinstance(seen := await _seen_to_fail(run, attempt), Failure):
            raise Setback(attempt, seen)
        acceptance = seen
    await run.record(
        events.Completed(stage="tasks", phases=phases, acceptance=acceptance), by=attempt
    )
    run.supervisor.memo.facts.policy.setdefault(SEEN_RED, []).append(effort.tests)


async def _seen_to_fail(run: Run, attempt: Attempt) -> Acceptance | Failure:
    checks, work, folder = run.checks, attempt.work, run.supervisor.folder
    command = well_formed(attempt.result.output["acceptance"]["command"]).strip()
    files = [folder + name for name in _files(run, attempt.result.output)]
    if not command or "\0" in command or not 0 < len(files) <= MAX_TEST_FILES:
        return Failure(
            f"Its acceptance needs a command, and 1 to {MAX_TEST_FILES} of the project's files"
        )
    held = await trees.differences(
        run.workspace.git, work.tree, await trees.empty(run.workspace.git)
    )
    if missing := [name for name in files if not held.get(name, "").startswith("100")]:
        return Failure(
            f"Its acceptance names {listed(missing)}, which is not a file that it may write"
        )
    if (failure := await checks.set_up(work)) and not run.position.started.new_project:
        return failure
    outcome = await checks.once(command, work)
    if outcome.code == 0:
        return Failure(f"Its acceptance command `{command}` passes before the feature is built")
    if why := outcome.obstacle:
        return Failure(
            f"Its acceptance command `{command}` cannot run, since {why}", outcome.output
        )
    runners = [s for s in checks.scripts(command) if s in attempt.changed or is_test(s)]
    return Acceptance(tuple(dict.fromkeys([*files, *runners])), command)


def _files(run: Run, output: Any) -> list[str]:
    """From the build's folder. A folder stands for its files, and what lies outside is left out."""
    cwd, found = run.supervisor.cwd, list[Path]()
    for given in (output.get("acceptance") or {}).get("files", ()):
        path = cwd / os.path.normpath(cwd / well_formed(given).replace("\0", ""))
        if path.is_relative_to(cwd) and not {".git", ".dexter"} & set(path.relative_to(cwd).parts):
            inside = (
                p for p in sorted(path.rglob("*")) if p.is_file() and "__pycache__" not in p.parts
            )
            found += inside if path.is_dir() and path != cwd else [path]
    return [str(path.relative_to(cwd)) for path in found]


def _earlier_try(run: Run, effort: Effort) -> dict[str, str]:
    replans = (r for r in effort.records if isinstance(r.event, events.Decided))
    if not effort.replans or not (last := list(replans)[-1]):
        return {}
    assert isinstance(last.event, events.Decided)
    where = f"Its plan, tests and code were taken out; see them in commit {last.commit[:12]}~1."
    return {
        "An earlier plan failed": f"{last.event.reason}\n{where}\n{run.explained(effort.trouble)}"
    }
