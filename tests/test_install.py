"""Dexter as users get it: in a virtual environment of its own, far from the checkout.

uv installs it, unless DEXTER_INSTALLER is `pip`, as in `make test-long`.
"""

import shutil
import subprocess
import sys

import pytest

from dexter.testing import Call, Reply
from scripts.peers import ROOT
from tests.support.environment import OUTER
from tests.support.requests import tool_results

pytestmark = pytest.mark.timeout(600)


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def repository(tmp_path):
    """A git repository with the working tree's files, committed or not."""
    folder = tmp_path / "repository"
    listed = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT, env=OUTER
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *step, cwd=folder)
    return folder


def wheel(repository):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=repository)
    return next(repository.glob("dist/*.whl"))


def git_url(repository):
    return f"git+{repository.as_uri()}"


def install(source, python):
    words = ["uv", "pip", "install", "--system-certs", "--python", python]
    if OUTER.get("DEXTER_INSTALLER") == "pip":
        words = ["pip", "--python", python, "install", "--no-compile"]
    run(sys.executable, "-m", *words, "-c", ROOT / "requirements.lock", source, env=OUTER)


@pytest.mark.parametrize("source", [wheel, git_url])
@pytest.mark.sampled(1)
def test_an_installed_dexter_does_real_work(server, tmp_path, project, repository, source):
    tools = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", tools.parent)
    install(source(repository), tools / "python")
    shutil.rmtree(repository)
    (project / "schema.json").write_text('{"type": "string"}')
    calls = [Call("bash", {"command": "echo needle > a.txt"}), Call("find", {"pattern": "*.txt"})]
    server.script(Reply(calls=calls), Call("submit", {"value": "found"}))

    assert run(tools / "dexter", "-p", "go", "--schema", "schema.json", input="") == '"found"\n'
    assert tool_results(server.requests[-1]) == ["[exit code 0]", "a.txt"]
    assert "claude" in run(tools / "dexter", "--list-models")
    assert "scripted/model" in run(tools / "python", "-m", "dexter", "usage")
    without_extra = subprocess.run(
        [tools / "dexter", "local", "start"], capture_output=True, text=True
    )
    assert (without_extra.returncode != 0, without_extra.stderr.count("\n")) == (True, 1)
    assert "pip install" in without_extra.stderr
