"""Putting a job into each scheduler and taking it out. Their commands are stand-ins here."""

import asyncio
import getpass
import json
import os
from pathlib import Path

import pytest

from dexter.autonomy.schedule import firing, installing
from dexter.autonomy.schedule.installing import SCHEDULERS, choose, install, uninstall
from dexter.autonomy.schedule.job import JOB_FILE, LOG_FILE, Job, Run
from dexter.autonomy.schedule.status import schedule_in
from dexter.system.errors import DexterError, InputError
from dexter.system.paths import Place
from tests.support.waiting import until

each = pytest.mark.parametrize("name", SCHEDULERS)


def state(letter="a"):
    (folder := Place.LOOPS.path / (letter * 12)).mkdir(parents=True, exist_ok=True)
    return folder


def job(name="cron", letter="a", **fields):
    files = [str(path) for path in SCHEDULERS[name].files(letter * 12)]
    usual = {"every": 30, "cwd": os.getcwd(), "arguments": [], "environment": {}}
    return Job(scheduler=name, files=files, **usual | fields)


def written(schedulers):
    """All that any scheduler has."""
    home = (path for top in (".config", "Library") for path in (Path.home() / top).rglob("*"))
    paths = [*home, *schedulers.glob("table"), *schedulers.glob("active-*")]
    return {p: p.is_file() and p.read_bytes() for p in paths if not p.is_dir()}


@each
async def test_twice_replaces_two_coexist_and_stop_leaves_nothing(name, schedulers):
    await install(job(name, "b"), state("b"))
    only_other = written(schedulers)
    await install(job(name), state())
    once = written(schedulers)
    await install(job(name, every=45), state())
    assert written(schedulers) != once
    await install(job(name), state())
    assert written(schedulers) == once
    assert (await schedule_in(state())).fault is None
    assert await uninstall(state())
    assert written(schedulers) == only_other
    assert await uninstall(state("b"))
    assert (written(schedulers), await uninstall(state())) == ({}, False)


async def test_another_scheduler_takes_over(schedulers):
    await install(job("launchd"), state())
    alone = written(schedulers)
    for name in ("systemd", "cron", "launchd"):
        await install(job(name), state())
    assert written(schedulers) == alone


@pytest.mark.parametrize(("name", "word"), [("systemd", "restart"), ("launchd", "bootstrap")])
async def test_a_refusal_puts_the_old_schedule_back(name, word, schedulers):
    await install(job(), state())
    before = written(schedulers)
    (schedulers / f"refuse-{word}").touch()
    with pytest.raises(DexterError, match=f"{word}` failed \\(refused\\)"):
        await install(job(name), state())
    assert (written(schedulers), Job.of(state())) == (before, job())


async def test_a_crontab_that_cannot_be_read_is_never_written(schedulers):
    (schedulers / "table").write_text("@daily mine\n")
    (schedulers / "refuse--l").touch()
    with pytest.raises(DexterError, match="`crontab -l` failed"):
        await install(job(), state())
    assert ((schedulers / "table").read_text(), Job.of(state())) == ("@daily mine\n", None)


async def test_installs_at_the_same_time_all_reach_the_crontab(schedulers):
    await asyncio.gather(*(install(job(letter=x), state(x)) for x in "abc"))
    assert (schedulers / "table").read_text().count(" scheduled ") == 3


@each
async def test_stop_needs_no_record(name, schedulers):
    await install(job(name), state())
    (state() / JOB_FILE).write_text("{damaged")
    assert await uninstall(state())
    assert (written(schedulers), Job.of(state())) == ({}, None)


async def test_status_sees_a_line_that_was_commented_out(schedulers):
    await install(job(), state())
    table = schedulers / "table"
    table.write_text(table.read_text().replace("\n0,30", "\n# 0,30"))
    assert "switched off" in (await schedule_in(state())).fault


async def test_the_choice_is_what_works(schedulers, monkeypatch):
    daemon = "dexter.autonomy.schedule.crontab._daemon_runs"
    assert await choose(None) == "launchd"
    (schedulers / "refuse-print").touch()
    monkeypatch.setattr(daemon, lambda: False)
    assert await choose(None) == "systemd"
    monkeypatch.setattr(daemon, lambda: True)
    assert await choose(None) == "cron"  # it goes on after a logout
    (schedulers / getpass.getuser()).touch()
    assert await choose(None) == "systemd"
    with pytest.raises(InputError, match=r"launchd cannot be used, since .* at the desktop"):
        await choose("launchd")
    monkeypatch.setenv("PATH", str(schedulers / "none"))
    with pytest.raises(InputError, match="crontab is not on the PATH; install cron"):
        await choose(None)


def running(tmp_path, source, **fields):
    """A job whose Python is this shell script."""
    (script := tmp_path / "python").write_text(f"#!/bin/sh\n{source}\n")
    script.chmod(0o755)
    return job(python=str(script), environment={"PATH": os.defpath}, **fields)


async def test_a_run_has_only_its_own_variables_and_a_bounded_log(tmp_path, monkeypatch):
    monkeypatch.setenv("STRAY", "1")
    loud = running(tmp_path, 'yes | head -c 5000000; echo "last$STRAY $*"; exit 3')
    assert await firing.fire(loud, state()) == 3
    sizes = [path.stat().st_size for path in state().glob(f"{LOG_FILE}*")]
    assert len(sizes) == 2 and max(sizes) <= firing.MAX_LOG_BYTES
    end = "".join((state() / name).read_text() for name in (f"{LOG_FILE}.1", LOG_FILE))[-200:]
    assert "last -P -m dexter keepalive\n" in end and end.endswith("exit code 3\n")
    assert (await schedule_in(state()), Run.of(state()).code) == (None, 3)


async def test_a_folder_that_is_gone_is_said_in_the_log(tmp_path):
    assert await firing.fire(running(tmp_path, "", cwd=str(tmp_path / "gone")), state()) == 2
    assert "Cannot enter" in (state() / LOG_FILE).read_text()


async def test_starts_do_not_overlap_and_stop_ends_the_run_in_good_order(tmp_path):
    slow = running(tmp_path, "trap 'echo saved; exit 143' TERM; echo ready; sleep 60 & wait")
    await install(slow, state())
    log, argv = state() / LOG_FILE, job().entry(state()).argv
    first = await asyncio.create_subprocess_exec(*argv)
    try:
        await until(lambda: log.exists() and "ready" in log.read_text())
        assert await firing.fire(slow, state()) == 0
        assert (await schedule_in(state())).last_run.running
    finally:
        await installing.uninstall(state())
    assert await first.wait() == 143
    assert (log.read_text().count("started"), "saved" in log.read_text()) == (1, True)


async def test_the_record_is_private(schedulers):
    await install(job(arguments=["--check", "make"], environment={"A": "b"}), state())
    record = state() / JOB_FILE
    assert (record.stat().st_mode & 0o777, json.loads(record.read_text())["version"]) == (0o600, 1)
    assert "make" not in (schedulers / "table").read_text()
