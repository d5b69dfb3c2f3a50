"""Running isolated tasks, and looking at what they leave in git."""

import os

import dexter as sdk
from dexter.system.paths import Place
from tests.support.repos import git
from tests.support.swarms import bash, by_prompt


async def isolated(server, *commands, **fields):
    """Its answer is the output of the last command."""
    server.otherwise = by_prompt(work=[bash(command) for command in commands])
    fields.setdefault("permissions", "unrestricted")
    return await sdk.run(sdk.Task("work", isolation="worktree", **fields))


def branches():
    return git("for-each-ref", "--format=%(refname:short)", "refs/heads/dexter").split()


def changed_on(branch):
    return git("-c", "core.quotePath=false", "diff", "--name-only", "main", branch).splitlines()


def no_worktree_left():
    folder = Place.WORKTREES.path
    return not (folder.exists() and os.listdir(folder)) and "\n" not in git("worktree", "list")
