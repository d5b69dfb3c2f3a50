"""A throw-away clone in which a merge is made and checked.

It borrows the repository's objects and settings but has refs of its own, so that neither a check
nor a kill can leave anything in the user's.
"""

import asyncio
import glob
import os
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from dexter.autonomy.checkout import Checkout
from dexter.autonomy.repository import Repository
from dexter.swarm.worktrees.copying import copy_files
from dexter.swarm.worktrees.moving import Move
from dexter.swarm.worktrees.saving import submodules
from dexter.swarm.worktrees.variables import redirected, with_own_venv
from dexter.swarm.worktrees.venvs import is_venv
from dexter.system.deleting import delete_folder
from dexter.system.files import replace_file
from dexter.system.git_command import Git
from dexter.system.git_syntax import config_value

BRANCH = "promotion"
_DEPENDENCIES = re.compile(
    r"(^|/)(node_modules|\.?venv|vendor|\.bundle|deps|Pods|\.yarn|\.pnp\.\w+|[^/]*\.egg-info)(/|$)"
)
_CLONE = ("clone", "--quiet", "--shared", "--no-checkout", "--template=")


@asynccontextmanager
async def opened(repository: Repository, commit: str) -> AsyncIterator[Checkout]:
    """At that commit. The caller holds the repository, and what a kill has left is deleted."""
    home = repository.state.resolve() / BRANCH
    top = home / (repository.checkout.name or BRANCH)
    own = Repository(top, top / ".git")

    def delete() -> None:
        delete_folder(home)
        delete_folder(own.state)

    try:
        await asyncio.to_thread(delete)
        home.mkdir(0o700, parents=True)
        await Git(home).run(*_CLONE, "--", str(repository.shared), str(top))
        _borrow_settings(repository.shared, own)
        checkout = Checkout(own, top, lambda line: None)  # nothing that it saves outlasts it
        await checkout.git.run("checkout", "--quiet", "--no-track", "-B", BRANCH, commit)
        yield checkout
    finally:
        delete()


async def furnish(
    trial: Checkout, users: Checkout, named: Iterable[str], environment: Mapping[str, str]
) -> tuple[dict[str, str | None], list[str]]:
    """With the user's dependencies and submodules, and the files that are `named`. Gives the
    changes to the environment by which commands find the trial's code, and what it still lacks."""
    await _fill_submodules(trial.git, users.top)
    move, ignored = Move((users.top,), trial.top), sorted(await users.ignored_now())
    wanted = [e for e in ignored if _DEPENDENCIES.search(e) or is_venv(users.top / e)]
    patterns = [*(glob.escape(entry.rstrip("/")) for entry in wanted), *named]
    copied = await copy_files(patterns, move)
    trial.ignored |= {*copied, *(f"{name}/" for name in copied), *await trial.ignored_now()}
    (own := trial.git_folder / "dexter-environment").mkdir()
    variables = redirected(environment, move, own) | with_own_venv(environment, move)
    return variables, [e for e in ignored if "cache" not in e and not (trial.top / e).exists()]


def _borrow_settings(shared: Path, own: Repository) -> None:
    added = (
        f"[include]\npath = {config_value(shared / 'config')}\n"
        f"[core]\nbare = false\nsparseCheckout = false\nworktree = {config_value(own.checkout)}\n"
    )
    config = own.shared / "config"
    replace_file(config, config.read_bytes() + os.fsencode(added))
    # Git ignores `--shared` for a shallow repository, and copies only what its branches hold.
    replace_file(own.shared / "objects/info/alternates", os.fsencode(shared / "objects") + b"\n")
    for name in ("info/exclude", "info/attributes", "shallow"):
        if (shared / name).is_file():
            replace_file(own.shared / name, (shared / name).read_bytes())


async def _fill_submodules(git: Git, source: Path) -> None:
    """Those whose commits the user's checkout has."""
    for name in await submodules(git):
        commit, place = await git.text("rev-parse", f":0:{name}"), git.cwd / name
        if (source / name / ".git").exists() and await Git(source / name).commit_of(commit):
            await Git(git.cwd).run(*_CLONE, "--", str(source / name), str(place))
            await Git(place).run("checkout", "--quiet", "--detach", commit)
            await _fill_submodules(Git(place), source / name)
