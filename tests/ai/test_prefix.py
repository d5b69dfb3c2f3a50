"""Each request extends the one before, byte for byte, cache marks aside."""

import itertools
import re
import subprocess

import pytest

import dexter
from dexter.testing import Call, Failure, Reply
from tests.support import command, protocols
from tests.support.wire import picture

MARK = re.compile(rb',"cache_control":\{[^}]*\}|,\{"cachePoint":\{[^}]*\}\}')
DIALECTS = {
    "plain": {},
    "router": {"cacheControlFormat": "anthropic"},
    "mistral": {"toolCallIdFormat": "nine-alphanumerics", "requiresAssistantAfterToolResult": True},
}


def assert_each_extends_the_last(requests):
    bodies = [MARK.sub(b"", request.body) for request in requests]
    assert len(bodies) > 1
    for earlier, later in itertools.pairwise(bodies):
        assert earlier.endswith((b"]}", b"]}}"))
        assert later.startswith(earlier[: earlier.rindex(b"]")])


def work(number):
    odd = {"path": f"{number}.txt", "content": "é\u2028😀", "z": [1.0, 1e22, 2**70, None]}
    return [
        Reply("Writing.", [Call("write", odd, "reused"), Call("ls")], thinking="lone \ud83d"),
        Failure(500),
        Call("read", {"path": "a.png"}, "x" * 70),
        Call("bash", {"command": "seq 20000"}),
        Call("write", '{"cut'),
        Reply(f"Done {number}.", thinking="é"),
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.sampled(2)
async def test_a5_across_turns_prompts_and_resumes(server, agent_dir, project, model, dialect):
    fields = {"reasoning": True, "input": ["text", "image"], "compat": DIALECTS[dialect]}
    server.install(agent_dir, contextWindow=1_000_000, **fields)
    (project / "a.png").write_bytes(picture())
    server.script(*work(1), *work(2), *work(3))
    async with dexter.open_session(dexter.Options(model=model)) as session:
        await session.prompt("one", ["a.png"])
        await session.prompt("two")
    assert (await dexter.run(dexter.Task("three", continue_latest=True))).answer == "Done 3."
    assert_each_extends_the_last(server.requests)


@protocols.EVERY_PROTOCOL
async def test_a5_in_every_protocol(server, agent_dir, project, api):
    protocols.install(server, agent_dir, contextWindow=1_000_000)
    (project / "a.png").write_bytes(picture())
    steps = [
        Reply("Looking.", [Call("ls", id="reused"), Call("ls")], thinking="é"),
        Call("read", {"path": "a.png"}, "x" * 70),
        Reply("Done.", thinking="Hm."),
    ]
    server.script(*steps, *steps)
    await dexter.run(dexter.Task("one", model=protocols.model_of(api)))
    assert (await dexter.run(dexter.Task("two", continue_latest=True))).answer == "Done."
    assert_each_extends_the_last(server.requests)


@pytest.mark.sampled(1)
def test_a5_across_processes_hash_seeds_days_and_changes_in_git(
    server, project, monkeypatch, model
):
    subprocess.run(["git", "init", "-q"], check=True)
    server.script(Call("ls"), "one", Call("ls"), "two")
    for seed, zone in (("1", "WEST+12"), ("2", "EAST-14")):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        monkeypatch.setenv("TZ", zone)
        (project / seed).touch()
        assert command.dexter("-p", "go", "-c", "--model", model).returncode == 0
    assert_each_extends_the_last(server.requests)
