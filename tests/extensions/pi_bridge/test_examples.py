"""pi's own example extensions, from the installed package. Each check observes what one is for.

`make test-long` runs all, and `make test` those in `SHORT`.
"""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from dexter.frontends.tool_lines import ToolLines
from dexter.frontends.tui.commands.branches import _tree
from dexter.runtime.session_series import Stayed
from dexter.testing import Call, Reply
from scripts.peers import ROOT
from scripts.tmux import Tmux
from tests.support import peers
from tests.support.command import DEXTER
from tests.support.environment import OUTER
from tests.support.panes import at_shell
from tests.support.pi_extensions import examples, using
from tests.support.requests import system_prompt, tool_names, tool_results, user_texts
from tests.support.waiting import until

SHORT = ["plan-mode", "custom-compaction", "send-user-message", "git-merge-and-resolve", "todo"]
CHECKS = {}


def check(function):
    CHECKS[function.__name__.replace("_", "-")] = function


def names():
    return {path.stem for path in examples().iterdir() if path.name != "README.md"}


def example(name):
    return folder if (folder := examples() / name).is_dir() else folder.with_suffix(".ts")


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def repository():
    git("init", "-q", "-b", "main")
    git("config", "user.name", "A")
    git("config", "user.email", "a@example.org")
    commit("one\n")


def commit(text):
    Path("a.txt").write_text(text)
    git("add", "a.txt")
    git("commit", "-qm", text)


async def call(user, server, name, /, **arguments):
    """What the model gets for it."""
    server.script(Call(name, arguments), "Done.")
    await user.say("Go")
    return tool_results(server.requests[-1])[-1]


async def chat(user, server, text="Hi", answer="Hello."):
    """The request."""
    server.script(answer)
    await user.say(text)
    return server.requests[-1]


@contextmanager
def terminal(name, *arguments):
    peers.program("tmux")
    with Tmux(Path.cwd(), os.environ, 100, 30) as pane:
        pane.run(DEXTER, "-e", str(example(name)), *arguments)
        yield pane


def shown(user):
    end = next(e for e in reversed(user.events) if e.type == "tool_execution_end")
    return ToolLines(user.series.extensions.all.renderers, print).result(end.tool_name, end.result)


@check
async def auto_commit_on_exit(start, server):
    repository()
    async with start() as user:
        await call(user, server, "write", path="b.txt", content="b")
    assert git("log", "-1", "--format=%s") == "[pi] Done.\n" and not git("status", "--porcelain")


@check
async def bash_spawn_hook(start, server):
    (Path.home() / ".profile").write_text("FROM=profile\n")
    async with start(permissions="unrestricted") as user:
        assert "profile 1" in await call(user, server, "bash", command="echo $FROM $PI_SPAWN_HOOK")


@check
async def bookmark(start, server):
    async with start() as user:
        await chat(user, server)
        await user.say("/bookmark good")
    async with start(continue_latest=True) as user:
        assert _tree(user.series.controls.log)[-1].label == "[good] dexter: Hello."
        await user.say("/unbookmark")
        assert _tree(user.series.controls.log)[-1].label == "dexter: Hello."


@check
async def built_in_tool_renderer(start, server):
    Path("a.txt").write_text("x\ny\nz")
    async with start() as user:
        assert await call(user, server, "read", path="a.txt") == "x\ny\nz"
        assert shown(user) == "3 lines"


@check
async def claude_rules(start, server):
    Path(".claude/rules").mkdir(parents=True)
    Path(".claude/rules/tests.md").touch()
    async with start() as user:
        assert "- .claude/rules/tests.md" in system_prompt(await chat(user, server))


@check
async def commands(start, server):
    async with start() as user:
        user.answers = ["/commands", True]
        await user.say("/commands")
        assert user.told == [str(example("commands"))]
        assert any(option.startswith("/goal - ") for option in user.options)


@check
async def confirm_destructive(start, server):
    async with start() as user:
        await chat(user, server)
        user.answers, first = [False, "No", True], user.session.id
        for leave in (user.series.start_new, partial(user.series.fork, None)):
            with pytest.raises(Stayed):
                await leave()
        assert user.session.id == first
        await user.series.start_new()
        assert (await user.series.open()).session.id != first


@check
async def custom_compaction(start, server):
    models = Path.home() / ".dexter/agent/models.json"
    providers = json.loads(models.read_text())["providers"]
    flash = providers["scripted"]["models"][0] | {"id": "gemini-2.5-flash"}
    flash |= {"api": "openai-completions", "baseUrl": providers["scripted"]["baseUrl"]}
    providers["google"] = providers["scripted"] | {"models": [flash]}
    models.write_text(json.dumps({"providers": providers}))
    async with start(model="scripted/model") as user:
        await chat(user, server, answer="long " * 2000)
        await chat(user, server)
        server.script("Notes by Flash.")
        assert await user.session.compact()
        assert server.requests[-1].json["model"] == "gemini-2.5-flash"
        assert user.session.usage.requests == 3
        assert "Notes by Flash." in user_texts(await chat(user, server))[0]


@check
async def dirty_repo_guard(start, server):
    repository()
    async with start() as user:
        Path("a.txt").write_text("changed")
        user.answers = ["No"]
        with pytest.raises(Stayed):
            await user.series.start_new()
        assert "1 uncommitted" in user.asked[0]


@check
async def dynamic_resources(start, server):
    async with start() as user:
        assert "dynamic-resources" in system_prompt(await chat(user, server))
        text = example("dynamic-resources").joinpath("dynamic.md").read_text().split("\n")[-2]
        assert text and text in user_texts(await chat(user, server, "/dynamic"))[-1]


@check
async def dynamic_tools(start, server):
    async with start() as user:
        assert await call(user, server, "echo_session", message="a") == "[session] a"
        await user.say("/add-echo-tool late")
        assert await call(user, server, "late", message="b") == "[late] b"
        assert "late" in tool_names(server.requests[-1])


@check
async def entry_renderer(start, server):
    async with start() as user:
        await user.say("/status-card All green")
        assert user.told == ["[status] All green"]
        assert "All green" in user.session.transcript.read_text()
        assert user_texts(await chat(user, server)) == ["Hi"]


@check
async def event_bus(start, server):
    async with start() as user:
        await user.say("/emit over")
        assert user.told[-1] == "Event from /emit command: over"


@check
async def file_trigger(start, server):
    trigger = Path("/tmp/agent-trigger.txt")  # the example names it
    trigger.touch(exist_ok=False)
    try:
        async with start() as user:
            server.script("On it.")
            trigger.write_text("Run the tests")
            await until(lambda: user.events and user.events[-1].type == "agent_settled")
            assert user_texts(server.requests[0]) == ["External trigger: Run the tests"]
    finally:
        trigger.unlink()


@check
async def git_merge_and_resolve(start, server):
    repository()
    git("clone", "-q", ".", "../origin")
    git("remote", "add", "origin", "../origin")
    commit("theirs\n")
    git("push", "-q", "origin", "main:next")
    git("reset", "-q", "--hard", "HEAD~")
    commit("ours\n")
    git("branch", "-q", "--set-upstream-to", "origin/next")
    async with start(permissions="unrestricted") as user:
        mend = Call("bash", {"command": "echo both > a.txt && git commit -qam merged"})
        server.script("Done.", mend, "Merged.")
        assert (await user.say("Go")).answer == "Merged."
        assert "a.txt:1-5 (ours 2, theirs 4)" in user_texts(server.requests[-1])[-1]


@check
async def hello(start, server):
    async with start() as user:
        assert await call(user, server, "hello", name="Ada") == "Hello, Ada!"


@check
async def inline_bash(start, server):
    async with start() as user:
        request = await chat(user, server, "Is !{echo $((6 * 7))} !{echo no >&2; exit 3}?")
        assert user_texts(request) == ["Is 42 no?"] and "exit code 3" in user.told[0]


@check
async def input_transform(start, server):
    async with start() as user:
        await user.say("ping")
        assert user.told == ["pong"] and not server.requests
        assert user_texts(await chat(user, server, "?quick why"))[0].startswith("Respond briefly")


@check
async def input_transform_streaming(start, server):
    repository()
    Path("a.txt").write_text("changed\n")
    async with start() as user:
        assert "a.txt | 2" in user_texts(await chat(user, server, "Explain the diff"))[0]


@check
async def message_renderer(start, server):
    async with start() as user:
        await user.say("/status warn Low disk")
        assert user.told == ["[WARN] Low disk"] and not server.requests
        assert "Low disk" in "".join(user_texts(await chat(user, server)))


@check
async def model_status(start, server):
    async with start() as user:
        await user.session.set_model("scripted-anthropic/model")
        await until(lambda: any("scripted/model → scripted-anthropic" in t for t in user.told))
        assert user.statuses["model"].endswith(" model")


@check
async def permission_gate(start, server):
    Path("old").mkdir()
    async with start(permissions="unrestricted") as user:
        user.answers = ["No", "Yes"]
        assert "Blocked by user" in await call(user, server, "bash", command="rm -r old")
        assert Path("old").exists()
        await call(user, server, "bash", command="rm -r old")
        assert not Path("old").exists()


@check
async def pirate(start, server):
    async with start() as user:
        assert "PIRATE" not in system_prompt(await chat(user, server))
        await user.say("/pirate")
        assert "PIRATE MODE" in system_prompt(await chat(user, server))


@check
async def plan_mode(start, server):
    write = Call("write", {"path": "a.txt", "content": "a"})
    async with start(flags={"plan": True}) as user:
        user.answers = ["Execute"]
        server.script(Reply(calls=[write, Call("bash", {"command": "touch a.txt"})]))
        server.script("Plan:\n1. Write the first file", write, "Written. [DONE:1]")
        await user.say("Plan it")
        turned_off, blocked, written = tool_results(server.requests[-1])
        assert "turned write off" in turned_off and "not allowlisted" in blocked
        assert "a.txt" in written and Path("a.txt").read_text() == "a"
        told = ["PLAN MODE ACTIVE" in "".join(user_texts(r)) for r in server.requests]
        assert told == [True, True, False, False]
        assert "Plan Complete" in user.session.transcript.read_text()


@check
async def preset(start, server):
    review = {"provider": "scripted-anthropic", "model": "model", "tools": ["read"]}
    (folder := Path.home() / ".pi/agent").mkdir(parents=True)
    (folder / "presets.json").write_text(json.dumps({"review": review | {"instructions": "Pick."}}))
    async with start(flags={"preset": "review"}) as user:
        assert "turned bash off" in await call(user, server, "bash", command="true")
        request = server.requests[-1]
        assert request.api == "anthropic-messages" and system_prompt(request).endswith("Pick.")


@check
async def prompt_customizer(start, server):
    async with start(tools=["read"]) as user:
        prompt = system_prompt(await chat(user, server))
        assert "Use `read` for file" in prompt and "Use `bash` for file" not in prompt


@check
async def protected_paths(start, server):
    async with start(permissions="unrestricted") as user:
        assert "is protected" in await call(user, server, "write", path=".env", content="A=1")
        assert not Path(".env").exists()


@check
async def provider_payload(start, server):
    Path(".pi").mkdir()
    async with start() as user:
        await chat(user, server, "Log me")
    payload, _, response = Path(".pi/provider-payload.log").read_text().partition("[200]")
    assert "Log me" in payload and "text/event-stream" in response


@check
async def reload_runtime(start, server):
    server.script(Call("reload_runtime"))
    with terminal("reload-runtime", "Reload yourself") as pane:
        pane.wait_for("Reloaded.")


@check
async def rpc_demo(start, server):
    async with start() as user:
        user.answers = ["typed", "edited", "Block", False]
        for name in ("input", "editor", "prefill"):
            await user.say(f"/rpc-{name}")
        assert user.told[:2] == ["You entered: typed", "Editor submitted (1 lines)"]
        assert "rpc-demo" in user.draft and user.widgets["rpc-demo"][1] == "Loaded and ready."
        assert "Blocked by user" in await call(user, server, "bash", command="rm -r absent")
        assert user.statuses["rpc-demo"] == "Turn 2 done"
        with pytest.raises(Stayed):
            await user.series.start_new()


@check
async def send_user_message(start, server):
    async with start() as user:
        server.script("Four.")
        assert (await user.say("/ask 2 + 2?")).answer == "Four."
        request = await chat(user, server, "/askwith Why?")
        assert user_texts(request)[0] == "2 + 2?" and "concisely" in user_texts(request)[1]


@check
async def session_name(start, server):
    async with start() as user:
        await user.say("/session-name Parser")
        assert user.series.controls.name == "Parser"


@check
async def shutdown_command(start, server):
    server.script(Call("finish_and_exit"), "Goodbye.")
    with terminal("shutdown-command", "Finish") as pane:
        pane.wait_for("Goodbye.")
        at_shell(pane)


@check
async def ssh(start, server):
    """The stand-in for `ssh` runs the command here, where another folder is the far one."""
    (far := Path.home() / "far").mkdir()
    (far / "a.txt").write_text("far away")
    (program := Path.home() / "bin/ssh").write_text('#!/bin/sh\nshift\nexec sh -c "$1"\n')
    program.chmod(0o755)
    async with start(flags={"ssh": f"box:{far}"}, permissions="unrestricted") as user:
        assert await call(user, server, "read", path="a.txt") == "far away"
        assert str(far) in await call(user, server, "bash", command="pwd")
        assert (await user.series.controls.run_in_shell("cat a.txt", True)).output == "far away"


@check
async def status_line(start, server):
    async with start() as user:
        assert user.statuses["status-demo"] == "Ready"
        await chat(user, server)
        assert user.statuses["status-demo"] == "✓ Turn 1 complete"


@check
async def structured_output(start, server):
    given = {"headline": "H", "summary": "S", "actionItems": ["A"]}
    async with start() as user:
        server.script(Call("structured_output", given))
        assert (await user.say("Go")).output == given and len(server.requests) == 1


@check
async def system_prompt_header(start, server):
    async with start() as user:
        length = len(system_prompt(await chat(user, server)))
        assert user.statuses["system-prompt"] == f"System: {length} chars"


@check
async def timed_confirm(start, server):
    async with start() as user:
        user.answers = [True]
        for name in ("timed", "timed", "timed-signal"):
            await user.say(f"/{name}")
        assert user.told[:2] == ["Confirmed by user!", "Cancelled or timed out"]
        assert "timed out" in user.warned[-1]


@check
async def titlebar_spinner(start, server):
    server.script(Call("bash", {"command": "until [ -e go ]; do sleep 0.1; done"}), "Done.")
    with terminal("titlebar-spinner", "Work", "--permissions=unrestricted") as pane:
        await until(lambda: re.fullmatch("[⠋-⠿] π - project", pane.show("pane_title")))
        Path("go").touch()
        await until(lambda: pane.show("pane_title") == "π - project")


@check
async def todo(start, server):
    async with start() as user:
        await call(user, server, "todo", action="add", text="Parse")
        leaf = user.series.controls.log.leaf
        await call(user, server, "todo", action="add", text="Print")
    async with start(continue_latest=True) as user:
        assert await call(user, server, "todo", action="list") == "[ ] #1: Parse\n[ ] #2: Print"
        await user.series.controls.move(leaf)
        assert await call(user, server, "todo", action="list") == "[ ] #1: Parse"


@check
async def tool_override(start, server):
    (Path.home() / ".pi/agent").mkdir(parents=True)
    Path("secrets.toml").write_text("a = 1")
    async with start(permissions="unrestricted") as user:
        assert "Access denied" in await call(user, server, "read", path="secrets.toml")
        await user.say("/read-log")
        assert "BLOCKED" in user.told[-1]


@check
async def trigger_compact(start, server):
    async with start() as user:
        await chat(user, server, answer="long " * 2000)
        await chat(user, server)
        server.script("Notes.")
        await user.say("/trigger-compact the parser")
        assert "the parser" in json.dumps(server.requests[-1].json)
        await until(lambda: "Compaction completed" in user.told)


@check
async def truncated_tool(start, server):
    peers.program("rg")
    Path("a.txt").write_text("x\n" * 3000)
    async with start() as user:
        found = await call(user, server, "rg", pattern="x")
        assert "a.txt:1:x" in found and "Output truncated: showing 2000 of 3000" in found


@check
async def widget_placement(start, server):
    server.script("Hello.")
    with terminal("widget-placement", "Hi") as pane:
        pane.wait_for("Hello.")
        pane.type("my draft")
        pane.wait_for(partial(re.search, r"(?s)Above editor widget.*my draft.*Below editor widget"))


@check
async def with_deps(start, server):
    async with start() as user:
        assert "7200000" in await call(user, server, "parse_duration", duration="2h")


@pytest.mark.parametrize("name", sorted(CHECKS) if OUTER.get("DEXTER_PI_EXAMPLES") else SHORT)
@pytest.mark.sampled(1)
async def test_an_example_does_its_job(name, server, settings, monkeypatch):
    settings(compaction={"keepRecentTokens": 10})
    (Path.home() / "bin").mkdir()
    monkeypatch.setenv("PATH", str(Path.home() / "bin"), prepend=":")
    monkeypatch.setenv("TMPDIR", str(Path.home()))
    await CHECKS[name](partial(using, example(name)), server)


def test_half_of_them_have_a_check_and_the_docs_account_for_all():
    page = (ROOT / "docs/pi-extensions.md").read_text().partition("## pi's examples")[2]
    working, _, failing = page.partition("| Lacks |")
    assert set(re.findall(r"`([a-z-]+)`", working)) & names() == set(CHECKS)
    assert set(re.findall(r"`([a-z-]+)`", failing)) & names() == names() - set(CHECKS)
    assert f"{len(CHECKS)} of the {len(names())}" in working and 2 * len(CHECKS) >= len(names())
