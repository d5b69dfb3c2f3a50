import asyncio
import os
import re
import time
from pathlib import Path

import pytest

from dexter import events
from dexter.system import processes
from dexter.system.errors import ToolError
from dexter.system.remote import far, link
from dexter.testing import Call
from dexter.tools import disk
from tests.support.command import dexter
from tests.support.sshd import HOST
from tests.support.tool_calls import calling, edits

long = pytest.mark.long


async def test_every_tool_works_in_a_folder_that_is_not_here(tools, sshd):
    outcomes = await tools.batch(
        Call("write", {"path": "src/a.py", "content": "one\n"}),
        Call("edit", edits("src/a.py", "one", "two")),
        Call("read", {"path": "src/a.py"}),
        Call("ls", {}),
        Call("find", {"pattern": "*.py"}),
        Call("grep", {"pattern": "tw."}),
        Call("bash", {"command": "pwd"}),
    )
    expected = ["two\n", "src/", "src/a.py", "src/a.py:1:two", f"{sshd.folder}\n[exit code 0]"]
    assert [outcome.text for outcome in outcomes[2:]] == expected
    assert not sshd.folder.exists() and sshd.logins() == 1 and not os.listdir(sshd.home_here)


@long
async def test_commands_get_no_variable_of_ours_but_the_secret_they_ask_for(
    server, sshd, monkeypatch
):
    monkeypatch.setenv("ONLY_HERE", "1")
    assert dexter("secret", "set", "TOKEN", stdin="hush-hush-hush\n").returncode == 0
    command = 'echo "$TOKEN $PAGER $HOME$ONLY_HERE"; ps -eww -o args > arguments'
    async with calling(server, remote=f"{HOST}:{sshd.folder}") as tools:
        text = await tools.ok("bash", command=command, secrets=["TOKEN"])
    assert text == f"[dexter-masked:TOKEN] cat {sshd.home}\n[exit code 0]"
    arguments = (sshd.folder_here / "arguments").read_text()
    assert "remote.far" in arguments and "hush-hush" not in arguments


@long
async def test_cut_output_can_be_read_and_searched_and_nothing_else_of_ours(tools, agent_dir):
    text = await tools.ok("bash", command="seq 100000")
    path = re.search(r"only read and grep can open its file; .* is in (\S+)", text)[1]
    assert (await tools.ok("read", path=path, offset=50_000)).startswith("50000\n")
    assert await tools.ok("grep", path=path, pattern="^50000$") == f"{path}:50000:50000"
    for ours in (agent_dir / "settings.json", agent_dir / "spill/../settings.json"):
        assert "does not exist" in await tools.error("read", path=str(ours))


@long
@pytest.mark.parametrize("size", [far.WINDOW_BYTES + 30_000, 20 * far.WINDOW_BYTES])
async def test_a_command_waits_until_its_output_is_taken_and_none_is_lost(machine, sshd, size):
    machine.connect()
    sizes, done = [], sshd.folder_here / "done"
    command = processes.posix(f"head -c {size} /dev/zero; touch done", ())
    process = machine.start(command, sshd.folder, machine.variables, lambda b: sizes.append(len(b)))
    time.sleep(1.5)  # nothing is taken while the loop stands
    assert size < 2 * far.WINDOW_BYTES or not done.exists()
    assert (await process.wait(), sum(sizes)) == (0, size)


@long
@pytest.mark.parametrize(
    ("call", "trips"),
    [
        (Call("read", {"path": "a"}), 3),
        (Call("edit", edits("a", "old", "new")), 5),
        (Call("bash", {"command": "true"}), 2),
        (Call("find", {"pattern": "*"}), 3),
    ],
    ids=["read", "edit", "bash", "find"],
)
async def test_a_call_takes_few_round_trips(tools, sshd, monkeypatch, call, trips):
    for name in ("a", *map(str, range(100))):
        (sshd.folder_here / name).write_text("old")
    sent, begin = [], link.Link.begin
    tools.session.subscribe(lambda e: isinstance(e, events.ToolExecutionStart) and sent.clear())
    monkeypatch.setattr(link.Link, "begin", lambda *given: sent.append(given) or begin(*given))
    assert not (await tools.batch(call))[0].is_error
    assert 0 < len(sent) <= trips


@long
async def test_two_agents_that_edit_one_file_take_turns(machine):
    order = []

    async def hold(name):
        async with machine.locked("/a"):
            order.append(name)
            await machine.call(os.getpid)
            order.append(name)

    await asyncio.gather(hold(1), hold(2))
    assert order == [1, 1, 2, 2]


def test_a_file_that_changed_since_it_was_loaded_is_not_replaced():
    Path("a").write_text("theirs")
    with pytest.raises(ToolError, match="changed by another"):
        disk.save(Path("a"), b"ours", disk.digest(b"before"))
    assert Path("a").read_text() == "theirs"
