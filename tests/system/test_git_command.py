"""Git runs with its output whole, and with nothing that the repository or a variable adds."""

import os
from pathlib import Path

import pytest

from dexter.system.errors import DexterError
from dexter.system.git_command import Git, GitTooSlow, path_outside
from tests.support.repos import commit, write


@pytest.fixture(autouse=True)
def base(project):
    return commit(project)


async def test_bytes_pass_through_whole_and_apart_from_complaints(project):
    git, data = Git(project), bytes(range(256)) * 4096 + b"\n\n"
    blob = await git.text("hash-object", "-w", "--stdin", given=data)
    assert await git.run("cat-file", "blob", blob) == data
    ran = await git.attempt("cat-file", "blob", "nothing")
    assert (ran.code, ran.output) == (128, b"")
    with pytest.raises(DexterError, match=r"`git cat-file` failed in .* \(fatal: .* nothing\)\.$"):
        await git.run("cat-file", "blob", "nothing")


async def test_neither_a_variable_nor_a_git_in_the_project_is_used(project, base, monkeypatch):
    write("bin/git", "#!/bin/sh\necho planted\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    for git in (Git(project), Git(project, os.environ, hooks=True)):
        assert await git.commit_of("HEAD") == base
        assert await git.commit_of("--all") is None


def test_the_root_folder_is_no_project_so_the_path_stays(project):
    environment = {"PATH": f"{project}/bin:.:/opt/tools"}
    assert path_outside(project, environment) == "/opt/tools"
    assert path_outside(Path("/"), environment) == f"{project}/bin:/opt/tools"


async def test_hooks_run_only_when_asked_for_and_not_for_ever(project):
    write(".git/hooks/pre-commit", "#!/bin/sh\nexec sleep 600\n").chmod(0o755)
    await Git(project).run("commit", "--allow-empty", "-m", "One")
    with pytest.raises(GitTooSlow):
        await Git(project, hooks=True, seconds=0.5).run("commit", "--allow-empty", "-m", "Two")


async def test_an_empty_environment_does_not_stand_for_ours(project, monkeypatch):
    monkeypatch.setenv("OUR_KEY", "secret")
    git = Git(project, {}, options=['alias.key=!echo "[$OUR_KEY]"'])
    assert await git.text("key") == "[]"
