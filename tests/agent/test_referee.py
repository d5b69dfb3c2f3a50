"""Stopping a model that repeats itself, and helping one that stalls."""

import itertools
from pathlib import Path

import PIL.Image
import pytest

import dexter
from dexter import Limits, Task
from dexter.testing import Call, Reply
from tests.support.requests import user_texts


def bash(command):
    return Call("bash", {"command": command})


def warnings(request):
    return sum("with the same result" in text for text in user_texts(request))


async def test_e3_a_repeated_call_is_warned_of_at_3_and_stopped_at_6(server, model):
    server.otherwise = Call("ls")
    result = await dexter.run(Task("work", model=model))
    assert result.status == "failed" and "same `ls` call 6 times" in result.error
    assert [warnings(request) for request in server.requests] == [0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("period", [2, 3, 4])
async def test_e3_calls_that_alternate_are_stopped(server, period):
    calls = itertools.cycle([Call("ls", {"path": f"missing-{n}"}) for n in range(period)])
    server.otherwise = lambda request: next(calls)
    assert (await dexter.run(Task("work"))).status == "failed"
    assert len(server.requests) == 6 * period


async def test_e3_the_order_of_arguments_and_a_reported_duration_make_no_difference(server):
    command = 'echo x >> count; echo "1 failed in 0.$(wc -l < count)s"'
    forms = itertools.cycle(
        [{"command": command, "timeout": 99}, {"timeout": 99, "command": command}]
    )
    server.otherwise = lambda request: Call("bash", next(forms))
    await dexter.run(Task("work", limits=Limits(max_turns=12)))
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    "calls",
    [
        [bash("echo x >> count; wc -l count")] * 8,
        [bash(f": {n}") for n in range(8)],
        [call for n in range(8) for call in (Call("ls"), bash(f": {n}"))],
    ],
    ids=["other results", "other arguments", "other work between"],
)
async def test_e3_progress_is_no_repeat(server, calls):
    server.script(*calls, "done")
    assert (await dexter.run(Task("work"))).status == "done"
    assert not warnings(server.requests[-1])


async def test_e3_a_picture_that_changes_is_no_repeat(server):
    def look(request):
        PIL.Image.new("L", (8, 8), len(server.requests)).save(Path("screen.png"))
        return Call("read", {"path": "screen.png"})

    server.script(*[look] * 7, "done")
    assert (await dexter.run(Task("work"))).status == "done"


@pytest.mark.parametrize(("wait", "status"), [(0.01, "done"), (0, "failed")])
async def test_e3_waiting_on_a_job_is_exempt_but_polling_without_a_wait_is_not(
    server, wait, status
):
    job = Call("bash", {"command": "sleep 600", "background": True})
    server.script(job, *[Call("bash_output", {"id": "job1", "wait": wait})] * 8, "done")
    assert (await dexter.run(Task("work"))).status == status


async def test_e3_each_prompt_starts_a_new_count(server):
    async with dexter.open_session() as session:
        for _ in range(4):
            server.script(Call("ls"), Call("ls"), "done")
            assert (await session.prompt("work")).status == "done"
    assert not warnings(server.requests[-1])


async def test_an_answer_that_was_cut_off_is_joined_with_its_rest(server, agent_dir):
    server.install(agent_dir, maxTokens=2)
    server.script("12345678 is cut", "", "9")
    assert (await dexter.run(Task("count"))).answer == "123456789"


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (Reply(thinking="hm"), "empty replies"),
        ("<tool_call>ls</tool_call>", "tool calls as text"),
        ("long " * 100, "output limit"),
    ],
    ids=["empty", "markup", "cut"],
)
async def test_a_model_that_stalls_is_nudged_twice(server, agent_dir, reply, complaint):
    server.install(agent_dir, maxTokens=20)
    server.otherwise = reply
    result = await dexter.run(Task("work"))
    assert (result.status, len(server.requests)) == ("failed", 3)
    assert complaint in result.error


async def test_call_markup_inside_code_is_an_answer(server):
    server.script("Qwen writes `<tool_call>`:\n```\n<function=ls>\n```")
    assert (await dexter.run(Task("explain"))).status == "done"


def writes(count):
    return [bash(f"echo {n} >> log") for n in range(count)]


@pytest.mark.parametrize("period", [1, 6])
async def test_a_reply_that_repeats_its_calls_is_cut_off(server, model, period):
    server.script(Reply(calls=writes(period) * 50), "done")
    assert (await dexter.run(Task("work", model=model))).status == "done"
    assert len(Path("log").read_text().split()) == period
    assert "your reply was cut off" in user_texts(server.requests[1])[-1]


async def test_the_third_such_reply_fails_the_run(server):
    server.otherwise = Reply(calls=writes(2) * 50)
    result = await dexter.run(Task("work"))
    assert "kept repeating calls" in result.error and len(server.requests) == 3


async def test_a_few_repeats_among_other_calls_all_run(server):
    calls = [call for other in writes(12) for call in (other, bash("echo x >> log"))]
    server.script(Reply(calls=[*calls, *writes(1) * 6]), "done")
    await dexter.run(Task("work"))
    assert len(Path("log").read_text().split()) == 30
