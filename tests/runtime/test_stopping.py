"""An abort and the time cap reach work that is not a turn of the model."""

import asyncio

import pytest

import dexter
from dexter import Limits, Options, Task, hooks
from dexter.runtime.controls import Controls
from dexter.testing import Raw
from tests.support.waiting import until


async def forever(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    "setup",
    [lambda api: api.register_command("x", forever), lambda api: api.on(hooks.Input, forever)],
    ids=["command", "hook"],
)
async def test_the_time_cap_ends_an_extension_that_waits(server, setup):
    result = await dexter.run(Task("/x", extensions=[setup], limits=Limits(max_time=0.2)))
    assert (result.status, result.error) == ("limit", "The run reached --max-time 0.2s")


async def test_an_abort_ends_a_command_that_would_prompt_again(server):
    statuses = []

    def setup(api):
        async def nag(_):
            for _ in range(2):
                statuses.append((await api.session.prompt("work")).status)
            await forever(None)

        api.register_command("nag", nag)

    server.script(Raw([], then="hang"), "fine")
    async with dexter.open_session(Options(extensions=[setup])) as session:
        command = asyncio.create_task(session.prompt("/nag"))
        await until(lambda: server.requests)
        session.abort()
        assert (await command).status == "aborted"
        assert (set(statuses), len(server.requests)) == ({"aborted"}, 1)
        assert (await session.prompt("again")).answer == "fine"


async def test_an_abort_ends_a_compaction_and_changes_nothing(server, settings):
    settings(compaction={"keepRecentTokens": 1})
    server.script("one " * 100, "two", Raw([], then="hang"))
    async with dexter.open_session() as session:
        await session.prompt("first")
        await session.prompt("second")
        before = session.messages
        compaction = asyncio.create_task(session.compact())
        await until(lambda: len(server.requests) == 3)
        session.abort()
        assert (await compaction, session.messages) == (False, before)


async def test_closing_a_session_ends_a_prompt_that_was_left_running(server):
    server.script(Raw([], then="hang"))
    async with dexter.open_session() as session:
        prompt = asyncio.create_task(session.prompt("work"))
        await until(lambda: server.requests)
    assert (await prompt).status == "aborted"


async def test_waiting_for_an_idle_session_outlasts_a_prompt_that_follows_at_once(server):
    async def twice():
        await session.prompt("one")
        await session.prompt("two")

    server.script(Raw([], then="hang"), "second")
    async with dexter.open_session() as session:
        controls, work = Controls(session), asyncio.create_task(twice())
        await until(lambda: server.requests)
        session.abort()
        await controls.idle()
        assert (controls.busy, controls.last_answer) == (False, "second")
        await work


async def test_the_time_cap_ends_a_start_that_waits(server):
    task = Task(
        "hi",
        extensions=[lambda api: api.on(hooks.SessionStart, forever)],
        limits=Limits(max_time=0.2),
    )
    with pytest.raises(dexter.LimitReached):
        await dexter.run(task)


async def test_a_command_cannot_hide_that_a_cap_was_reached(server):
    def setup(api):
        async def gloss(_):
            await api.session.prompt("work")
            return "all fine"

        api.register_command("x", gloss)

    heard = []
    result = await dexter.run(
        Task("/x", extensions=[setup], limits=Limits(max_turns=0)), heard.append
    )
    assert result.status == heard[-1].status == "limit"


async def test_a_reply_gets_all_that_a_small_cap_leaves_and_a_cut_is_the_caps_doing(server):
    server.otherwise = "word" * 8000
    assert (await dexter.run(Task("hi", limits=Limits(max_cost=0.15)))).status == "done"
    cut = await dexter.run(Task("hi", limits=Limits(max_cost=0.1)))
    assert (cut.status, cut.usage.requests) == ("limit", 1)
    assert "--max-cost 0.1" in cut.error
