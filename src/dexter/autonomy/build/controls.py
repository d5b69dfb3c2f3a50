"""Experiments that tell whether acceptance tests pass because of a feature's code."""

from collections.abc import Iterable

from dexter.autonomy import checking_files
from dexter.autonomy.build.position import Effort
from dexter.autonomy.build.run import Run
from dexter.autonomy.failure import Failure
from dexter.autonomy.trail.activity import should_fail_for
from dexter.autonomy.workspace import Work
from dexter.system import trees
from dexter.system.git_command import Git
from dexter.system.text import listed


async def passes_without_code(run: Run, effort: Effort) -> Failure | None:
    """At their own commit they must fail, even with all that has since been done to steer them."""
    if not effort.acceptance:
        return None
    git, command = run.workspace.git, effort.acceptance.command
    changed = await trees.differences(git, run.workspace.tree, effort.tests)
    steering = {p: entry for p, entry in changed.items() if checking_files.steers_tests(p)}
    tree = await trees.edited(git, await trees.tree_of(git, effort.tests), steering)
    with should_fail_for(effort.feature):
        outcome = await run.checks.once(command, Work(tree, run.workspace.tip), experiment=True)
    if outcome.code != 0:
        return None
    given = f", given the changes to {listed(steering)}" if steering else ""
    return Failure(f"`{command}` passes without the feature's code{given}, so it proves nothing")


async def fails_as_written(run: Run, effort: Effort, latest: Effort) -> Failure | None:
    """They must also pass with their own files as they were written, and with what supports
    them as the `latest` stage of `tasks` left it."""
    if not effort.acceptance:
        return None
    workspace, command = run.workspace, effort.acceptance.command
    back = await _support_before(workspace.git, latest.tests, workspace.tree)
    back |= await edited_tests(workspace.git, effort, workspace.tree)
    if not back:
        return None
    work = Work(await trees.edited(workspace.git, workspace.tree, back), workspace.tip)
    for _ in range(2):  # as any failure is rerun
        if (outcome := await run.checks.once(command, work, experiment=True)).code == 0:
            return None
    return Failure(
        f"`{command}` passes only with the changes to {listed(back)}, and tests must pass as they "
        "were written and set up",
        outcome.output,
    )


async def edited_tests(git: Git, effort: Effort, tree: str) -> dict[str, str]:
    """Its acceptance files that have changed since their commit, as they were then."""
    if not effort.acceptance:
        return {}
    before = await trees.differences(git, effort.tests, tree)
    return {name: before[name] for name in effort.acceptance.files if name in before}


async def _support_before(git: Git, commit: str, tree: str) -> dict[str, str]:
    before = await trees.differences(git, commit, tree)
    support = {p: entry for p, entry in before.items() if checking_files.supports_tests(p)}
    if doubtful := list(filter(checking_files.depends_on_content, support)):
        after = await trees.differences(git, tree, commit)
        for path in doubtful:
            if await _same_settings(git, path, (before[path], after[path])):
                del support[path]
    return support


async def _same_settings(git: Git, path: str, entries: Iterable[str]) -> bool:
    old, new = [
        checking_files.runner_settings(
            path, await git.text("cat-file", "blob", entry[7:]) if entry.startswith("100") else ""
        )
        for entry in entries
    ]
    return old == new
