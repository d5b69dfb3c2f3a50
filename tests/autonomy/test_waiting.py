"""Outages, pauses, time, and keeping the machine awake."""

import json
from pathlib import Path

from dexter.testing import Failure
from tests.support.builds import FLAGS, Builder, build, checkpoints
from tests.support.command import dexter, start
from tests.support.pid_files import pid_in, running
from tests.support.repos import git, write
from tests.support.supervised import program, saved
from tests.support.swarms import HANG, bash
from tests.support.waiting import wait_until

QUICK = ("--no-sandbox", "--step")
PAUSED = 3
QUOTA = Failure(429, "Usage limit reached for 5 hour. Your limit will reset at noon")
WAITING = "Waiting for the provider, which uses no attempt"


def test_an_outage_and_a_quota_are_waited_out_by_the_same_agent(server, ready, settings):
    settings(retry={"enabled": False, "baseDelayMs": 50, "maxAgentDelayMs": 100})
    troubles, model = [*[Failure(503)] * 8, QUOTA, QUOTA], Builder()
    server.otherwise = lambda r: troubles.pop(0) if model.asks and troubles else model(r)
    before = git("rev-parse", "HEAD")
    done = build(*QUICK)
    assert (troubles, model.steps(), git("rev-parse", "HEAD~")) == ([], ["implement"], before)
    assert 1 <= done.stderr.count(WAITING) <= 2


def test_a_long_wait_is_shown_and_the_pause_file_ends_it(server, ready, agent_dir):
    later = Failure(429, headers={"retry-after": "7200"})
    server.otherwise = Builder(implement=lambda ask: [bash("echo half > work"), later])
    before = git("rev-parse", "HEAD")
    with start("build", *FLAGS, *QUICK) as process:
        assert any(WAITING.encode() in line for line in process.stderr)
        write(agent_dir / "PAUSE")
        process.communicate()
    assert (process.returncode, saved("work"), git("rev-parse", "HEAD")) == (
        PAUSED,
        {"half"},
        before,
    )
    done = build(*QUICK)
    assert (done.returncode, len(server.requests)) == (PAUSED, 2)
    assert "run `dexter keepalive resume --all`" in done.report["reason"]


def test_the_pause_file_lets_the_attempt_finish(server, ready, agent_dir):
    server.otherwise = Builder(implement=lambda ask: write(agent_dir / "PAUSE") and None)
    assert (build("--no-sandbox").returncode, checkpoints()[-1]) == (PAUSED, "implement:1")


def test_an_empty_account_is_not_waited_for(server, ready):
    server.otherwise = Failure(429, {"message": "No credit", "code": "insufficient_quota"})
    before = git("rev-parse", "HEAD")
    assert (build(*QUICK).returncode, len(server.requests)) == (1, 1)
    assert git("rev-parse", "HEAD") == before


def test_outside_loops_a_setting_waits_out_what_would_end_the_run(server, settings):
    troubles = [QUOTA, *[Failure(503)] * 12, QUOTA]
    server.otherwise = lambda request: troubles.pop(0) if troubles else "done"
    assert dexter("-p", "go").returncode == 1
    settings(retry={"waitOut": True, "baseDelayMs": 1, "maxAgentDelayMs": 5})
    assert dexter("-p", "go").stdout == "done\n"


def test_time_that_runs_out_ends_the_agent_and_leaves_a_clean_checkout(server, ready):
    server.otherwise, before = HANG, git("rev-parse", "HEAD")
    done = build(*QUICK, "--max-time", "2s")
    assert done.returncode == PAUSED and "--max-time 2s" in done.report["reason"]
    assert (git("rev-parse", "HEAD"), git("status", "--porcelain")) == (before, "")


def test_time_counts_across_kills_and_resumes_and_the_machine_stays_awake(
    server, ready, agent_dir, tmp_path, monkeypatch
):
    program(tmp_path / "bin/systemd-inhibit", f"echo $$ > {tmp_path}/pid; exec sleep 300")
    program("local/caffeinate", f"touch {tmp_path}/planted")
    monkeypatch.setenv("PATH", f"{Path('local').resolve()}:{tmp_path}/bin", prepend=":")
    server.otherwise = HANG

    def seconds():
        return sum(
            json.loads(p.read_text())["seconds"] for p in agent_dir.glob("loops/*/*/run.json")
        )

    with start("build", *FLAGS, *QUICK, "--max-time", "1h") as process:
        wait_until(lambda: server.requests)
        counted = seconds()
        wait_until(lambda: seconds() > counted + 1)
        inhibitor = pid_in(tmp_path / "pid")
        assert running(inhibitor)
        process.kill()
    wait_until(lambda: not running(inhibitor))
    server.otherwise = Builder()
    for flags in (["--max-time", "1s"], []):
        assert "--max-time 1s" in build(*QUICK, *flags).report["reason"]
    assert len(server.requests) == 1
    assert "--step" in build(*QUICK, "--max-time", "1h").report["reason"]
    assert not running(pid_in(tmp_path / "pid")) and not (tmp_path / "planted").exists()
