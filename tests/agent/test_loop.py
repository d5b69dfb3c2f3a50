"""The caps on turns and time, and aborting."""

import asyncio
import itertools
import time

import pytest

import dexter
from dexter import InputError, Limits, Options, Task, events
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.requests import tool_results
from tests.support.waiting import until, wait_until

WRITE = Call("write", {"path": "a", "content": "a"})


@pytest.fixture
def pass_time(monkeypatch):
    """A function that moves the event loop's clock on by an hour, from any thread."""
    ahead, loops = [0], []

    def now(loop):
        loops[:] = [loop]
        return time.monotonic() + ahead[0]

    def move(*_):
        ahead[0] += 3600
        loops[0].call_soon_threadsafe(lambda: None)

    monkeypatch.setattr(asyncio.BaseEventLoop, "time", now)
    return move


@pytest.mark.parametrize("cap", [0, 1, 4])
async def test_e3_max_turns_stops_a_model_that_never_ends(server, cap):
    paths = itertools.count()
    server.otherwise = lambda request: Call("ls", {"path": str(next(paths))})
    result = await dexter.run(Task("work", limits=Limits(max_turns=cap)))
    assert (result.status, result.error) == ("limit", f"The run reached --max-turns {cap}")
    assert len(server.requests) == cap


async def test_an_answer_in_the_last_turn_is_done_and_a_retry_is_no_turn(server):
    server.script(Failure(503), Call("ls"), "done")
    assert (await dexter.run(Task("work", limits=Limits(max_turns=2)))).status == "done"


async def test_max_turns_covers_every_prompt_of_a_session_and_a_resume_starts_afresh(server):
    server.otherwise = "done"
    async with dexter.open_session(Options(limits=Limits(max_turns=2))) as session:
        assert [(await session.prompt("go")).status for _ in range(3)] == ["done", "done", "limit"]
    again = Task("go", continue_latest=True, limits=Limits(max_turns=2))
    assert (await dexter.run(again)).status == "done"


async def test_e3_max_time_ends_a_silent_stream(server, pass_time):
    server.script(lambda request: pass_time() or Raw([], then="hang"))
    result = await dexter.run(Task("work", limits=Limits(max_time=600)))
    assert (result.status, result.error) == ("limit", "The run reached --max-time 600s")
    wait_until(lambda: server.requests[0]._abandoned)


async def test_max_time_ends_a_command_and_the_session_resumes(server, project, pass_time):
    server.script(Call("bash", {"command": "touch begun; sleep 600", "timeout": 9000}), "done")
    working = asyncio.create_task(dexter.run(Task("work", limits=Limits(max_time=600))))
    await until((project / "begun").exists)
    pass_time()
    assert (await working).status == "limit"
    assert (await dexter.run(Task("go on", continue_latest=True))).status == "done"
    assert "interrupted" in tool_results(server.requests[-1])[0]


async def test_max_time_ends_the_wait_for_a_retry(server):
    server.otherwise = Failure(429, headers={"retry-after": "59"})
    result = await dexter.run(Task("work", limits=Limits(max_time=0.3)))
    assert result.status == "limit" and len(server.requests) <= 1


async def test_with_no_time_left_no_request_leaves(server):
    assert (await dexter.run(Task("work", limits=Limits(max_time=0)))).status == "limit"
    assert not server.requests


@pytest.mark.parametrize("status", ["limit", "aborted"])
async def test_no_call_starts_after_the_time_is_up_or_an_abort(server, project, pass_time, status):
    def on_event(event):
        if isinstance(event, events.MessageEnd) and getattr(event.message, "calls", None):
            (pass_time if status == "limit" else session.abort)()

    server.script(WRITE)
    async with dexter.open_session(Options(limits=Limits(max_time=600)), on_event) as session:
        assert (await session.prompt("work")).status == status
    assert not (project / "a").exists()


async def test_an_abort_at_the_first_event_holds_and_the_next_prompt_runs(server):
    server.script(Reply("done"))
    async with dexter.open_session() as session:
        unsubscribe = session.subscribe(
            lambda event: isinstance(event, events.AgentStart) and session.abort()
        )
        assert (await session.prompt("one")).status == "aborted"
        unsubscribe()
        assert (await session.prompt("two")).answer == "done"


@pytest.mark.parametrize("value", [-1, float("nan"), float("inf")])
@pytest.mark.parametrize("cap", ["max_cost", "max_tokens", "max_turns", "max_time"])
def test_a_cap_that_could_never_be_compared_is_refused(cap, value):
    with pytest.raises(InputError, match=cap.replace("_", "-")):
        Limits(**{cap: value})
