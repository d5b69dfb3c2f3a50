"""SIGKILL during builds. DEXTER_BUILD_KILLS sets how many land at seeded instants."""

import itertools
import os
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.builds import CHECK, Builder, build, checkpoints, goal, undisturbed
from tests.support.command import start
from tests.support.environment import OUTER
from tests.support.repos import commit, git, write
from tests.support.swarms import bash, private_temporary_folder, tree_of
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are found in /proc")

KILLS = int(OUTER.get("DEXTER_BUILD_KILLS", 0))
KILLS_A_BUILD = 10
LITTERING = ("--check", f"date > litter; {CHECK}")
WRITING = ("update-index", "write-tree", "commit-tree", "update-ref")
WHEN = ("before", "inside", "after")
# Through `git init`, entering the branch, an agent, the steps of `land`, and recovery itself.
IN_THE_CHECKOUT = [
    ("init", 1, "inside"),
    ("update-ref", 1, "after"),
    ("symbolic-ref", 1, "after"),
    ("read-tree", 1, "inside"),
    ("update-ref", 2, "inside"),
    ("commit-tree", 3, "after"),
    ("request", 3, 0.02),
    ("write-tree", 3, "inside"),
]
IN_A_WORKTREE = [
    ("worktree", 1, "before"),
    ("worktree", 1, "after"),
    ("request", 2, 0.02),
    ("update-ref", 3, "inside"),
]


def instants(chance, worktree):
    entering = ["worktree"] if worktree else ["init", "symbolic-ref"]
    yield chance.choice([*entering, "update-ref", "read-tree"]), 1, chance.choice(WHEN)
    while True:
        yield chance.choice(
            [
                ("any", chance.randint(1, 60), chance.choice(WHEN)),
                (chance.choice(WRITING), chance.randint(1, 4), chance.choice(WHEN)),
                ("request", chance.randint(0, 5), chance.uniform(0, 0.3)),
            ]
        )


def model():
    def implement(ask):
        said = "ok" if ask.phase == 2 else "half"
        own = "git add -A; git -c user.name=A -c user.email=a@localhost commit -qm mine"
        return [bash(f"echo {said} > alpha.txt; {own}; touch .DS_Store; sleep 300 &")]

    return Builder(phases=2, implement=implement)


def running(below, ids):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # a zombie has no directory
            if (folder / "cwd").readlink().is_relative_to(below) or int(folder.name) in ids:
                yield int(folder.name)


@pytest.fixture
def disturbed(server, held_git, tmp_path, monkeypatch, agent_dir):
    """A function that kills a build at those instants, finishes it, and says how many hit."""
    temporary, folders, trees = private_temporary_folder(tmp_path, monkeypatch), [], set()
    server.otherwise = model()

    def killed(folder, flags, word, count, how):
        due = len(server.requests) + count
        held_git.at(word, count, how)

        def reached():
            return len(server.requests) >= due if word == "request" else held_git.held.exists()

        words = ("build", "--auto", *flags)
        with start(*words, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: reached() or process.poll() is not None, 100)
                time.sleep(how if word == "request" else 0)
                ids = tree_of(process.pid)
            finally:
                process.kill()
            assert process.wait() in (0, -signal.SIGKILL), process.stderr.read().decode()
        wait_until(lambda: set(running(tmp_path, ids)) <= {os.getpid()})
        held_git.held.unlink(missing_ok=True)
        held_git.at("none", 0, "none")
        return process.returncode != 0

    def run(plan, worktree):
        folders.append(folder := tmp_path.resolve() / f"build{len(folders)}")
        write(folder / "notes.md")
        goal(folder)
        flags = (*LITTERING, *["--worktree"] * worktree)
        first = worktree and commit(folder)
        hits = len(list(itertools.takewhile(lambda at: killed(folder, flags, *at), plan)))
        done = build(*flags, cwd=folder)
        assert (done.returncode, done.statuses) == (0, {"alpha": "proven"}), done.stderr
        branch = done.report["branch"]
        assert git("branch", "--list", "dex/*", "--format=%(refname:short)", cwd=folder) == branch
        assert checkpoints(branch, folder) == undisturbed(1)
        subjects = git("log", "--format=%s", branch, cwd=folder)
        trees.add((git("rev-parse", f"{branch}^{{tree}}", cwd=folder), subjects))
        assert len(trees) == 1
        assert git("status", "--porcelain", cwd=folder) == ""
        git("fsck", "--no-dangling", cwd=folder)
        if worktree:
            assert git("rev-parse", "HEAD", cwd=folder) == first
            assert len(git("worktree", "list", cwd=folder).split("\n")) == 1
        else:
            assert (folder / ".DS_Store").exists()
        debris = re.compile(r"\.lock$|\.tmp$|^tmp|\.dexter$|^(flight|shelf|dexter)-|^scratch$")
        places = (folder / ".git", agent_dir)
        assert [p for place in places for p in place.rglob("*") if debris.search(p.name)] == []
        assert list(temporary.iterdir()) == []
        assert set(running(tmp_path, ())) <= {os.getpid()}
        return hits

    return run


@pytest.mark.timeout(120 + 10 * KILLS)
@pytest.mark.parametrize("worktree", [False, True], ids=["checkout", "worktree"])
@pytest.mark.sampled(1)
def test_a_build_that_is_killed_again_and_again_ends_as_an_undisturbed_one(disturbed, worktree):
    disturbed([], worktree)
    chance, chosen = random.Random(6), IN_A_WORKTREE if worktree else IN_THE_CHECKOUT
    seeded = itertools.islice(instants(chance, worktree), 1, 3)
    assert disturbed([*chosen, *seeded], worktree) >= len(chosen)
    hits = 0
    while hits < KILLS:  # a kill that comes after the build has ended does not count
        plan = list(itertools.islice(instants(chance, worktree), min(KILLS - hits, KILLS_A_BUILD)))
        hits += (landed := disturbed(plan, worktree))
        print(f"{hits} kills have hit, the last at {plan[:landed]}")
