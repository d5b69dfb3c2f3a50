import asyncio
import json
import os
import random
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from dexter.ai.model import Model, Price
from dexter.autonomy import status_log
from dexter.autonomy.repository import Busy, Repository
from dexter.guard.books import ROOT, Account, Books
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.rolling import Window
from dexter.guard.spend import Spend
from dexter.system.errors import LimitReached
from dexter.testing import Reply
from tests.support.repos import commit, git
from tests.support.roadmaps import (
    Worker,
    charges,
    item,
    keepalive,
    logged,
    most_within,
    plan,
    started,
    subjects,
)
from tests.support.swarms import HANG, bash, parallel, prompt_of
from tests.support.waiting import wait_until


def test_of_loops_that_start_in_the_same_instant_only_one_runs(server):
    others_left = threading.Event()

    def held(request):
        assert others_left.wait(60)
        return bash("echo ok > A1.txt")

    server.otherwise = worker = Worker(A1=[[held]] * 3)
    plan(item("A1"))
    with ExitStack() as stack:
        loops = [stack.enter_context(started(*flags)) for flags in ([], ["--worktree"], [])]
        try:
            wait_until(lambda: sum(loop.poll() is not None for loop in loops) == 2)
        finally:
            others_left.set()
        endings = sorted((loop.wait(), "Another Dexter" in loop.stderr.read()) for loop in loops)
    assert (endings, worker.names) == ([(0, False), (3, True), (3, True)], ["A1"])


def test_the_lock_has_one_holder_in_each_of_many_races(project):
    commit(".")
    repository, line, holders = Repository.at(project), threading.Barrier(8, timeout=30), []

    def race():
        for number in range(100):
            line.wait()
            try:
                with repository.held():
                    holders.append(number)
                    line.wait()
            except Busy:
                line.wait()

    threads = [threading.Thread(target=race) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert holders == list(range(100))


def test_the_worker_cap_holds_across_runs_and_its_wait_can_be_paused(server, agent_dir, project):
    server.otherwise = worker = Worker()
    plan(item("A1"))
    assert keepalive().returncode == 0
    plan(item("A2"))
    notify = f'echo "$DEXTER_EVENT $DEXTER_MESSAGE" > {agent_dir}/told'
    with started("--max-workers-per-hour", 1, "--notify", notify) as loop:
        try:
            wait_until(lambda: (agent_dir / "told").exists())
            beat = status_log.heartbeat(repository := Repository.at(project))
        finally:
            (agent_dir / "PAUSE").touch()
        assert loop.wait() == 3
        assert "so as not to pass --max-workers-per-hour 1." in loop.stderr.read()
    assert (beat.pid, beat.doing[:13], worker.names) == (loop.pid, "waiting until", ["A1"])
    assert (agent_dir / "told").read_text().startswith("capped Waiting until")
    assert [entry["event"] for entry in logged(agent_dir)][-2:] == ["capped", "paused"]
    used = status_log.recent(repository)
    assert (used.workers, used.day.tokens) == (1, sum(c.tokens for c in charges(agent_dir)))
    assert (status_log.repositories(), status_log.heartbeat(repository).running) == (
        [repository],
        False,
    )


def test_a_workers_children_wait_out_a_rolling_cap_and_it_keeps_its_context(server, agent_dir):
    worker = Worker(A1=[[parallel("one", "two", "three"), bash("echo ok > A1.txt")]])
    dear = Reply("Found.", output_tokens=12_000)
    server.otherwise = lambda request: worker(request) if "Item" in prompt_of(request) else dear
    plan(item("A1"))
    done = keepalive("--max-tokens-per-hour", "30k", hour=2)
    assert (done.returncode, worker.names) == (0, ["A1"]), done.stderr
    assert "so as not to pass --max-tokens-per-hour 30000." in done.stderr
    spent = [(each.time, each.tokens) for each in charges(agent_dir)]
    assert most_within(2, spent) <= 30_000 < sum(tokens for _, tokens in spent)


def test_a_cap_too_small_for_one_request_pauses_and_an_items_cap_blocks(server, agent_dir):
    server.otherwise = Worker()
    plan(item("A1"))
    notify = ("--notify", f"echo $DEXTER_EVENT >> {agent_dir}/told")
    for flags in (("--max-cost-per-day", "0.001"), ()):  # it is remembered
        done = keepalive(*flags, *notify, flags=("--no-sandbox",))
        assert done.returncode == 3
        assert done.stdout.endswith("--max-cost-per-day 0.002\n")
    assert (agent_dir / "told").read_text() == "capped\n"
    done = keepalive("--max-cost-per-day", 5, "--max-item-tokens", 100, "--heal-retries", 3)
    assert (done.statuses, server.requests) == ({"A1": "blocked"}, [])


@pytest.mark.parametrize("unit", ["cost", "tokens"])
@pytest.mark.sampled(1)
def test_agents_that_share_a_ledger_never_pass_a_window(agent_dir, unit):
    model = Model(
        provider="p", id="m", api="openai-completions", base_url="", cost=Price(input=1, output=1)
    )
    window, path = Window(unit, "hour", 0.3, 0.03 if unit == "cost" else 30_000), new_ledger_path()

    async def agent(number):
        chance, accounts = random.Random(number), {ROOT: Account(ROOT, Limits())}
        accounts[name] = Account(name := f"{number}/", Limits())
        ledger = Ledger(Books(path, "", accounts, own=name, windows=(window,)))
        for _ in range(3):
            held = await ledger.reserve(model, "turn", chance.randint(1, 5000), 8000)
            await asyncio.sleep(chance.random() / 50)
            output = chance.randint(held.output // 2, held.output)
            ledger.settle(held, Spend(1, held.input, output, 0, 0, held.cost(held.input, output)))
        with pytest.raises(LimitReached, match=window.flag):
            await ledger.reserve(model, "turn", 30_000, 8000)
        ledger.close()

    async def all_of_them():
        await asyncio.gather(*map(agent, range(3)))

    asyncio.run(all_of_them())
    spent = [(each.time, getattr(each, unit)) for each in charges(agent_dir)]
    assert most_within(0.3, spent) <= window.most < sum(amount for _, amount in spent) / 2


def test_commits_made_long_after_a_kill_are_the_users_and_stay(server, agent_dir):
    server.otherwise = Worker(A1=[[bash("touch half"), HANG]])
    plan(item("A1"))
    with started() as loop:
        try:
            wait_until(lambda: len(server.requests) == 2)
        finally:
            loop.kill()
    (note,) = agent_dir.glob("loops/*/flight-*.json")
    os.utime(note, (time.time() - 3600,) * 2)
    commit(".", {"week": "of work"}, "The user's")
    done = keepalive()
    assert done.returncode == 0, done.stderr
    assert subjects() == ["The user's", "dex: tick A1: make the file"]
    assert (Path("week").exists(), git("for-each-ref", "refs/dexter")) == (True, "")


def test_the_log_stays_small_and_survives_a_torn_line(project, monkeypatch):
    commit(".")
    monkeypatch.setattr(status_log, "MAX_LOG_BYTES", 2000)
    log = (repository := Repository.at(project)).state / "log.jsonl"
    for number in range(100):
        status_log.StatusLog(repository, "keepalive", "run").note(
            "done", "\x1b[2Jok\n", str(number), 0, 0
        )
        if number == 98:
            log.write_text(log.read_text() + json.dumps({"version": 1})[:-3])
    assert log.stat().st_size <= 2000
    assert [(e.item, e.text) for e in status_log.entries(repository, 2)] == [
        ("98", "ok"),
        ("99", "ok"),
    ]
