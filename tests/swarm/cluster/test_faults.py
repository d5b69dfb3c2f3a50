"""Tasks on four workers, while workers and the client are killed and the server is restarted.

`make test-cluster` runs this with 500 tasks.
"""

import itertools
import json
import math
import random
import time
from collections import Counter

import pytest

from dexter.testing import Reply
from tests.conftest import PRICE
from tests.support.clients import only_run, tickets, usage
from tests.support.cluster import cluster  # noqa: F401
from tests.support.command import start
from tests.support.environment import OUTER
from tests.support.fanouts import listed, statuses
from tests.support.repos import git, write
from tests.support.swarms import bash, prompt_of, results_in
from tests.support.temporal import temporal  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811
TASKS = int(OUTER.get("DEXTER_CLUSTER_TASKS", 16))
SEED = int(OUTER.get("DEXTER_CLUSTER_SEED", 0))
ROUNDS = 1 + TASKS // 125
"""Of each fault. Twice as many workers die."""
FLAGS = ("--concurrency", 2 if TASKS < 100 else 4)
PATIENCE = 120 + TASKS
BILLED = {"input_tokens": 1000, "output_tokens": 2000}
DOLLARS = 0.033
"""For one request."""


def bill(requests):
    """Near the cap a request allows less output, and the server keeps to that."""
    limits = [r.json.get("max_completion_tokens") or r.json["max_tokens"] for r in requests]
    output = sum(min(limit, BILLED["output_tokens"]) for limit in limits)
    return (len(limits) * BILLED["input_tokens"] * PRICE["input"] + output * PRICE["output"]) / 1e6


class Model:
    """Each attempt appends to a file of its own and answers with that file's name, so a result
    that is counted twice, or put together from two attempts, shows."""

    def __init__(self):
        self._attempts, self._requests = itertools.count(), itertools.count()
        self.allowed, self.held = 0, {}
        """So many requests are answered. The others wait, so the run cannot outpace the faults."""

    def __call__(self, request):
        self.held[number := next(self._requests)] = request.headers["authorization"].split()[-1]
        wait_until(lambda: number < self.allowed, PATIENCE)
        time.sleep(0.2)
        self.held.pop(number, None)
        if results := results_in(request):
            return Reply(results[0].split()[0], **BILLED)
        name = f"{prompt_of(request)}-{next(self._attempts)}.txt"
        return Reply(calls=[bash(f"echo once >> {name} && echo {name}")], **BILLED)


class Client:
    def __init__(self, folder):
        self._out, self._said, self.process = folder / "report.json", folder / "client.log", None

    def start(self, *words):
        """Returns once it has connected, since a server that is down by then is an error."""
        with self._out.open("w") as out, self._said.open("w") as said:
            self.process = start("fanout", "--json", *words, stdout=out, stderr=said)
        wait_until(lambda: self._said.read_text().endswith("\n"))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self):
        code = self.process.wait(PATIENCE)
        assert code in (0, 3), self._said.read_text() + self._out.read_text()[:4000]
        return json.loads(self._out.read_text())


@pytest.mark.timeout(4 * PATIENCE)
def test_each_task_has_one_result_and_the_cap_holds(
    cluster, temporal, server, agent_dir, project, tmp_path, request
):
    server.otherwise = model = Model()
    client = Client(tmp_path)
    homes = [cluster.new_home(maxTokens=BILLED["output_tokens"]) for _ in range(4)]
    workers = [cluster.worker(*FLAGS, home=home) for home in homes]
    names = [f"t{number}" for number in range(TASKS)]
    cap = TASKS * 2 * DOLLARS * 0.8  # so that it stops the run before its end

    def waiting():
        """The keys of the workers that wait for the model."""
        return [key for number, key in model.held.copy().items() if number >= model.allowed]

    def kill_a_worker():
        """A task and a lease are lost with it."""
        workers[number := cluster.keys.index(busy)].kill()
        for held, key in model.held.copy().items():
            if key == busy:
                model.held.pop(held, None)
        workers[number] = cluster.worker(*FLAGS, home=homes[number])

    def kill_the_client():
        client.kill()
        client.start("--resume", only_run(agent_dir))

    faults = [kill_a_worker, kill_a_worker, kill_the_client, temporal.restart] * ROUNDS
    random.Random(SEED).shuffle(faults)
    for worker in workers:
        worker.ready()
    client.start("--max-cost", cap, *cluster.flags, write("../tasks.json", listed(*names)))
    request.addfinalizer(client.kill)
    model.allowed = step = TASKS // (len(faults) + 1)
    for fault in faults:
        busy = wait_until(waiting, PATIENCE)[-1]
        model.allowed += step
        fault()
    model.allowed = math.inf

    stopped, billed = client.finish(), bill(server.requests)
    assert set(statuses(stopped)) == {"done", "limit"}
    assert billed < stopped["cost"] <= cap + 1e-9
    client.start("--resume", only_run(agent_dir), "--max-cost", 100 * cap)
    report = client.finish()

    assert statuses(report) == ["done"] * TASKS
    assert bill(server.requests) < report["cost"]
    assert usage()["total"]["cost"] == pytest.approx(report["cost"])
    answers = [task["answer"] for task in report["tasks"]]
    assert [answer.partition("-")[0] for answer in answers] == names
    kept = [task["answer"] for task in stopped["tasks"] if task["status"] == "done"]
    assert set(kept) <= set(answers)
    records = map(json.loads, next(agent_dir.glob("fanout/*.jsonl")).read_text().splitlines())
    done = [
        r["number"] for r in records if r["type"] == "result" and "done" in r["result"].values()
    ]
    assert sorted(done) == list(range(1, TASKS + 1))

    files = {path.name: path.read_text() for path in project.glob("t*.txt")}
    assert set(answers) <= files.keys()
    assert set(files.values()) == {"once\n"}
    # As on one machine, what a task had changed when the cap stopped it stays.
    halfway = Counter(name.partition("-")[0] for name in files.keys() - set(answers))
    unfinished = {n for n, s in zip(names, statuses(stopped), strict=True) if s == "limit"}
    assert halfway.keys() <= unfinished, halfway

    assert (cluster.refs(), tickets(agent_dir)) == ([], [])
    assert len(git("for-each-ref").splitlines()) == 1
    print(
        f"\n{TASKS} tasks, seed {SEED}, {dict(Counter(fault.__name__ for fault in faults))}.",
        f"Under a cap of ${cap:.3f}: {len(kept)} done, ${billed:.3f} billed and",
        f"${stopped['cost']:.3f} counted. In all, {len(server.requests)} requests.",
    )
