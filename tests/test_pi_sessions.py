"""Sessions pass between Dexter and the real pi, in both directions."""

import json
import os
import subprocess

import pytest

import dexter
from dexter import Options, Task, events
from dexter.testing import Call, Reply, ScriptedServer
from dexter.testing.generation import signature_of
from scripts.peers import PI_OFFLINE
from tests.support.long_work import Worker
from tests.support.peers import program
from tests.support.requests import system_prompt, tool_results, user_texts
from tests.support.transcripts import entries

MASK = "(Old output, removed to make room.)"


@pytest.fixture
def pi_dir(tmp_path):
    return tmp_path / "home" / ".pi" / "agent"


@pytest.fixture
def pi_server(pi_dir):
    """pi's requests need not fit our check against the vendors' types."""
    with ScriptedServer() as started:
        started.install(pi_dir, reasoning=True)
        yield started


@pytest.fixture(autouse=True)
def short_tail(settings):
    settings(compaction={"keepRecentTokens": 1000})


def pi(*arguments):
    argv, env = [program("pi"), *map(str, arguments)], os.environ | PI_OFFLINE
    done = subprocess.run(argv, env=env, input="", capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def resume(path, prompt):
    heard = []
    result = await dexter.run(Task(prompt, session=path), heard.append)
    assert result.status == "done"
    assert not [event for event in heard if isinstance(event, events.Notice)]


def step(n, says=0, gets=1):
    call = Call("bash", {"command": f"printf '{n}:%0{gets}d' 0"})
    return Reply(f"step {n}.".ljust(says, "y"), [call], thinking=f"thought {n}.")


def assert_thinking_is_replayed(request, n):
    signed = request.api == "anthropic-messages"
    assert (signature_of(f"thought {n}.") if signed else f"thought {n}.").encode() in request.body


@pytest.mark.sampled(1)
async def test_pi_goes_on_with_a_session_of_ours_and_we_with_its_additions(
    server, pi_server, agent_dir, model
):
    server.install(agent_dir, reasoning=True, contextWindow=20_000)
    worker = server.otherwise = Worker(20_000)
    async with dexter.open_session(Options(model=model)) as session:
        worker.plan = [step(n, says=3000) for n in range(3)]
        await session.prompt("Do not push.")
        assert await session.compact()
        worker.plan = [*(step(n, gets=9000) for n in range(10, 17)), step(17)]
        path = (await session.prompt("Go on.")).transcript
    ours = server.requests[-1]
    assert entries(path, "compaction") and MASK in tool_results(ours)

    pi_server.script(step(18), "pi is done")
    assert pi("--session", path, "-p", "Over to pi.") == "pi is done\n"
    theirs = pi_server.requests[0]
    assert theirs.api == ours.api and tool_results(theirs) == tool_results(ours)
    assert entries(path, "compaction")[-1]["summary"] in user_texts(theirs)[0]
    assert "Do not push." in user_texts(theirs)[0] and b"step 0." not in theirs.body
    assert_thinking_is_replayed(theirs, 17)

    await resume(path, "Back again.")
    back = server.requests[-1]
    assert tool_results(back) == tool_results(pi_server.requests[-1])
    assert user_texts(back)[-2:] == ["Over to pi.", "Back again."]
    assert system_prompt(back) == system_prompt(ours) and back.json["tools"] == ours.json["tools"]


@pytest.mark.sampled(1)
async def test_we_go_on_with_a_session_of_pis_and_pi_with_our_additions(
    server, pi_server, agent_dir, pi_dir, model
):
    def answer(request):
        return plan.pop(0) if "tools" in request.json else "pi's summary."

    compaction = {"reserveTokens": 120_000, "keepRecentTokens": 2000}
    (pi_dir / "settings.json").write_text(json.dumps({"compaction": compaction}))
    plan = [*(step(n, says=6000) for n in range(5)), step(5, gets=400), "pi is done"]
    pi_server.otherwise = answer
    pi("--model", f"{model}:high", "-p", "Do not push.")
    (path,) = pi_dir.glob("sessions/*/*.jsonl")
    assert entries(path, "compaction")

    server.install(agent_dir, reasoning=True)
    server.script(step(6, says=6000), step(7), "ours is done", "our notes.")
    async with dexter.open_session(
        Options(continue_latest=True, session_dir=path.parent)
    ) as session:
        assert (session.transcript, session.model, session.thinking) == (path, model, "high")
        assert session.messages[-1].content[-1].text == "pi is done"
        assert "thought 5." in str(session.messages)
        await session.prompt("Over to Dexter.")
        assert await session.compact()
    first = server.requests[0]
    assert "pi's summary." in user_texts(first)[0] and b"step 0." not in first.body
    assert tool_results(first)[-1] == "5:" + "0" * 400
    assert "pi's summary." in user_texts(server.requests[-1])[0]

    (pi_dir / "settings.json").unlink()
    plan.append("pi again")
    assert pi("-c", "-p", "Back again.") == "pi again\n"
    summary = user_texts(pi_server.requests[-1])[0]
    assert all(text in summary for text in ("Do not push.", "Over to Dexter.", "our notes."))
    assert pi("--export", path, "session.html") and os.path.getsize("session.html")
