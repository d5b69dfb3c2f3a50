"""`make release-samples`: has this Dexter write each sample that its minor version still lacks.

Each test is one sample. It runs under pytest for the clean home and the scripted server. What users
write by hand is written here, and all else by Dexter.
"""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from dexter import __version__
from dexter.agent.session.log import SessionLog
from dexter.frontends.tui.editor.history import History
from dexter.guard.trust import Trust
from dexter.runtime.remote import Remote
from dexter.system import services
from dexter.system.paths import Place
from dexter.testing import Call, Failure, Reply
from tests.release import freezing
from tests.support import builds, evals, keychain, roadmaps, vortices
from tests.support.cluster import cluster  # noqa: F401
from tests.support.command import dexter, json_lines, start
from tests.support.fanouts import fanout, listed, statuses
from tests.support.mcp import BROWSER, OnHttp
from tests.support.packages import extension_text, skill_text
from tests.support.repos import commit, write
from tests.support.rewinds import Rewinds
from tests.support.swarms import HANG, bash, by_prompt, parallel, tree_of
from tests.support.temporal import temporal  # noqa: F401
from tests.support.tool_calls import calling
from tests.support.users import User
from tests.support.waiting import wait_until

OPEN = ("--permissions", "unrestricted")
_KILLED_WHILE_APPLYING = """import os, sys
from dexter.swarm.cluster.transfer import applying
applying._take = lambda *step: os.kill(os.getpid(), 9)
from dexter.cli.entry import run_and_exit
run_and_exit(sys.argv[1:])"""


@pytest.fixture(autouse=True)
def keep(request, tmp_path, server):
    """Call it last, with the commands whose JSON later releases must still print."""
    release, name = __version__.rpartition(".")[0], request.node.name.removeprefix("test_")
    if (sample := freezing.FOLDER / release / f"{name}.txt").exists():
        pytest.skip("a sample is never taken twice")

    def keep(*commands):
        printed = {words: json_lines(ok(*words.split()).stdout) for words in commands}
        write(tmp_path / "printed.json", json.dumps(printed))
        assert not Place.DEBUG_LOG.path.exists(), Place.DEBUG_LOG.path.read_text()
        top = tmp_path.resolve()
        write(sample, freezing.freeze(top, freezing.blanks(top, server)))

    return keep


def ok(*words, **options):
    done = dexter(*words, **options)
    assert done.returncode == 0, done.stderr
    return done


def killed(process, when):
    """With all below it and at one stroke, so that none of them clears up."""
    with process:
        wait_until(when)
        tree = tree_of(process.pid)
        for number, pid in itertools.product((signal.SIGSTOP, signal.SIGKILL), tree):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        process.communicate()


async def test_session(keep, server, settings, project):
    commit(".", {"a.txt": "before\n", "AGENTS.md": "Keep it short.\n"})
    settings(compaction={"keepRecentTokens": 1}, modelRouting={})
    user = User("Keep")
    async with calling(server, model="dexter/auto", permissions="unrestricted", ui=user) as model:
        say = model.session.prompt
        server.script(Reply("Noted. " * 200, input_tokens=9000, cached_tokens=8000))
        await say("The harbour is called Vík.")
        server.script(Reply("Noted too.", input_tokens=9500))
        await say("It freezes in winter.")
        server.otherwise = "The harbour Vík freezes."
        assert await model.session.compact()
        await model.ok("read", path="a.txt")
        await model.ok("write", path="a.txt", content="after\n")
        server.script(parallel("Count the boats."), "Seven boats.", "There are seven.")
        await say("Ask a subagent.")
        write("AGENTS.md", "Keep it shorter.\n")
        server.script(Failure(400, "Invalid signature in thinking block"), "Mended.")
        await say("Think again.")
        await say("/plan")
        await say("Plan the crossing.")
    rewinds = Rewinds(project, SessionLog.resume(model.session.transcript))
    await rewinds.rewind()
    await rewinds.undo()
    await rewinds.checkpoints.close()
    leaf = rewinds.log.leaf
    for entry in (rewinds.prompts[0], leaf):
        rewinds.log.move(entry)
    rewinds.log.close()
    write("../sent.json", json.dumps(server.requests[-1].json["messages"][1:]))
    keep("usage --json")


async def test_learning(keep, server):
    commit(
        ".", {"verify.sh": "grep -q on mode || { echo 'error: it is off'; exit 1; }", "mode": ""}
    )
    async with calling(server, permissions="unrestricted", ui=User(), save=False) as model:
        await model.error("bash", command="sh verify.sh")
        await model.ok("bash", command="echo on > mode")
        await model.ok("bash", command="sh verify.sh")
        await model.ok("learning_graph", action="record_heal", cause="Ships off", remedy="Turn on")
        await model.ok("memory", action="add", content="Staging is slow.")
        await model.ok("memory", action="add", content="Deploys need a tag.")
        await model.ok("memory", action="add", target="user", content="Prefers tabs.")
        await model.ok(
            "skill_manage", action="create", name="ship", description="Go", content="Tag"
        )
        await model.ok("skill", name="ship")
        server.otherwise = "Fine."
        await model.session.prompt("/goal Reach the harbour.")
        await model.session.prompt("/cron add 0 0 29 2 * Mend it --check sh verify.sh")
        await model.session.prompt("/cron pause 1")
    for prompt in ("first prompt", "second\nprompt"):
        History().add(prompt, keep=True)
    Remote.parse("user@example.invalid:/srv/app").stand_in()
    keep("skills --json")


def test_credentials(keep, monkeypatch):
    ok("login", "openai", "--file", stdin="sample-key-in-a-file")
    ok("secret", "set", "IN_FILE", "--file", stdin="sample-secret-in-a-file")
    keychain.install(monkeypatch)
    ok("login", "groq", stdin="sample-key-in-a-keychain")
    ok("secret", "set", "IN_KEYCHAIN", stdin="sample-secret-in-a-keychain")
    keep()


def test_mcp(keep, monkeypatch):
    monkeypatch.setenv("BROWSER", BROWSER)
    with OnHttp(guarded=True) as far:
        ok("mcp", "add", "far", "--url", far.entry["url"])
        ok("mcp", "login", "far")
        write("../tokens.json", json.dumps(sorted(far.tokens)))
    ok("mcp", "add", "near", "--env", "DEPTH=3", "--", "sample-server", "--quiet")
    keep()


async def test_customising(keep, server, agent_dir, tmp_path):
    own = {
        "SYSTEM.md": "You keep a lighthouse.\n",
        "APPEND_SYSTEM.md": "Answer briefly.\n",
        "extensions/own.py": extension_text("own", "'From the user.'"),
        "agents/pilot.md": "---\nname: pilot\ndescription: Steers.\ntools: read, ls\n---\nSteer.\n",
        "skills/moor/SKILL.md": skill_text("moor"),
        "skills/sink/SKILL.md": skill_text("sink"),
        "prompts/greet.md": "---\ndescription: Greets.\n---\nGreet $1.\n",
        "themes/sea.json": '{"vars": {"deep": "#003366"}, "colors": {"accent": "deep"}}\n',
        "keybindings.json": '{"app.interrupt": ["ctrl+q"]}\n',
        "stages/plan.md": "Plan in one page.\n",
    }
    for name, text in own.items():
        write(agent_dir / name, text)
    ok("skills", "disable", "sink")
    commit(kit := tmp_path.resolve() / "kit", {"skills/chart/SKILL.md": skill_text("chart")})
    ok("install", f"git:file://{kit}")
    shutil.rmtree(kit)
    commit(".", {".dexter/extensions/near.py": extension_text("near", "'From the project.'")})
    Trust(folder := Path(".dexter").resolve(), [folder / "extensions"]).decide(True)
    keep("list --json")


def test_service(keep):
    with services.starting("sample", ["sleep", "60"], os.environ, {"model": "small"}):
        pass
    try:
        keep()
    finally:
        services.stop("sample")


def test_build(keep, server):
    builds.goal()
    commit(".")
    server.otherwise = builds.Builder("alpha")
    done = builds.build("--no-sandbox")
    assert done.statuses == {"alpha": "proven"}
    write("../report.json", json.dumps(done.report))
    ok("timeline", "promote", "--squash", "--no-sandbox")
    keep("usage --json", "timeline --json")


def test_keepalive(keep, server, schedulers, monkeypatch):
    """One item is done. The kill comes in the second's check, while an ignored file is hidden."""
    monkeypatch.setenv("PATH", f"{schedulers}:{os.defpath}")  # a schedule keeps it
    check = 'if test -e b.txt -a -e "$HOME/hold"; then touch "$HOME/held"; sleep 60; fi'
    files = {"check.sh": check, ".gitignore": "*.log\n"}
    roadmaps.plan(roadmaps.item("a"), roadmaps.item("b"), files=files)
    ok("keepalive", "install", "--every", 45, "--scheduler", "cron", "--no-sandbox")
    server.otherwise = roadmaps.Worker(b=[[bash("echo ok > b.txt; echo kept > notes.log")]])
    hold = write("~/hold")
    killed(roadmaps.started("--check", "sh check.sh"), Path("~/held").expanduser().exists)
    hold.unlink()
    ok("keepalive", "pause", "--all")
    keep("usage --json")


def test_vortex(keep, server):
    vortices.scored(5)
    server.otherwise = vortices.Improver(vortices.scoring(7), vortices.scoring(6))
    done = vortices.vortex(*vortices.EVAL, "--iterations", 2, "--eval-runs", 2)
    assert done.report, done.stderr
    write("../report.json", json.dumps(done.report))
    keep("usage --json", "timeline --json")


def test_fanout(keep, server):
    commit(".")
    server.otherwise = by_prompt(
        plain=["An answer."], value=[Call("submit", {"n": 3})], late=[Failure(400, "Not now.")]
    )
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    _, report = fanout(["plain", {"task": "value", "schema": schema}, "late"], "--max-cost", 5)
    assert statuses(report) == ["done", "done", "failed"]
    write("../report.json", json.dumps(report))
    keep("usage --json")


def test_worktree(keep, server):
    commit(".", {"a.txt": "text\n"})
    server.otherwise = by_prompt(work=[bash("echo half > half.txt"), HANG])
    tasks = write("../tasks.json", listed({"task": "work", "isolation": "worktree"}))
    killed(start("fanout", *OPEN, tasks), lambda: len(server.requests) == 2)
    keep("usage --json")


def test_cluster(keep, server, cluster):  # noqa: F811
    cluster.worker(*OPEN)
    server.otherwise = by_prompt(work=[bash("echo made > made.txt"), "Made it."])
    argv = [sys.executable, "-c", _KILLED_WHILE_APPLYING, "fanout", *OPEN, *cluster.flags]
    done = subprocess.run(argv, input=listed("work"), text=True, timeout=100)
    assert done.returncode == -signal.SIGKILL
    keep()


def test_eval(keep, server):
    evals.task("one")
    evals.task("two")
    server.otherwise = evals.agent("echo one > answer")
    done = evals.evaluate("--repeats", 1)
    assert [trial[2] for trial in evals.verdicts(done)] == [True, False], done.stderr
    write("../report.json", json.dumps(done.report))
    keep("usage --json")
