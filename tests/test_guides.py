"""The shell blocks of each guide run in their order, and do what the guide says.

A block after `<!-- not run: REASON -->` is left out. `test_docs.py` still parses its commands."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from dexter.testing import Call, Reply
from scripts.peers import ROOT
from tests.support.builds import CHECK, Builder, checkpoints, goal, put
from tests.support.command import DEXTER, dexter
from tests.support.peers import program
from tests.support.repos import commit, git, write
from tests.support.roadmaps import Worker, branches
from tests.support.schedulers import stand_ins
from tests.support.swarms import bash, by_prompt, parallel, prompt_of, results_in
from tests.support.vortices import Improver, scoring

GUIDES = ROOT / "docs" / "guide"
_BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```sh\n((?s:.*?))^```", re.MULTILINE)
# Variables pass from one block to the next, as they do in a reader's shell.
_SHELL = """. "$0"; trap 'export -p > "$0"' EXIT; set -aeo pipefail\n"""


@pytest.fixture
def step(request, tmp_path, monkeypatch, dead_url):
    """A function that runs the next block of the guide that the test is named after, in a committed
    project whose check is `make test`. It returns all output. No block may be left over."""
    name = request.node.name.removeprefix("test_").replace("_", "-")
    text = (GUIDES / f"{name}.md").read_text()
    left = [block for skipped, block in _BLOCK.findall(text) if not skipped]
    variables = write(tmp_path / "variables", "")
    (stand_ins(tmp_path / "bin", monkeypatch) / "dexter").symlink_to(DEXTER)
    monkeypatch.setenv("https_proxy", dead_url)  # the guides name hosted providers
    write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    commit(".", {"README.md": "A project.\n", "Makefile": f"test:\n\t{CHECK.replace('$', '$$')}\n"})

    def run(typed="", code=0):
        argv = ["bash", "-c", _SHELL + left.pop(0), variables]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(argv, input=typed, text=True, timeout=100, **streams)
        assert done.returncode == code, done.stdout
        return done.stdout

    yield run
    assert left == []


def sent(server):
    return json.dumps(server.requests[-1].json)


def test_every_guide_has_its_test():
    tests = {f"test_{path.stem.replace('-', '_')}" for path in GUIDES.iterdir()}
    assert tests
    assert tests <= globals().keys()


def test_daily_use(step, server):
    step()
    server.script(bash("echo Mended. >> README.md"), "Fixed.", "It was a typo.")
    assert "It was a typo." in step()
    assert "Run `make test` before" in sent(server)
    assert prompt_of(server.requests[-1]).startswith("Find out why")
    server.script(put("review.txt", "Fine."), "Looks right.")
    step()
    assert "+Mended." in prompt_of(server.requests[-1])
    assert not Path("review.txt").exists()
    server.script(put("settings.toml", ""), "1. Write settings.toml.")
    assert "1. Write settings.toml." in step()
    assert not Path("settings.toml").exists()
    server.script(put("settings.toml", ""), "Moved.")
    step()
    assert Path("settings.toml").exists()
    assert re.search(rf"scripted/model +{len(server.requests)} .*\$", step())


def test_overnight(step, server):
    program("bwrap")
    commit(".", {"eval.sh": "sh code.sh\n", "code.sh": "echo 60\n"})
    server.otherwise = Builder()
    assert "proven" in step()
    assert git("branch", "--show-current").startswith("dex/")
    step()
    assert (git("branch", "--show-current"), git("show", "main:alpha.txt")) == ("main", "ok")
    server.otherwise = Worker(A1=[[put("CHANGELOG.md", "1.0\n")]])
    step()
    assert git("show", "main:ROADMAP.md").count("[x]") == 2
    assert git("log", "-2", "--format=%s").count("dex: tick") == 2
    step()
    server.otherwise = Improver(scoring(50), scoring(95))
    step()
    assert git("show", "main:code.sh") == "echo 95"
    morning = step()
    assert "30 minutes" in morning
    assert "plan:1" in morning
    (repository,) = json.loads(dexter("keepalive", "status", "--json").stdout)["repositories"]
    assert repository["schedule"] is None


@pytest.mark.long
def test_taking_work_back(step, server):
    program("bwrap")
    goal()
    server.otherwise = Builder()
    assert "plan:1" in step()
    first, tip = git("branch", "--show-current"), git("rev-parse", "HEAD")
    step()
    assert (checkpoints()[-1], git("rev-parse", first)) == ("plan:1", tip)
    server.otherwise = second = Builder()
    step()
    assert second.steps() == ["tasks", "implement", "verify", "learnings"]
    step()
    assert "only the standard library" in git("show", "main:specs/001-alpha/plan.md")
    assert first not in branches()
    assert tip in step()


@pytest.mark.long
def test_parallel_work(step, server):
    program("bwrap")
    server.otherwise = by_prompt(
        Review=[parallel("one", "two", agent="reviewer")],
        one=["No fault in one."],
        two=["No fault in two."],
        List=["Only main calls it."],
        Write=[put("CHANGELOG.md", "1.0\n"), "Written."],
    )
    assert re.search("No fault in one.*No fault in two", step(), re.DOTALL)
    report = step()
    assert report.index("Only main calls it.") < report.index("Written.")
    assert "dexter/task-" in report
    assert (git("status", "--porcelain"), Path("CHANGELOG.md").exists()) == ("", False)
    assert "+1.0" in step()
    assert git("show", "main:CHANGELOG.md") == "1.0"
    written = {"A1": [[put("CONTRIBUTING.md", "Do.\n")]], "A2": [[put("SECURITY.md", "Tell.\n")]]}
    server.otherwise = Worker(**written)
    step()
    assert git("show", "main:ROADMAP.md").count("[x]") == 2


@pytest.mark.long
def test_models(step, new_server, agent_dir):
    program("bwrap")
    server = new_server(otherwise="A small project, with a README and a Makefile.")
    redirected = {"providers": {"anthropic": {"baseUrl": server.url}}}
    write(agent_dir / "models.json", json.dumps(redirected))
    assert re.search(r"anthropic/claude-sonnet-5-5 .* ready", step(typed="made-up-key-1234\n"))
    assert re.search(r"tools\W+unproven", step())  # this model calls none
    assert "A small project" in step()
    assert server.requests[-1].json["model"] == "claude-opus-5-5"
    server.script(put("CHANGELOG.md", "1.0\n"), "Written.")
    assert re.search(r"^executer +1 ", step(), re.MULTILINE)
    assert [r.json["model"] for r in server.requests[-2:]] == [
        "claude-opus-5-5",
        "claude-sonnet-5-5",
    ]
    before = len(server.requests)
    assert set(re.findall(r", (\w+): failed", step())) == {"sonnet", "opus"}
    asked = {request.json["model"] for request in server.requests[before:]}
    assert asked == {"claude-opus-5-5", "claude-sonnet-5-5"}


def test_safety(step, server, tmp_path):
    program("bwrap")
    git("init", "-q", "--bare", tmp_path / "origin")
    git("remote", "add", "origin", tmp_path / "origin")
    push = bash("git push origin main")
    server.script(push, "I may not.")
    assert "bash(git push origin main)" in step()
    assert git("ls-remote", "origin") == ""
    server.script(put("migrations/001.sql", ""), push, "Pushed.")
    step()
    assert ("main" in git("ls-remote", "origin"), Path("migrations").exists()) == (True, False)
    write("~/.ssh/id_ed25519", "made-up-private-key")
    write("install.sh", "cat ~/.ssh/id_ed25519; touch installed")
    server.script(bash("sh install.sh"), "Installed.")
    step()
    assert (Path("installed").exists(), "made-up-private-key" in sent(server)) == (True, False)
    server.script(
        Call("bash", {"command": "echo $DEPLOY_TOKEN", "secrets": ["DEPLOY_TOKEN"]}), "Up."
    )
    step(typed="made-up-token-1234\n")
    assert results_in(server.requests[-1])[0].startswith("[dexter-masked:DEPLOY_TOKEN]")
    server.otherwise = lambda request: Reply(
        calls=[bash(f"echo {len(server.requests)}")], output_tokens=10_000
    )
    assert "--session" in step(code=3)


def test_extending(step, server, agent_dir):
    server.otherwise = "Done."
    step()
    assert prompt_of(server.requests[-1]) == "Review README.md, with an eye to correctness."
    step()
    assert "update CHANGELOG.md, and tag the commit" in sent(server)
    server.script(put("uv.lock", ""))
    step()
    assert "Lock files are generated" in results_in(server.requests[-1])[0]
    server.script(put("uv.lock", ""))
    step()
    assert prompt_of(server.requests[-1]) == "Review README.md, with an eye to clarity."
    assert ("Use to cut a release." in sent(server), Path("uv.lock").exists()) == (True, False)
    step()
    assert json.loads((agent_dir / "mcp.json").read_text())["mcpServers"].keys() == {"files"}


def test_coming_from_pi(step, new_server, agent_dir):
    server, theirs = new_server("Noted.", "At the parser."), Path.home() / ".pi" / "agent"
    server.install(theirs)
    # Dexter stands in for pi here. Other tests pass sessions to and from the real one.
    dexter("-p", "Start on the parser", env=os.environ | {"DEXTER_AGENT_DIR": str(theirs)})
    before = {path: path.read_bytes() for path in theirs.rglob("*") if path.is_file()}
    assert "scripted" in step()
    assert not (agent_dir / "models.json").exists()
    step()
    assert "At the parser." in step()
    assert prompt_of(server.requests[-1]) == "Start on the parser"
    assert {path: path.read_bytes() for path in theirs.rglob("*") if path.is_file()} == before
