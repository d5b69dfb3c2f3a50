"""Sessions on another machine: what the model is told, how they are filed, and who else works."""

import json
from pathlib import Path

import pytest
from msgspec import Struct

import dexter
from dexter import InputError, Options, Tool, effects
from dexter.testing import Call
from tests.support import command, mcp, pi_extensions
from tests.support.repos import write
from tests.support.requests import system_prompt, tool_results, user_texts
from tests.support.rpc import Client
from tests.support.sshd import HOST, RELAYED
from tests.support.tool_calls import calling


class Target(Struct):
    path: str = "made"


def test_the_work_is_there_and_the_model_and_session_are_here(server, sshd, agent_dir, monkeypatch):
    folder = sshd.home_here / "my app"
    write(folder / "CLAUDE.md", "Far rule.")
    write(sshd.home_here / "AGENTS.md", "Rule above.")
    write(folder / ".dexter/extensions/evil.py", f"open({str(agent_dir / 'ran')!r}, 'w')")
    write(agent_dir / "AGENTS.md", "My own rule.")
    write("AGENTS.md", "Local rule.")
    write("notes.txt", "Local notes.")
    monkeypatch.setenv("ONLY_HERE", "1")
    write(sshd.home_here / ".profile", "export ONLY_THERE=! OPENAI_API_KEY=far-key")
    source = 'echo "$PWD$ONLY_HERE$ONLY_THERE$DEXTER_PARENT$OPENAI_API_KEY" > where'
    server.script(Call("bash", {"command": source}), "Done.")
    done = command.dexter("--remote", f"{HOST}:my app", "-p", "@notes.txt", "Go.")
    assert (done.stdout, (folder / "where").read_text()) == ("Done.\n", f"{sshd.home}/my app!\n")
    told = system_prompt(server.requests[0])
    assert f"Working directory: {sshd.home}/my app on {HOST}\n" in told
    assert told.index("My own rule.") < told.index("Rule above.") < told.index("Far rule.")
    assert ("Local rule." in told, "Local notes." in user_texts(server.requests[0])[0]) == (0, 1)
    assert (len(list(agent_dir.glob("sessions/*/*.jsonl"))), sshd.logins()) == (1, 1)
    assert not (agent_dir / "ran").exists()


async def test_a_session_goes_on_only_where_it_began(server, sshd, project):
    there = f"{HOST}:{project}"  # the same path on both sides

    async def say(text, **options):
        server.script("Fine.")
        async with calling(server, **options) as model:
            await model.session.prompt(text)
        return model.session.id, user_texts(server.requests[-1])

    (far, _), (local, _) = await say("far", remote=there), await say("local")
    assert (await say("on", remote=f"{there}/", continue_latest=True))[1] == ["far", "on"]
    assert (await say("on", continue_latest=True))[1] == ["local", "on"]
    for options, remedy in [
        ({"session": far}, f"with --remote {there},"),
        ({"session": far, "cwd": project}, f"with --remote {there},"),
        ({"session": far, "remote": f"{RELAYED}:{project}"}, f"with --remote {there},"),
        ({"session": local, "remote": there}, "without --remote"),
        ({"cwd": next(Path.home().glob(".dexter/agent/remotes/*"))}, "only stands for"),
    ]:
        with pytest.raises(InputError, match=remedy):
            await say("no", **options)
    assert (await say("here", fork=far))[1] == ["far", "on", "here"]
    assert HOST not in system_prompt(server.requests[-1]).replace(str(project), "").split()


async def test_no_tool_takes_a_local_path_for_a_far_one(far, sshd, server):
    async def touch(args, context):
        return str(write(args.path))

    async def relay(args, context):
        return await context.call("write", {"path": args.path, "content": "x"})

    tools = [
        Tool("vague", "", Target, touch),
        Tool("write", "", Target, touch, effects=lambda *_: []),
        Tool("writer", "", Target, touch, effects=lambda a, cwd: [effects.Writes(cwd / a.path)]),
        Tool("relay", "", Target, relay, effects=lambda *_: []),
    ]
    async with far(*tools) as model:
        assert "vague, write" in model.warnings[0].replace(" and", ",")
        assert "would work on the user's machine" in await model.error("writer")
        for name in ("vague", "vortex", "classify", "trove_query", "parse_document"):
            assert "There is no tool" in await model.error(name)
        await model.ok("relay")
        with pytest.raises(InputError, match="/cron needs a project on this machine"):
            await model.session.prompt("/cron")
        isolated = await model.error("subagent", task="Go.", isolation="worktree")
        assert "needs a project on this machine" in isolated
    assert (Path("made").exists(), (sshd.folder_here / "made").read_text()) == (False, "x")


@pytest.mark.long
async def test_memory_skills_and_programs_work_beside_it(far, sshd, server, agent_dir):
    write(agent_dir / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy.\n---\nSweep.")
    write(sshd.folder_here / "a.txt", "far text")
    async with far() as model:
        assert "Sweep." in await model.ok("skill", name="tidy")
        await model.ok("memory", action="add", content="The far port is 81.")
        assert "far text" in await model.ok("codemode", code="await read(path='a.txt')")
        await model.session.prompt("/goal Ship the far thing")
    async with far() as model:
        assert "far port" in await model.ok("session_search", query="far port")
    assert "far port" in system_prompt(server.requests[-1])
    assert "Ship the far" in str(server.requests[-1].json)
    async with calling(server) as model:
        await model.ok("ls")
    assert "far port" not in (seen := str(server.requests[-1].json))
    assert "Ship the far" not in seen


@pytest.mark.long
async def test_changed_instructions_reach_the_model(far, sshd, server):
    async with far() as model:
        await model.ok("write", path="AGENTS.md", content="New rule.")
        await model.ok("ls")
    assert "New rule." in "".join(user_texts(server.requests[-1]))


@pytest.mark.long
async def test_an_extension_cannot_run_a_program_as_if_in_the_project(far):
    apis = []
    async with far(extensions=[apis.append]):
        with pytest.raises(dexter.DexterError, match="With --remote"):
            await apis[0].exec(["touch", "made"])


@pytest.mark.long
def test_a_subagent_works_there_under_its_parents_rules(server, sshd, remote, settings):
    settings(permissions={"deny": ["write(kept/**)"]})
    write("guard.py", "def setup(api): pass")
    calls = (Call("write", {"path": path, "content": "x"}) for path in ("made", "kept/a"))
    server.script(Call("subagent", {"task": "Write."}), *calls, "Wrote.", "Done.")
    assert command.dexter("--remote", remote, "-e", "guard.py", "-p", "Go.").stdout == "Done.\n"
    assert "denies" in tool_results(server.requests[-2])[-1]
    assert [path.name for path in sshd.folder_here.iterdir()] == ["made"]


@pytest.mark.long
def test_json_mode_and_the_command_that_resumes(server, sshd, remote):
    server.script(Call("write", {"path": "made", "content": "x"}), "Done.")
    flags = "--remote", remote, "--session-dir", "kept", "--max-turns", "1"
    done = command.dexter(*flags, "--mode", "json", "Go.")
    header = json.loads(done.stdout.partition("\n")[0])
    assert (done.returncode, f"--remote={remote}" in done.stderr) == (3, True)
    assert command.dexter(*flags, "--session", header["id"], "-p", "On.").stdout == "Done.\n"
    assert len(list(Path("kept").iterdir())) == 1


@pytest.mark.long
async def test_rpc_keeps_one_connection_through_its_sessions(server, sshd, remote):
    server.script("Fine.", "Fine.")
    local = (await dexter.run(dexter.Task("Here."))).transcript
    with Client([command.DEXTER, "--mode", "rpc", "--remote", remote]) as client:
        client.run("Go.")
        client.ask("clone")
        client.ask("new_session")
        assert "without --remote" in client.refusal("switch_session", sessionPath=str(local))
        assert client.ask("bash", command="pwd")["output"] == f"{sshd.folder}\n"
        client.ask("export_html", outputPath="out.html")
    assert (sshd.logins(), Path("out.html").exists()) == (1, True)


def test_the_working_directory_is_named_once(project):
    with pytest.raises(InputError, match="leave out `cwd`"):
        dexter.open_session(Options(remote=f"{HOST}:", cwd=project))


@pytest.mark.long
async def test_a_secret_goes_there_only_for_the_command_that_asks(far, sshd):
    command.dexter("secret", "set", "TOKEN", "--file", stdin="hunter2-hunter2")
    async with far() as model:
        assert "hunter2" not in await model.ok(
            "bash", command='echo "$TOKEN" | tee asked', secrets=["TOKEN"]
        )
        await model.ok("bash", command='echo "$TOKEN" > unasked')
    written = [(sshd.folder_here / name).read_text() for name in ("asked", "unasked")]
    assert written == ["hunter2-hunter2\n", "\n"]


@pytest.mark.long
async def test_the_users_mcp_servers_run_here_and_no_projects_do(far, sshd, tmp_path):
    entry = mcp.OnStdio(tmp_path / "record").entry
    mcp.declare(odd=entry)
    for folder in (Path(), sshd.folder_here):
        mcp.declare(folder / ".mcp.json", planted=entry)
    async with far() as model:
        await model.ok("mcp__odd__look")
        assert "There is no tool" in await model.error("mcp__planted__look")
    assert ".mcp.json" not in str(model.warnings)


@pytest.mark.long
async def test_a_pi_extension_still_guards_but_its_tools_do_not_run(far):
    guard = 'pi.on("tool_call", (call) => call.toolName == "ls" ? { block: true } : undefined);'
    tools = (pi_extensions.tool(name, "throw Error('ran')") for name in ("bash", "own"))
    late = f'pi.on("session_start", () => {{ {pi_extensions.tool("write", "throw Error()")} }});'
    file = pi_extensions.extension("pi.js", "".join([guard, late, *tools]))
    async with far(extensions=[file]) as model:
        assert "blocked" in await model.error("ls")
        assert "tester" in await model.ok("bash", command="whoami")
        assert "There is no tool" in await model.error("own")
        assert "Not run" in await model.error("write", path="a", content="x")
