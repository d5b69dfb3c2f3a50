"""The timeline's verbs, in this process, and what they must leave alone."""

import shlex
import subprocess
from pathlib import Path

from dexter.autonomy.repository import Repository
from dexter.autonomy.terms import Terms
from dexter.autonomy.timeline import graph, jumping, promoting
from dexter.runtime.options import Options
from tests.support.repos import commit, git


class Heard(list):
    """A voice that keeps what it is told."""

    tell = list.append

    def doing(self, activity):
        pass


def here():
    return Repository.at(Path.cwd())


async def timeline():
    return await graph.read(here())


async def jump(target, changes=None, heard=None):
    return await jumping.jump(here(), target, changes, (Heard() if heard is None else heard).tell)


async def promote(branch=None, check=None, heard=None, into=None, squash=False, **options):
    request = promoting.Request(
        options=Options(cwd=str(Path.cwd()), **{"sandbox": False} | options),
        branch=branch,
        into=into,
        squash=squash,
        terms=Terms(check=check),
    )
    return await promoting.promote(here(), request, Heard() if heard is None else heard)


def branch():
    return git("branch", "--show-current")


def commit_on(name, files, message="Add files"):
    """And stay there."""
    git("switch", "-q", name)
    return commit(".", files, message)


def everything():
    """Refs, HEAD, the index and every working file."""
    files = (path for path in Path().rglob("*") if path.parts[0] != ".git" and path.is_file())
    listings = (["for-each-ref"], ["status", "-sb"], ["ls-files", "-s"], ["worktree", "list"])
    return [git(*words) for words in listings], {path: path.read_bytes() for path in files}


def type_advice(text, lead):
    """Run the command that follows those words."""
    words = shlex.split(text.partition(lead)[2].partition("\n")[0])
    assert words[0] == "git"
    subprocess.run(words, check=True)
