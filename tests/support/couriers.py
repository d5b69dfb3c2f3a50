"""A checkout, a bare remote and a depot, with shell commands in place of agents."""

import os
import subprocess
from pathlib import Path

import pytest

from dexter.agent.result import Result
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.swarm.cluster.transfer.depot import Depot
from dexter.swarm.cluster.transfer.manifest import Terms
from dexter.swarm.task import Task
from dexter.system.paths import Place
from tests.support.repos import commit, git

LINES = "".join(f"line {n}\n" for n in range(20))


class Route:
    def __init__(self, remote):
        self.remote, self.depot = remote, Depot()

    async def ship(self, *tasks, via="origin", run="run", sandbox=None, **terms):
        self.tasks = tasks or [Task("work")]
        self.courier = await Courier.at(Path.cwd(), via, sandbox)
        self.shipment = await self.courier.ship(run, self.tasks, Terms(**terms))
        return self.shipment

    async def work(self, script="", number=0, **fields):
        """The parcel of an attempt that ran the script. Its answer is the script's output."""
        async with self.depot.open(self.shipment) as copy:
            cwd, branch, answer = copy.task(number).cwd, None, ""
            if script:
                branch = f"work-{os.urandom(4).hex()}"
                git("worktree", "add", "-qb", branch, tree := self.remote.parent / branch, cwd=cwd)
                answer = subprocess.check_output(["sh", "-ec", script], cwd=tree, text=True)
                commit(tree)
            result = Result(**{"status": "done", "answer": answer, "branch": branch} | fields)
            return await copy.pack(number, result, Place.LEDGERS.path / "attempt.jsonl")

    async def receive(self, parcel, number=0):
        folder = Place.SUBAGENTS.path / "client"
        return (
            await self.courier.receive(self.shipment, self.tasks[number], parcel, folder)
        ).result

    def refs(self):
        return git("for-each-ref", "--format=%(refname)", cwd=self.remote).split()


@pytest.fixture
async def route(project, tmp_path):
    commit(project, {"a.txt": LINES, ".gitignore": "*.log\n"})
    git("init", "-q", "--bare", remote := tmp_path.resolve() / "home" / "remote.git")
    git("remote", "add", "origin", remote)
    yield (made := Route(remote))
    await made.depot.tidy(0)
