import asyncio
import os

import pytest

import dexter
from dexter import Limits, Options, Task, events
from dexter.system import pids
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.requests import tool_results, user_texts
from tests.support.waiting import until


def test_every_public_name_exists_and_no_other_is_offered():
    assert all(getattr(dexter, name) for name in dexter.__all__)
    assert sorted(
        name for names in (*dexter._HOMES.values(), dexter._MODULES) for name in names
    ) == sorted(dexter.__all__)
    assert not hasattr(dexter, "Agent")


async def test_a_task_gives_a_result_with_its_usage_and_transcript(server):
    server.script(Reply("hello", input_tokens=1000, output_tokens=100))
    result = await dexter.run(Task("hi"))
    assert (result.status, result.answer, result.error) == ("done", "hello", None)
    assert (result.usage.tokens, result.usage.cost) == (1100, pytest.approx(0.0045))
    assert b"hello" in result.transcript.read_bytes()


async def test_a_failure_is_a_status_and_bad_input_is_an_exception(server):
    server.script(Failure(400, "no"))
    result = await dexter.run(Task("hi", save=False))
    assert (result.status, result.error, result.transcript) == ("failed", "HTTP 400: no", None)
    for fields in (
        {"cwd": "nowhere"},
        {"tools": "read"},
        {"files": "a"},
        {"limits": {}},
        {"thinking": "hard"},
        {"flags": {"x": ""}},
    ):
        with pytest.raises(dexter.InputError):
            await dexter.run(Task("hi", **fields))
    with pytest.raises(dexter.InputError, match="from 0 up"):
        Limits(max_cost=float("nan"))


@pytest.mark.parametrize("name", ["x" * 300, "loop"], ids=["too long", "a link to itself"])
async def test_a_path_that_cannot_be_looked_at_counts_as_missing(server, settings, project, name):
    (project / "loop").symlink_to("loop")
    path = project / name
    for fields in ({"cwd": path}, {"session": path}, {"extensions": [path]}):
        with pytest.raises(dexter.InputError):
            await dexter.run(Task("hi", **fields))
    settings(extensions=[str(path)], packages=[str(path)])
    server.script("hello")
    heard = []
    assert (await dexter.run(Task("hi"), heard.append)).answer == "hello"
    notices = [event.message for event in heard if isinstance(event, events.Notice)]
    assert ["does not exist" in notice for notice in notices] == [True, True]


async def test_tasks_run_side_by_side_in_their_own_folders(server, project):
    server.otherwise = lambda r: (tool_results(r) or [Call("bash", {"command": "pwd"})])[0]
    for name in "ab":
        (project / name).mkdir()
    results = await asyncio.gather(*(dexter.run(Task("where?", cwd=name)) for name in "ab"))
    assert [r.answer.split("\n")[0] for r in results] == [f"{project}/a", f"{project}/b"]
    assert os.getcwd() == str(project)


async def test_abort_ends_a_prompt_and_the_session_goes_on(server):
    server.script(Raw([], then="hang"), "second answer")
    async with dexter.open_session() as session:
        first = asyncio.create_task(session.prompt("one"))
        await until(lambda: server.requests)
        with pytest.raises(dexter.DexterError, match="busy"):
            await session.prompt("too early")
        session.abort()
        assert (await first).status == "aborted"
        assert (await session.prompt("two")).answer == "second answer"
    assert user_texts(server.requests[-1]) == ["one\n\ntwo"]


async def test_leaving_the_block_ends_background_jobs_and_closes_the_session(server, project):
    command = "echo $$ > pid.new; mv pid.new pid; sleep 600"
    server.script(Call("bash", {"command": command, "background": True}), "started")
    async with dexter.open_session() as session:
        await session.prompt("serve")
        await until((project / "pid").exists)
    assert pids.birth(int((project / "pid").read_text())) is None
    with pytest.raises(dexter.DexterError, match="closed"):
        await session.prompt("again")


async def test_a_listener_that_raises_is_dropped_and_the_work_goes_on(server):
    server.script("one", "two")
    heard = []
    async with dexter.open_session(Options(), lambda event: 1 / 0) as session:
        unsubscribe = session.subscribe(heard.append)
        assert (await session.prompt("hi")).status == "done"
        unsubscribe()
        await session.prompt("again")
    (notice,) = [event for event in heard if isinstance(event, events.Notice)]
    assert "ZeroDivisionError" in notice.message
    assert [event.type for event in heard].count("agent_settled") == 1


async def test_no_descriptor_is_left_open(server):
    server.otherwise = lambda request: (
        "ok" if tool_results(request) else Call("bash", {"command": ":"})
    )
    await dexter.run(Task("the first run starts the watcher"))
    before = len(os.listdir("/dev/fd"))
    for _ in range(5):
        await dexter.run(Task("hi"))
    await until(lambda: len(os.listdir("/dev/fd")) <= before)


def test_the_public_modules_offer_every_event_and_hook():
    for_pi = {"ModelChosen", "BeforeLeaving", "UserShell"}
    for module, base in ((dexter.events, dexter.events.Event), (dexter.hooks, dexter.hooks.Hook)):
        assert {kind.__name__ for kind in base.__subclasses__()} - for_pi <= set(module.__all__)


def test_a_task_does_not_show_its_key():
    shown = repr(Task("hi", model="m", api_key="sk-secret"))
    assert ("sk-secret" in shown, "prompt='hi'" in shown) == (False, True)


async def test_an_answer_may_speak_of_call_markup(server):
    server.script("The parser looks for the <tool_call> tag in the text.")
    assert (await dexter.run(Task("hi"))).status == "done"
