"""Finding pi's extensions, and what happens when they or Node misbehave."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest

from dexter import Limits, Options, open_session
from dexter.extensions.pi_bridge import link, node
from dexter.runtime.loading import find_project
from dexter.system import pids
from dexter.testing import Call, Reply
from tests.support import peers
from tests.support.command import dexter, json_lines, start
from tests.support.pi_extensions import command, extension, says, tool, using
from tests.support.requests import tool_names, tool_results, user_texts
from tests.support.waiting import until, wait_until

WRITE = Call("write", {"path": "a.txt", "content": "a"})
DETACHES = """const { spawn } = await import("node:child_process");
    const child = spawn("sleep", ["100"], { detached: true, stdio: "ignore" });
    await new Promise((resolve) => child.on("spawn", resolve));"""


@pytest.fixture(autouse=True)
def with_pi():
    peers.program("pi")


def programs(monkeypatch, **scripts):
    """A PATH with nothing else."""
    (folder := Path.home() / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


def test_they_are_found_where_ours_are_and_share_one_process(server, agent_dir, settings, project):
    files = {
        "file": agent_dir / "extensions/a.ts",
        "index": agent_dir / "extensions/b/index.js",
        "manifest": agent_dir / "extensions/c/src/main.ts",
        "project": project / ".dexter/extensions/d.ts",
        "settings": agent_dir / "more/e.mjs",
        "package": agent_dir / "kit/extensions/f/index.ts",
        "flag": project / "g.ts",
    }
    for name, path in files.items():
        extension(path, says(name))
    (agent_dir / "extensions/c/package.json").write_text('{"pi": {"extensions": ["src/main.ts"]}}')
    for other in ("extensions/b/part.js", "extensions/off.ts", "kit/extensions/f/part.ts"):
        (agent_dir / other).write_text("throw new Error('not an extension')")
    settings(extensions=["more", "-extensions/off.ts"], packages=["./kit"])
    done = dexter("--approve", "-e", "g.ts", "-p", *(f"/{name}" for name in files))
    said = done.stderr.split()
    assert done.returncode == 0 and len(said) == len(files) and len(set(said)) == 1, done.stderr
    assert not pids.members(int(said[0]))


def test_node_starts_only_for_a_trusted_extension(server, monkeypatch, project):
    programs(monkeypatch, node=f": > {project}/ran")
    extension(".dexter/extensions/a.ts", "")
    server.script("Hi.")
    assert dexter("-p", "Hi").stdout == "Hi.\n" and not Path("ran").exists()


@pytest.mark.parametrize("old", [False, True])
async def test_without_a_fit_node_there_is_one_warning(server, monkeypatch, old):
    fake = extension("old.cjs", "")
    fake.write_text('Object.defineProperty(process.versions, "node", { value: "20.1.0" })')
    programs(monkeypatch, **{"node": f'exec {peers.program("node")} -r {fake} "$@"'} if old else {})
    server.script("Hi.")
    async with using(extension("a.ts", ""), extension("b.ts", "")) as user:
        await user.say("Hi")
    (warning,) = user.warned
    assert ("is version 20.1.0" if old else "not on the PATH") in warning
    assert "a.ts" in warning and "b.ts" in warning and "Node.js 22.19" in warning


async def test_without_pi_those_load_that_import_only_its_types(server, monkeypatch):
    programs(monkeypatch, node=f'exec {peers.program("node")} "$@"')
    types = 'import type { X } from "@earendil-works/pi-coding-agent"; const n: number = 7;'
    plain = extension("a.ts", says("n", "n"), types)
    async with using(plain, extension("b.ts", "", 'import { Type } from "typebox";')) as user:
        await user.say("/n")
    (warning,) = user.warned
    assert user.told == ["7"] and "b.ts" in warning and "typebox, which comes with pi" in warning


def test_a_flag_is_parsed_and_a_print_stays_out_of_the_stream(server):
    flag = 'pi.registerFlag("mood", { type: "string", description: "\\x1b[2JGlad" });'
    flag += 'console.log("\\x1b[2Jloading");'
    asks = command("go:on", 'console.log("{"); pi.sendUserMessage(`/${pi.getFlag("mood")}`)')
    Path("a.ts").write_bytes(
        b"\xef\xbb\xbf" + extension("a.ts", flag + asks).read_bytes().replace(b"\n", b"\r\n")
    )
    server.script("Fine.")
    done = dexter("-e", "a.ts", "--mood", "goal", "--mode", "json", "/go:on")
    assert done.returncode == 0 and done.stderr.split() == ["loading", "{"]
    assert user_texts(server.requests[0]) == ["/goal"]
    assert "Fine." in json.dumps(json_lines(done.stdout))
    assert " Glad" in dexter("-e", "a.ts", "--help").stdout


async def test_one_that_cannot_load_is_named_and_the_rest_go_on(server, monkeypatch):
    faults = {
        "pi.registerProvider, which Dexter lacks": 'pi.registerProvider("p", {})',
        "the event project_trust, which Dexter lacks": 'pi.on("project_trust", () => {})',
        "ParseError": "((",
        "it ended Node": "process.exit(1)",
        "is not a name": tool("no spaces", ""),
    }
    bad = [extension(f"{n}.ts", says(f"c{n}") + body) for n, body in enumerate(faults.values())]
    shortcut = 'pi.registerShortcut("ctrl+x", {});'
    async with using(*bad, extension("good.ts", says("ok", "1") + shortcut)) as user:
        await user.say("/ok")
        assert not {f"c{n}" for n in range(len(bad))} & user.series.extensions.all.commands.keys()
    assert user.told == ["1"] and "good.ts goes without pi.registerShortcut" in user.warned.pop()
    for path, fault, warning in zip(bad, faults, user.warned, strict=True):
        assert f"{path} did not load" in warning and fault in warning


async def test_one_that_hangs_while_it_loads_is_left_out(server, monkeypatch):
    def next_offer(self):
        with monkeypatch.context() as patch:
            patch.setattr(node, "LOAD_SECONDS", 0)
            return usual(self)

    usual = node.Node.next_offer
    monkeypatch.setattr(node.Node, "next_offer", next_offer)
    async with using(extension("a.js", "for (;;);")) as user:
        assert "a.js did not load: it took 0 s" in user.warned[0]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("throw new Error('broken')", "broken"),
        ("process.kill(process.pid, 'SIGKILL')", "guards tool calls"),
        ("return new Promise(() => {})", "no answer"),
        ("for (;;);", "no answer"),
    ],
)
@pytest.mark.sampled(2)
async def test_a_guard_that_fails_lets_no_call_through(server, monkeypatch, fault, reason):
    server.script(Reply(calls=[WRITE, WRITE]), "Blocked.")
    async with using(extension("a.js", f'pi.on("tool_call", () => {{ {fault} }})')) as user:
        if reason == "no answer":
            monkeypatch.setattr(link, "HANDLER_SECONDS", 0)
            monkeypatch.setattr(link, "PING_SECONDS", 0)
        assert (await user.say("Write")).answer == "Blocked."
    first, second = tool_results(server.requests[-1])
    assert reason in first and "was blocked" in second and not Path("a.txt").exists()


async def test_after_a_crash_the_session_goes_on_and_a_reload_mends_it(server):
    body = tool("crash", "process.exit(3)") + 'pi.on("tool_result", () => {});' + says("pid")
    stray = 'pi.on("session_start", () => void setTimeout(() => { throw new Error("late") }));'
    server.script(Call("crash"), WRITE, "Done.")
    async with using(extension("a.js", body + stray)) as user:
        await until(lambda: user.warned)
        await user.say("Go")
        assert "has ended" in tool_results(server.requests[-1])[0] and Path("a.txt").exists()
        late, crashed = user.warned
        assert "a.js failed: Error: late" in late and "has crashed; /reload" in crashed
        await user.series.put_away()
        await user.say("/pid")


async def test_an_abort_reaches_a_tool_and_keeps_its_progress(server):
    waits = """signal.addEventListener("abort", () => ctx.ui.notify("aborted"));
        update({ content: [{ type: "text", text: "half" }] }); await new Promise(() => {});"""
    server.script(Call("wait"))
    async with using(extension("a.js", tool("wait", waits))) as user:
        run = asyncio.create_task(user.session.prompt("Go"))
        await until(lambda: any(e.type == "tool_execution_update" for e in user.events))
        user.session.abort()
        assert (await run).status == "aborted" and "half" in user.session.messages[-1].content[
            0
        ].text
        await until(lambda: user.told == ["aborted"])


async def test_handlers_change_calls_results_and_requests_and_can_compact(server, settings):
    body = """
        pi.on("tool_call", (event) => { event.input.path = "b.txt" });
        pi.on("tool_result", () => ({ content: [{ type: "text", text: "new \\ud800\\u2028" }] }));
        pi.on("before_provider_request", ({ payload }) => ({ ...payload, user: "me" }));
        pi.on("session_before_compact", () => ({ compaction: { summary: "Mine." } }));
        pi.on("turn_end", (event, ctx) => event.turnIndex == 1 && ctx.compact());
        pi.on("session_compact", (event, ctx) => ctx.ui.notify(event.compactionEntry.summary));"""
    settings(compaction={"keepRecentTokens": 10})
    server.script("long " * 2000, WRITE, "Done.")
    async with using(extension("a.js", body)) as user:
        await user.say("Talk")
        await user.say("Write")
    assert Path("b.txt").exists() and tool_results(server.requests[-1]) == ["new \ufffd\u2028"]
    assert server.requests[-1].json["user"] == "me" and "Mine." in user.told[0]


async def test_node_has_no_key_and_its_requests_count(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-node-0123456789")
    asks = 'await complete(ctx.model, { messages: [{ role: "user", content: "Hi" }] })'
    body = says("env", "JSON.stringify([process.env, ctx.model])")
    body += says("ask", f"({asks}).content[0].text") + says("around", "stream()")
    body += says("api", "getApiProvider()")
    # Were these to hear of the extension's own request, there would be no end.
    for event in ("before_provider_request", "after_provider_response"):
        body += f'pi.on("{event}", async (_, ctx) => void ({asks}));'
    top = 'import { complete, stream, getApiProvider } from "@mariozechner/pi-ai";'
    path = extension("a.ts", body, top)
    server.script("Hello.")
    async with using(path) as user:
        await user.say("/env")
        await user.say("/ask")
        assert "sk-not" not in user.told[0] and "scripted-key" not in user.told[0]
        assert user.told[1] == "Hello." and user.session.usage.requests == 1
        assert "needs stream, which Dexter lacks" in (await user.session.prompt("/around")).error
        assert "needs getApiProvider" in (await user.session.prompt("/api")).error
    async with using(path, limits=Limits(max_cost=1e-9)) as user:
        assert "--max-cost" in (await user.session.prompt("/ask")).error
    assert len(server.requests) == 1


async def test_rules_hold_for_a_tool_that_replaces_ours_and_for_its_inner_calls(server, settings):
    settings(permissions={"deny": ["read(private.txt)"]})
    Path("private.txt").write_text("private")
    inner = 'return (await ctx.executeTool("grep", { pattern: "p", path: "private.txt" })).result'
    body = tool("read", "return { content: [] }") + tool("inner", inner)
    as_pi_reads = ["private.txt", "@private.txt", f"@file://{Path.cwd()}/priv%61te.txt"]
    calls = [*(Call("read", {"path": path}) for path in as_pi_reads), Call("inner")]
    server.script(Reply(calls=calls), "No.")
    async with using(extension("a.js", body)) as user:
        await user.say("Go")
    assert ["read(private.txt)" in text for text in tool_results(server.requests[-1])] == [True] * 4


async def test_in_the_sandbox_bash_stays_ours(server):
    peers.program("bwrap")
    body = tool("bash", "") + says("touch", '(await pi.exec("touch", [rest])).code')
    server.script(Call("bash", {"command": "echo ours"}), "Done.")
    async with using(extension("a.js", body), sandbox=True) as user:
        await user.say("Go")
        await user.say(f"/touch {Path.home()}/outside")
    assert "ours" in tool_results(server.requests[-1])[0] and "leave the sandbox" in user.warned[0]
    assert not (Path.home() / "outside").exists()


@pytest.mark.parametrize("breaks", [False, True])
@pytest.mark.sampled(1)
async def test_a_child_has_its_parents_guards_and_none_of_its_commands(server, breaks):
    note = 'import { appendFileSync as note, existsSync as has } from "node:fs";'
    fails = 'if (has("guards")) throw new Error("no");' * breaks
    blocks = 'pi.on("tool_call", (event) => ({ block: event.toolName == "write" }))'
    guard = extension("a.js", f'{fails} note("guards", "x"); {blocks}', note)
    commands = extension("b.js", 'note("commands", "x");' + says("pid"), note)
    server.script(Call("subagent", {"task": "Write"}), WRITE, "Blocked.", "Done.")
    async with open_session(Options(extensions=[guard, commands])) as session:
        assert (await session.prompt("Go")).answer == "Done."
    assert ("did not load here" if breaks else "refused it") in tool_results(server.requests[2])[0]
    assert Path("commands").read_text() == "x" and not Path("a.txt").exists()


async def test_a_child_is_blocked_if_the_project_of_a_guard_has_lost_its_trust(server, project):
    guard = extension(".dexter/extensions/a.js", 'pi.on("tool_call", () => {})')
    find_project(project, None).trust.decide(True)
    server.script(Call("subagent", {"task": "Write"}), WRITE, "Blocked.", "Done.")
    async with using() as user:
        extension(guard, "")
        await user.say("Go")
    assert "did not load here" in tool_results(server.requests[2])[0]


async def test_a_message_steers_the_run_and_a_child_lacks_the_tools_that_are_off(server):
    off = 'pi.setActiveTools(pi.getActiveTools().filter((name) => name != "write"));'
    body = command("off", off + 'pi.sendUserMessage("Go"); pi.sendUserMessage("Quickly")')
    server.script(Call("subagent", {"task": "Write"}), "I cannot.", "Done.")
    async with open_session(Options(extensions=[extension("a.js", body)])) as session:
        assert (await session.prompt("/off")).answer == "Done."
    assert {"write", "edit"} & set(tool_names(server.requests[1])) == {"edit"}
    assert user_texts(server.requests[2]) == ["Go", "Quickly"]


def test_a_busy_node_ends_when_we_are_killed(server):
    spins = "ctx.ui.notify(`${process.pid} ${child.pid}`); for (;;);"
    extension("a.js", command("spin", DETACHES + spins))
    with start("-e", "a.js", "-p", "/spin") as process:
        node, detached = map(int, process.stderr.readline().split())
        os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not pids.members(node) and not pids.members(detached))


async def test_nothing_outlives_its_session_or_a_reload_without_one(server):
    path = extension("a.js", command("go", DETACHES + "ctx.ui.notify(child.pid)"))
    path.write_text(f"console.log(process.pid); {path.read_text()}")
    async with using(path) as user:
        await user.say("/go")
        await user.series.put_away()
        user.series.reload()
    assert len(user.told) == 4 and not any(pids.members(int(pid)) for pid in user.told)


async def test_after_an_abort_no_handler_starts_a_run_or_holds_up_the_next(server):
    body = """let first = true;
        pi.on("agent_start", (_, ctx) => first && ctx.ui.confirm("Wait?"));
        pi.on("agent_settled", (_, ctx) => {
            if (first) pi.sendUserMessage("More");
            first = false; ctx.ui.notify(ctx.isIdle()) });"""
    server.script("One.", "Two.")
    async with using(extension("a.js", body)) as user:
        run = asyncio.create_task(user.session.prompt("Go"))
        await until(lambda: user.asked and user.session.usage.requests)
        user.session.abort()
        await until(lambda: user.told and run.done())
        assert user.told == ["true"] and (await user.say("Next")).answer == "Two."
    assert user_texts(server.requests[-1]) == ["Go", "Next\n\nMore"]


async def test_a_command_that_another_has_sent_can_wait_for_idleness(server):
    sends = command("a", 'pi.sendUserMessage("/b", { expandPromptTemplates: true })')
    waits = command("b", 'await ctx.waitForIdle(); ctx.ui.notify("idle")')
    async with using(extension("a.js", sends + waits)) as user:
        await user.say("/a")
    assert user.told == ["idle"]


def test_trust_covers_what_an_extension_imports_by_path(project):
    extension(".dexter/extensions/a.ts", "", 'import { b } from "../../lib/b.js";')
    extension("lib/b.ts", "", "const c = require('./c'); import './b';")
    extension("lib/c/index.js", "")
    for changed, decision in [("lib/other.ts", True), ("lib/c/index.js", None), ("lib/c.ts", None)]:
        find_project(project, None).trust.decide(True)
        extension(changed, "changed")
        assert find_project(project, None).trust.decision is decision
