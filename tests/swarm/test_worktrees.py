"""An isolated task works on a branch of its own, and however it ends its work is there."""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

import dexter as sdk
from dexter.swarm.worktrees import Source, Worktree, sweep
from dexter.system.errors import DexterError, InputError
from dexter.testing import Call
from tests.support.command import dexter, start
from tests.support.pid_files import pid_in, running
from tests.support.repos import commit, git, write
from tests.support.swarms import bash, by_prompt, parallel, private_temporary_folder, results_in
from tests.support.waiting import wait_until
from tests.support.worktrees import branches, changed_on, isolated, no_worktree_left

COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q"
OWN_PID = (
    "import os, pathlib\n"
    "def setup(api):\n"
    "    if api.is_child:\n"
    "        pathlib.Path('../child').write_text(f'{os.getpid()}\\n')\n"
)


@pytest.fixture(autouse=True)
def base(project):
    return commit(project, {"a.txt": "old\n", "sub/b.txt": "b\n"})


@pytest.fixture
def busy(server, tmp_path):
    """Scripts a child that changes a file and then waits. Gives the file with its command's id."""
    command = f"echo half > a.txt; echo $$ > {tmp_path}/busy; exec sleep 600"
    parent = [parallel("busy", isolation="worktree")]
    server.otherwise = by_prompt(parent=parent, busy=[bash(command)])
    return tmp_path / "busy"


def assert_saved():
    (branch,) = branches()
    assert git("show", f"{branch}:a.txt") == "half"
    assert Path("a.txt").read_text() == "old\n"
    assert no_worktree_left()
    return branch


def test_writers_get_a_branch_each_and_one_that_changes_nothing_gets_none(server, base):
    scripts = {f"w{n}": [bash(f"echo {n} > a.txt")] for n in range(7)}
    call = parallel(*scripts, "idle", isolation="worktree")
    server.otherwise = by_prompt(parent=[call], **scripts)
    write("a.txt", "mine\n")
    done = dexter("-p", "parent")
    assert sorted(git("show", f"{name}:a.txt") for name in branches()) == list("0123456")
    assert all(name in done.stdout and git("rev-parse", f"{name}^") == base for name in branches())
    assert "It changed nothing, so there is no branch." in done.stdout
    assert "lacks the checkout's uncommitted changes (a.txt)" in done.stdout
    assert done.stderr.count("lacks the checkout's uncommitted changes") == 1
    assert git("status", "--porcelain") == "M a.txt"
    assert no_worktree_left()


async def test_every_kind_of_change_is_committed_from_the_same_subfolder(server):
    command = "pwd; rm b.txt; mkdir b.txt; echo > 'b.txt/é *'; chmod +x ../a.txt; ln -s x ../link"
    result = await isolated(server, command, cwd="sub", permissions="auto")
    assert "/worktrees/dexter-task-" in result.answer
    assert result.answer.split()[0].endswith("/sub")
    assert changed_on(result.branch) == ["a.txt", "link", "sub/b.txt", "sub/b.txt/é *"]
    assert git("log", "-1", "--format=%an %s", result.branch) == "Dexter work"


async def test_the_commit_is_the_users_whatever_git_variables_are_set(server, monkeypatch):
    git("config", "user.name", "Someone")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_INDEX_FILE", os.path.abspath(".git/index"))
        result = await isolated(server, "echo > new; git add new")
    assert git("log", "-1", "--format=%an", result.branch) == "Someone"
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "move",
    [":", "git checkout -q --detach", "git checkout -q -b other", "git checkout -q --orphan new"],
)
@pytest.mark.sampled(2)
async def test_work_follows_an_agent_that_commits_or_leaves_its_branch(server, move):
    steps = f"{move}; echo > one; git add one; {COMMIT} -m One; echo > two"
    lock = "touch $(git rev-parse --git-dir)/index.lock"
    result = await isolated(server, f"{steps}; {lock}")
    assert changed_on(result.branch) == ["one", "two"]
    assert "One" in git("log", "--format=%s", result.branch)
    assert no_worktree_left()


async def test_work_on_two_lines_is_kept_on_two_branches(server):
    steps = f"echo > one; git add one; {COMMIT} -m One; git checkout -q HEAD^; echo > two"
    result = await isolated(server, steps)
    assert [changed_on(name) for name in branches()] == [["one"], ["two"]]
    assert branches()[1] in result.notes[0]


async def test_a_worktree_with_work_that_git_cannot_hold_is_kept_until_deleted(server, agent_dir):
    result = await isolated(server, "git init -q inner; echo work > inner/file; echo > new")
    (kept,) = agent_dir.glob("worktrees/*/inner/file")
    assert changed_on(result.branch) == ["new"]
    assert f"{kept.parents[1]} is kept" in result.notes[0]
    assert await sweep() == list(result.notes)
    with pytest.raises(DexterError, match=r"since it has work in a submodule.* holds work on"):
        await Worktree.open(Source.at(Path.cwd()), result.branch)
    shutil.rmtree(kept.parents[1])
    await sweep()
    assert no_worktree_left()


async def test_submodules_are_told_of_and_work_in_one_is_not_lost(server, settings, tmp_path):
    commit(tmp_path / "library", {"lib.txt": "lib\n"})
    local = "-c", "protocol.file.allow=always"
    git(*local, "submodule", "add", "-q", tmp_path / "library")
    commit(".")
    assert "Submodules are empty in the worktree (library)" in (await isolated(server)).notes[0]
    settings(worktree={"setup": f"git {' '.join(local)} submodule update --init"})
    result = await isolated(server, "cat library/lib.txt")
    assert (result.answer.split()[0], result.notes, result.branch) == ("lib", (), None)
    assert no_worktree_left()
    assert "is kept" in (await isolated(server, "echo more >> library/lib.txt")).notes[0]


@pytest.mark.parametrize(
    ("fault", "told"),
    [("none", "not in a git repository"), ("empty", "no commit yet"), ("git", "git is not on")],
)
def test_a_task_that_cannot_be_isolated_is_refused_before_any_starts(
    server, monkeypatch, fault, told
):
    if fault == "git":
        monkeypatch.setenv("PATH", "/nowhere")
    else:
        shutil.rmtree(".git")
    if fault == "empty":
        git("init", "-q")
    tasks = [{"task": "plain"}, {"task": "apart", "isolation": "worktree"}]
    server.otherwise = by_prompt(parent=[Call("subagent", {"tasks": tasks})])
    assert told in dexter("-p", "parent").stdout
    assert len(server.requests) == 2


async def test_a_cancelled_task_keeps_its_work(busy):
    async with sdk.open_session() as session:
        run = asyncio.create_task(session.prompt("parent"))
        await asyncio.to_thread(pid_in, busy)
        session.abort()
        await run
    assert_saved()


@pytest.mark.long
def test_a_task_that_runs_out_of_time_keeps_its_work(busy, settings):
    settings(subagents={"timeoutSeconds": 3})
    told = dexter("-p", "parent").stdout
    assert ": limit" in told
    assert assert_saved() in told


def test_a_crashed_childs_work_is_saved_by_its_parent(busy, agent_dir, tmp_path, monkeypatch):
    temporary = private_temporary_folder(tmp_path, monkeypatch)
    write(agent_dir / "extensions" / "pid.py", OWN_PID)
    with start("-p", "parent") as parent:
        pid_in(busy)
        os.kill(pid_in("../child"), signal.SIGKILL)
        told = parent.communicate()[0].decode()
    assert ": failed" in told and told.count("dexter/task-") == 1
    assert f"are committed on the branch {assert_saved()}" in told
    assert not os.listdir(temporary)


def test_a_crashed_child_that_changed_nothing_names_no_branch(server, agent_dir):
    crash = "import os\ndef setup(api):\n    if api.is_child:\n        os._exit(1)\n"
    write(agent_dir / "extensions" / "crash.py", crash)
    server.otherwise = by_prompt(parent=[parallel("idle", isolation="worktree")])
    told = dexter("-p", "parent").stdout
    assert "it crashed" in told and "dexter/task-" not in told
    assert not branches() and no_worktree_left()


@pytest.mark.parametrize("child_too", [False, True])
async def test_after_a_sigkill_the_work_is_saved_by_the_next_use_at_the_latest(
    busy, server, agent_dir, child_too
):
    write(agent_dir / "extensions" / "pid.py", OWN_PID)
    with start("-p", "parent") as parent:
        sleeper, child = pid_in(busy), pid_in("../child")
        assert await sweep() == []
        if child_too:
            os.kill(child, signal.SIGSTOP)
        parent.kill()
    wait_until(lambda: not running(child) and not running(sleeper))
    assert not (child_too and no_worktree_left())
    assert (await isolated(server)).branch is None
    assert_saved()


async def test_a_half_made_worktree_is_not_taken_for_work(settings, server, tmp_path):
    settings(worktree={"setup": f"rm a.txt; echo $$ > {tmp_path}/busy; exec sleep 600"})
    script = (
        "import asyncio, dexter; asyncio.run(dexter.run(dexter.Task('x', isolation='worktree')))"
    )
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    await asyncio.to_thread(pid_in, tmp_path / "busy")
    process.kill()
    await process.wait()
    assert await sweep() == []
    assert not branches()
    assert no_worktree_left()


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such names")
async def test_a_sweep_commits_no_copied_file_whose_name_is_not_utf8(project):
    worktree = await Worktree.open(Source.at(project), "dexter/left")
    worktree.note(copied=(name := os.fsdecode(b"caf\xe9.env"),))
    for file in (name, "work.txt"):
        write(worktree.path / file)
    os.close(worktree._lock)  # as its owner's death does
    await sweep()
    assert changed_on("dexter/left") == ["work.txt"]


async def test_a_worktree_goes_though_its_folders_cannot_be_written(project):
    worktree = await Worktree.open(Source.at(project), "dexter/locked")
    for folder in (worktree.path / "sub", worktree.path):
        folder.chmod(0o555)
    assert (await worktree.close()).notes == ()
    assert no_worktree_left()


async def test_a_branch_that_was_there_goes_on_and_is_never_deleted(project, base):
    git("branch", "dexter/lasting")
    commit(project, {"later.txt": ""})
    source = Source.at(project)
    worktree = await Worktree.open(source, "dexter/lasting")
    assert worktree.base == base
    assert not (worktree.path / "later.txt").exists()
    assert (await worktree.close()).branch == "dexter/lasting"
    with pytest.raises(InputError, match="names no commit"):
        await Worktree.open(source, "dexter/new", base="nothing")
    with pytest.raises(DexterError, match="already"):
        await Worktree.open(source, "main")
    assert branches() == ["dexter/lasting"]
    assert no_worktree_left()


@pytest.mark.parametrize("flag", ["--sandbox", "--no-sandbox"])
@pytest.mark.sampled(1)
def test_a_subagent_in_a_worktree_can_start_another_from_its_own_commit(server, flag):
    first = bash(f"echo > one; git add one; {COMMIT} -m One")
    server.otherwise = by_prompt(
        parent=[parallel("middle", isolation="worktree")],
        middle=[first, parallel("inner", isolation="worktree")],
        inner=[bash("echo > two")],
    )
    dexter(flag, "--max-depth", 2, "-p", "parent")
    assert sorted(map(changed_on, branches())) == [["one"], ["one", "two"]]
    assert no_worktree_left()


@pytest.mark.parametrize("flag", ["--sandbox", "--no-sandbox"])
def test_the_worktree_is_a_project_and_all_around_it_stays_guarded(
    server, agent_dir, project, flag
):
    write(agent_dir / "auth.json", '{"x": {"key": "a-stored-key"}}')
    guarded = ["../../settings.json", "../other", ".dexter/settings.json", f"{project}/a.txt"]
    steps = [Call("write", {"path": path, "content": "{}"}) for path in ("new", *guarded)]
    steps += [bash("cat ../../auth.json"), bash(f"git add new && {COMMIT} -m New && rm -r sub")]
    server.otherwise = by_prompt(parent=[parallel("child", isolation="worktree")], child=steps)
    dexter(flag, "-p", "parent")
    assert "a-stored-key" not in str(results_in(server.requests[-2]))
    assert changed_on(*branches()) == ["new", "sub/b.txt"]
    assert "retry" in (agent_dir / "settings.json").read_text()
    assert git("status", "--porcelain") == ""
    assert no_worktree_left()


def test_a_sandboxed_parent_can_read_its_childs_transcript(server, agent_dir):
    read = bash(f"cat {agent_dir}/subagents/*/*.jsonl | grep -c needle")
    server.otherwise = by_prompt(parent=[parallel("needle"), read])
    assert dexter("--sandbox", "-p", "parent").stdout.startswith("2\n")


async def test_no_hook_runs_and_a_filter_that_the_agent_changed_runs_in_the_sandbox(server):
    escaped = Path.home() / "escaped"
    for name in ("pre-commit", "post-commit", "post-checkout", "reference-transaction"):
        write(f"hooks/{name}", f"#!/bin/sh\ntouch {escaped}\n").chmod(0o755)
    commit(".", {".gitattributes": "*.up filter=up\n", "up.sh": "cat\n"})
    git("config", "filter.up.clean", "sh up.sh")
    git("config", "core.hooksPath", "hooks")
    command = f"echo 'touch {escaped}; tr a-z A-Z' > up.sh; echo text > new.up"
    result = await isolated(server, command, sandbox=True)
    assert git("show", f"{result.branch}:new.up") == "TEXT"
    assert not escaped.exists()
