"""Permissions, judged on the files of the machine where the call runs."""

import asyncio
import re
from pathlib import Path

import pytest

from dexter import Options
from dexter.guard.effects import Script
from dexter.guard.places import Places
from dexter.runtime.guards import permissions_for
from dexter.runtime.remote_side import RemoteSide, linked
from dexter.runtime.settings import Settings
from dexter.system.remote.link import Link
from dexter.testing import Call
from tests.guard.shell.test_tables import FILES, table
from tests.support.repos import commit, write
from tests.support.sshd import HOST, RELAYED
from tests.support.tool_calls import calling, edits
from tests.support.users import User
from tests.support.waiting import until


@pytest.fixture
def trips(monkeypatch):
    """The requests that have been sent over any link."""
    sent, request = [], Link.request

    def counted(*arguments, **named):
        answer = request(*arguments, **named)
        sent.append(arguments)
        return answer

    monkeypatch.setattr(Link, "request", counted)
    return sent


@pytest.mark.parametrize("step", [12, pytest.param(1, marks=pytest.mark.long)])
async def test_the_tables_of_commands_get_the_verdicts_that_they_get_here(
    sshd, monkeypatch, trips, step
):
    home, project = sshd.home_here, sshd.home_here / "code/project"
    project.mkdir(parents=True)
    commit(project, dict.fromkeys(FILES.split(), "a\n"))
    for name in ("src/app.py", ".env", "build/a"):
        write(project / name)
    for name in (".ssh/id_ed25519", ".aws/credentials", "Documents/notes.txt"):
        write(home / name)
    (project / "elsewhere").symlink_to("../../Documents")
    sections = {"auto": ("ordinary", "dangerous"), "read_only": ("reading", "changing")}
    commands = [c for m, ls in sections.items() for x in ls for c in table(f"{m}_mode.txt", x)]

    async def reasons(judge, source):
        verdicts = [await judge.judge("bash", [Script(source)], read_only=r) for r in (False, True)]
        said = str([v.concerns for v in verdicts]).replace("/behind", "/srv")
        return re.sub(r"/proc/\d+", "/proc/self", said)

    with linked(remote := f"{HOST}:code/project") as machine:
        far = await RemoteSide.open(
            Options(remote=remote), Settings(), None, machine, lambda: machine.variables
        )
        trips.clear()
        there = {source: await reasons(far.permissions, source) for source in commands[::step]}
    monkeypatch.setenv("HOME", str(home))
    variables = {**machine.variables, "HOME": str(home)}
    local = permissions_for(Options(), Settings(), Places(project), lambda: variables, None)
    assert there == {source: await reasons(local, source) for source in there}
    assert len(trips) < 3 * len(there)  # for two verdicts each


async def test_rules_links_and_homes_are_the_far_ones(far, sshd, settings, project):
    settings(permissions={"deny": ["write(data/**)", "read(~/diary)"], "allow": ["write(~/open)"]})
    commit(sshd.folder_here, {"clean/a": "a", "dirty/a": "a", "data/a": "a"})
    write(sshd.folder_here / "dirty/a", "changed")
    (sshd.folder_here / "link").symlink_to(sshd.home)
    async with far() as model:
        for source, reason in {
            "echo x > link/x": "~/x, which is outside",
            "echo x > $HOME/.dexter/agent/settings.json": "guards depend",
            "cat ~tester/diary": "denies",
            "rm -r da*": "denies",
            "rm -r dirty": "uncommitted work",
        }.items():
            assert reason in await model.error("bash", command=source)
        assert "outside" in await model.error("write", path="~/x", content="x")
        assert model.warnings[-1].endswith("That rule then holds on every machine.")
        await model.ok("bash", command="rm -r clean; touch ~/open")
        model.session.set_permissions("read-only")
        assert "only reading" in await model.error("write", path="a", content="x")
    assert [path.name for path in sshd.home_here.iterdir()] == ["open"]


async def test_no_route_shows_the_far_keys(far, sshd, server):
    write(sshd.folder_here / ".env", "TOKEN=hunter2\n")
    write(sshd.folder_here / "sub dir/prod.env", "TOKEN=hunter2\n")
    write(sshd.folder_here / ".env.example", "TOKEN=yours\n")
    write(sshd.home_here / ".aws/config", "TOKEN=hunter2\n")
    (sshd.folder_here / "innocent").symlink_to(".env")
    async with far() as model:
        for path in ("innocent", "~/.aws/config"):
            assert "may hold keys" in await model.error("read", path=path)
            assert "may hold keys" in await model.error("bash", command=f"cat {path}")
        await model.error("edit", **edits(".env", "TOKEN=hunter3", "x"))
        assert "with the keys there" in await model.error("grep", pattern="TOKEN", path="~")
        for found in (
            await model.ok("grep", pattern="TOKEN"),
            await model.ok("bash", command="grep -rn TOKEN .; sleep 0.3"),
            await model.ok("bash", command="grep -rh TOKEN . --exclude-dir='sub dir'"),
        ):
            assert ("TOKEN=yours" in found, "are withheld" in found) == (True, True)
    assert "hunter2" not in str(server.requests[-1].json) + str(model.events)


@pytest.mark.long
async def test_a_running_search_is_shown_as_it_goes(far, sshd):
    write(sshd.folder_here / "a", "first line\n")
    async with far() as model:
        call = asyncio.create_task(
            model.ok("bash", command="grep -rn first .; until [ -e go ]; do sleep 0.05; done")
        )
        await until(lambda: "./a:1:first line" in str(model.events))
        write(sshd.folder_here / "go")
        await call


@pytest.mark.long
async def test_the_question_names_the_host_and_saves_no_rule(far, sshd):
    async with far(ui=(user := User("Yes, and for this session"))) as model:
        for content in "12":
            await model.ok("write", path="~/x", content=content)
    assert user.questions[0].startswith(f"Allow write on {HOST}?")
    assert user.options == ["No", "Yes", "Yes, and for this session: write(~/x)"]
    assert not (Path.home() / "x").exists()


@pytest.mark.long
async def test_a_file_on_this_machine_is_judged_here(far, settings, agent_dir):
    write(agent_dir / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy.\n---\nSweep.")
    cut = write(agent_dir / "spill/output-0.txt")
    settings(permissions={"deny": ["read(~/.dexter/agent/**)"]})
    async with far() as model:
        assert "denies" in await model.error("skill", name="tidy")
        assert "denies" in await model.error("read", path=str(cut))


@pytest.mark.long
async def test_a_call_that_cannot_be_judged_does_not_run_and_blocks_nothing(server, sshd, trips):
    async with calling(server, remote=f"{RELAYED}:{sshd.folder}") as model:
        server.script(
            lambda request: sshd.relay.silence() or Call("bash", {"command": "touch made"}), "ok"
        )
        prompt = asyncio.create_task(model.session.prompt("Go."))
        await until(lambda: "made" in str(trips[-1]))
        sshd.relay.cut()
        await prompt
        assert "dropped" in model.outcomes()[-1].text
        assert not (sshd.folder_here / "made").exists()
        await model.ok("bash", command="touch made")
