"""When a real run takes snapshots."""

import asyncio
import os
import signal
from pathlib import Path

import pytest

import dexter
from dexter.agent.session.log import SessionLog
from dexter.system.paths import Place
from dexter.testing import Call
from tests.support import command
from tests.support.repos import commit, write
from tests.support.rewinds import Rewinds, state
from tests.support.waiting import until


def bash(script):
    return Call("bash", {"command": script})


def transcript():
    (path,) = Place.SESSIONS.path.glob("*/*.jsonl")
    return path


def moments():
    lines = command.json_lines(transcript().read_text())
    return [e["data"]["moment"] for e in lines if e.get("customType") == "dexter.checkpoint"]


def forked(project):
    return Rewinds(project, SessionLog.fork(transcript(), project, None))


async def test_two_snapshots_cover_any_number_of_calls_and_none_precedes_the_request(
    server, project
):
    stores = []

    def first(request):
        stores.append(Place.CHECKPOINTS.path.exists())
        return Call("write", {"path": "a", "content": "1"})

    server.script(first, bash("cp a b"), bash("sh -c 'echo 2 >c'"), "done")
    done = command.dexter("-p", "go")
    assert (done.returncode, stores, moments()) == (0, [False], ["before", "after"])
    assert state().keys() == {"a", "b", "c"}
    await forked(project).rewind()
    assert state() == {}


@pytest.mark.parametrize("case", ["reading", "setting", "no session"])
def test_no_snapshot_is_taken_that_nothing_could_use(server, settings, case):
    settings(checkpoints=case != "setting")
    server.script(bash("ls" if case == "reading" else "touch a"), "done")
    assert command.dexter("-p", "go", *["--no-session"] * (case == "no session")).returncode == 0
    assert not Place.CHECKPOINTS.path.exists()


async def test_h2_a_risky_call_gets_its_own_snapshot_even_if_it_runs_unasked(server, project):
    commit(project, {"a": "1\n"})
    write("a", "unsaved\n"), write("untracked")
    before = state()
    server.script(bash("touch b"), bash("git reset --hard && git clean -fd"), "done")
    command.dexter("--permissions", "unrestricted", "-p", "go")
    assert (moments(), state().keys()) == (["before", "between", "after"], {"a"})
    await forked(project).rewind()
    assert state() == before


async def test_an_aborted_run_has_its_last_snapshot_and_settles_once(server, project):
    server.script(bash("touch a; sleep 100"))
    heard = []
    async with dexter.open_session(on_event=heard.append) as session:
        running = asyncio.create_task(session.prompt("go"))
        await until(Path("a").exists)
        session.abort()
        assert (await running).status == "aborted"
        assert moments() == ["before", "after"]
    assert sum(isinstance(event, dexter.events.AgentSettled) for event in heard) == 1


async def test_after_a_kill_the_changes_are_offered_as_unsure(server, project):
    server.script(bash("touch a; sleep 100"))
    with command.start("-p", "go") as process:
        await until(Path("a").exists)
        os.kill(process.pid, signal.SIGKILL)
    rewinds = forked(project)
    plan = await rewinds.rewind(doubtful=True)
    assert (plan.changes, len(plan.doubtful), state()) == ((), 1, {})
