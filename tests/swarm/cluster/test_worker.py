"""`dexter worker`, with a real Temporal server and a real remote."""

import asyncio
import json
import re
import signal
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from dexter import Limits, Task
from dexter.guard.lease import Amount
from dexter.guard.limits import caps_spend
from dexter.swarm.cluster.connection import connect
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Outcome, Plan
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.swarm.cluster.transfer.manifest import Terms
from dexter.swarm.cluster.transfer.sealing import unsealed_line
from dexter.testing import Call, Failure, Reply
from tests.support.cluster import cluster
from tests.support.command import dexter
from tests.support.pid_files import pid_in, running
from tests.support.repos import git, write
from tests.support.swarms import bash, by_prompt, parallel, tree_of
from tests.support.temporal import temporal
from tests.support.waiting import until

__all__ = ["cluster", "temporal"]
long = pytest.mark.long


class Sent:
    """A run, as its client sees it."""

    @classmethod
    async def of(cls, cluster, *tasks, caps=None, name="run"):
        sent, caps = cls(), caps or Limits()
        sent.tasks = [Task(task) if isinstance(task, str) else task for task in tasks]
        sent.tasks = [replace(t, model=t.model or "scripted/model") for t in sent.tasks]
        sent.courier = await Courier.at(Path.cwd(), str(cluster.remote))
        sent.shipment = await sent.courier.ship(name, sent.tasks, Terms(limits=caps))
        funds = Amount.cap(caps.max_tokens, caps.max_cost) if caps_spend(caps) else None
        plan = Plan(sent.shipment, len(tasks), len(tasks), funds)
        sent.run = await Run.start(await connect(cluster.address), plan)
        return sent

    async def outcomes(self):
        async with asyncio.timeout(90):
            found = [news async for news in self.run.follow() if isinstance(news, Outcome)]
        return sorted(found, key=lambda outcome: outcome.number)

    async def result(self, outcome):
        task, folder = self.tasks[outcome.number], Path.home() / "transcripts"
        return (await self.courier.receive(self.shipment, task, outcome.parcel, folder)).result


def requests_in_usage(worker):
    return json.loads(dexter("usage", "--json", env=worker.environment).stdout)["total"]["requests"]


def leftovers(worker):
    places = ("cluster/workers/*", "cluster/remotes/*/runs/*", "subagents/*", "worktrees/*")
    return [path for pattern in places for path in worker.agent_dir.glob(pattern)]


def kept_by(worker):
    return Path(re.search(r"is kept in (\S+)\.\n", worker.log)[1])


def hanging(mark):
    """The first time, it changes a file and never ends."""
    return bash(f"test -e {mark} || {{ echo half > work.txt; echo $$ > {mark}; exec sleep 600; }}")


async def test_a_worker_does_tasks_with_its_own_key_and_rights_and_leaves_only_its_usage(
    cluster, server
):
    temporal_key = "temporal-key-0123456789"
    worker = cluster.worker(
        settings={"permissions": {"deny": ["bash(touch *)"]}},
        variables={"TEMPORAL_API_KEY": temporal_key, "TEMPORAL_TLS": "false"},
    )
    server.otherwise = by_prompt(
        Write=[
            bash("echo ${TEMPORAL_API_KEY:-none} > new.txt"),
            f"{cluster.keys[0]} {temporal_key}",
        ],
        Touch=[bash("touch denied")],
    )
    absent = Task("Go", model="nowhere/model")
    sent = await Sent.of(cluster, "Write", "Touch", absent, caps=Limits(max_cost=5))
    outcomes = await sent.outcomes()
    wrote, denied, lacking = [await sent.result(outcome) for outcome in outcomes]

    assert Path("new.txt").read_text() == "none\n"
    assert wrote.answer == "[dexter-masked:provider-key] [dexter-masked:temporal-key]"
    assert not re.search(f"{cluster.keys[0]}|{temporal_key}", wrote.transcript.read_text())
    assert "bash(touch *)" in denied.answer
    assert lacking.status == "failed"
    assert re.match(rf"On worker {worker.process.pid}@.*nowhere/model", lacking.error)
    assert {r.headers["authorization"] for r in server.requests} == {f"Bearer {cluster.keys[0]}"}
    assert [outcome.spend.requests for outcome in outcomes] == [2, 2, 0]
    assert worker.stop() == 128 + signal.SIGTERM
    assert [line.split()[0] for line in worker.log.splitlines()] == ["Ready:", *["Task"] * 3]
    assert (requests_in_usage(worker), leftovers(worker)) == (4, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "needs --cluster HOST:PORT"),
        pytest.param(("--cluster", "a:1", "--concurrency", "0"), "at least 1", marks=long),
        pytest.param(("--no-sandbox", "--cluster", "nonsense"), "HOST:PORT, such as", marks=long),
    ],
)
def test_bad_flags_get_one_sentence(arguments, words):
    done = dexter("worker", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


@long
async def test_the_sandbox_is_on_whatever_the_task_asks(cluster, server):
    worker = cluster.worker("--permissions", "unrestricted", sandbox=True)
    look = bash(f"cat {worker.agent_dir}/settings.json")
    server.otherwise = by_prompt(Look=[bash("echo in > in.txt"), look])
    sent = await Sent.of(cluster, Task("Look", sandbox=False))
    result = await sent.result(*await sent.outcomes())
    assert "the sandbox hides" in result.answer
    assert Path("in.txt").exists()


@long
@pytest.mark.parametrize(
    ("caps", "flag"),
    [(Limits(max_cost=0.5), "--max-cost 0.5"), (Limits(max_tokens=60_000), "--max-tokens 60000")],
)
async def test_tasks_and_their_subagents_use_nearly_the_whole_cap_and_then_name_it(
    cluster, server, caps, flag
):
    cluster.worker(), cluster.worker()
    endless = [Reply("x", [bash(f"echo {n}")], output_tokens=2000) for n in range(99)]
    server.otherwise = by_prompt(Loop=endless, Split=[parallel("Loop", "Loop"), *endless])
    sent = await Sent.of(cluster, "Loop", "Split", "Loop", caps=caps)
    outcomes = await sent.outcomes()
    cap = Amount.cap(caps.max_tokens, caps.max_cost)
    charged = sum((outcome.charged for outcome in outcomes), Amount())
    assert charged.fits(cap)
    assert not charged.fits(cap * 0.8)
    assert sum(outcome.spend.requests for outcome in outcomes) == len(server.requests)
    for outcome in outcomes:
        result = await sent.result(outcome)
        assert (result.status, outcome.exhausted) == ("limit", True)
        assert re.fullmatch(f"The (next request could|reply .* not to) pass {flag}.*", result.error)


@long
async def test_a_task_in_a_long_command_gives_its_lease_to_others(cluster, server, tmp_path):
    cluster.worker()
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    meet = bash(f"mkdir {mine} && until test -e {theirs}; do sleep 0.1; done; touch {theirs}")
    server.otherwise = by_prompt(Meet=[meet])
    sent = await Sent.of(cluster, "Meet", "Meet", caps=Limits(max_tokens=22_000))
    assert [outcome.status for outcome in await sent.outcomes()] == ["done", "done"]


@long
async def test_cancel_ends_the_command_and_returns_the_spend_and_the_work(
    cluster, server, tmp_path
):
    cluster.worker()
    server.otherwise = by_prompt(Hang=[hanging(tmp_path / "pid")])
    sent = await Sent.of(cluster, Task("Hang", isolation="worktree"))
    command = await asyncio.to_thread(pid_in, tmp_path / "pid")
    async with asyncio.timeout(30):
        while not (
            (pulse := await sent.run.progress(0))
            and "bash" in unsealed_line(sent.courier.key_of("run"), pulse.activity)
        ):
            await asyncio.sleep(0.1)
    assert (pulse.spend.requests, pulse.model) == (1, "scripted/model")
    await sent.run.stop()
    (outcome,) = await sent.outcomes()
    assert (outcome.status, outcome.spend.requests, running(command)) == ("aborted", 1, False)
    assert git("show", f"{(await sent.result(outcome)).branch}:work.txt") == "half"


@long
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_stopped_worker_hands_its_task_back_with_what_it_spent(
    cluster, server, tmp_path, number
):
    first = cluster.worker()
    server.otherwise = by_prompt(Hang=[hanging(tmp_path / "pid")])
    sent = await Sent.of(cluster, "Hang", caps=Limits(max_cost=5))
    command = await asyncio.to_thread(pid_in, tmp_path / "pid")
    assert first.stop(number) == 128 + number
    assert (running(command), leftovers(first)) == (False, [])
    assert "+half" in (kept_by(first) / "changes.patch").read_text()
    cluster.worker()
    (outcome,) = await sent.outcomes()
    assert (outcome.status, outcome.attempts, outcome.lost) == ("done", 2, Amount())
    assert outcome.spend.requests == len(server.requests) == 3


@long
async def test_a_killed_worker_leaves_nothing_running_and_the_next_tidies_up(
    cluster, server, tmp_path
):
    first = cluster.worker()
    server.otherwise = by_prompt(Hang=[hanging(tmp_path / "pid")])
    sent = await Sent.of(cluster, "Hang", caps=Limits(max_cost=5))
    await asyncio.to_thread(pid_in, tmp_path / "pid")
    family = tree_of(first.process.pid)
    first.kill()
    await until(lambda: not any(map(running, family)))
    second = cluster.worker(home=first.home)
    (outcome,) = await sent.outcomes()
    assert (outcome.status, outcome.attempts) == ("done", 2)
    assert 0 < outcome.lost.cost < 0.5
    second.stop()
    assert (requests_in_usage(second), leftovers(second)) == (3, [])


@long
async def test_an_attempt_that_temporal_has_given_up_ends(cluster, temporal, server, tmp_path):
    worker = cluster.worker()
    server.otherwise = by_prompt(Hang=[hanging(tmp_path / "pid")])
    await Sent.of(cluster, "Hang")
    command = await asyncio.to_thread(pid_in, tmp_path / "pid")
    temporal.cli("workflow", "terminate", "--workflow-id", "run/0")
    await until(lambda: "Temporal gave it up" in worker.log)
    assert not running(command)


@long
async def test_a_worker_that_is_cut_off_spends_no_more_than_its_lease(cluster, temporal, server):
    worker, asked, cut = cluster.worker(), threading.Event(), threading.Event()

    def step(request):
        asked.set()
        cut.wait()
        return Reply("x", [bash(f"echo {len(server.requests)}")], output_tokens=1000)

    server.otherwise = step
    sent = await Sent.of(cluster, "Loop", caps=Limits(max_tokens=5_000_000))
    await until(asked.is_set)
    leased = (await sent.run.standing()).charged.tokens
    temporal.kill()
    cut.set()
    await until(lambda: "handed back" in worker.log, 60)
    assert worker.stop() == 128 + signal.SIGTERM
    total = json.loads(dexter("usage", "--json", env=worker.environment).stdout)["total"]
    assert 0 < total["tokens"] <= leased


@long
async def test_work_that_the_remote_no_longer_takes_stays_on_the_worker(cluster, server):
    worker, go = cluster.worker(), threading.Event()
    change = Call("write", {"path": "new.txt", "content": "mine\n"})
    server.script(change, lambda request: go.wait() and "Done")
    sent = await Sent.of(cluster, "Write")
    await until(lambda: len(server.requests) == 2)
    await sent.courier.remove("run")
    go.set()
    (outcome,) = await sent.outcomes()
    kept = kept_by(worker)
    assert (outcome.status, outcome.spend.requests) == ("failed", 2)
    assert str(kept) in outcome.error
    assert json.loads((kept / "result.json").read_text())["answer"] == "Done"
    git("apply", kept / "changes.patch")
    assert Path("new.txt").read_text() == "mine\n"


@long
async def test_a_refused_key_names_the_worker_and_is_not_sent_on(cluster, server):
    worker = cluster.worker()
    server.otherwise = Failure(401, f"{cluster.keys[0]} is wrong")
    sent = await Sent.of(cluster, "Go")
    error = (await sent.result(*await sent.outcomes())).error
    assert error.startswith(f"On worker {worker.process.pid}@")
    assert cluster.keys[0] not in error + worker.log


@long
def test_a_fanout_and_its_worker_in_one_folder_show_the_spend_once(cluster, server):
    worker = cluster.worker(home=Path.home())
    server.script("Done")
    done = dexter("fanout", *cluster.flags, "--max-cost", "1", stdin='[{"task": "Go"}]')
    assert (done.returncode, requests_in_usage(worker)) == (0, 1), done.stderr


@long
async def test_an_agent_has_neither_temporals_library_nor_its_key(cluster, server, tmp_path):
    seen = "'temporalio' in sys.modules, 'TEMPORAL_API_KEY' in os.environ"
    source = f"import os, sys\ndef setup(api): open('{tmp_path}/seen', 'w').write(str([{seen}]))"
    extensions = [str(write(tmp_path / "look.py", source))]
    variables = {"TEMPORAL_API_KEY": "temporal-key-0123456789", "TEMPORAL_TLS": "false"}
    cluster.worker(settings={"extensions": extensions}, variables=variables)
    server.script("Done")
    await (await Sent.of(cluster, "Go")).outcomes()
    assert (tmp_path / "seen").read_text() == "[False, False]"
