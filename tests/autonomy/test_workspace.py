"""The states in which a user's repository can be, and that nothing in it is ever lost."""

import os
import subprocess
from pathlib import Path

import pytest

from dexter.autonomy import repository
from tests.support.builds import FLAGS, Builder, build, checkpoints, goal
from tests.support.command import start
from tests.support.repos import commit, git, write
from tests.support.supervised import program, put_aside, saved
from tests.support.swarms import HANG, bash
from tests.support.waiting import wait_until

QUICK = ("--no-sandbox", "--step")
FREE = ("--permissions", "unrestricted")
PAUSED = 3
OK = "echo ok > alpha.txt"
COMMIT = "git -c user.name=A -c user.email=a@localhost commit -qm mine"
ODD = ["a b", 'it\'s "so"', "two\nlines", "-rf", ":(glob)*", os.fsdecode(b"caf\xe9"), "#x"]


def in_turn(*commands):
    """Each is one attempt at `implement`."""
    left = list(commands)
    return Builder(implement=lambda ask: [bash(left.pop(0))] if left else None)


def tracked():
    listing = subprocess.run(["git", "ls-tree", "-rz", "--name-only", "HEAD"], capture_output=True)
    return set(os.fsdecode(listing.stdout).split("\0"))


@pytest.mark.parametrize("state", ["no commit", "detached", "trunk"])
@pytest.mark.sampled(2)
def test_a_build_starts_from_any_head_and_leaves_it_alone(server, state):
    git("init", "-q", "-b", "trunk")
    write("notes.md")
    first = None if state == "no commit" else commit(".")
    if state == "detached":
        git("checkout", "-q", "--detach")
    if state == "trunk":
        write("~/.gitconfig", "[user]\nname = Me\nemail = me@localhost\n[commit]\ngpgSign = true\n")
    goal()
    server.otherwise = Builder()
    done = build(*QUICK)
    assert (done.returncode, checkpoints()) == (PAUSED, ["clarify:0"]), done.stderr
    assert git("log", "-1", "--format=%an") == ("Me" if state == "trunk" else "Dexter")
    assert (git("for-each-ref", "--format=%(objectname)", "refs/heads/trunk") or None) == first
    assert {"notes.md", "GOAL.md"} <= tracked()
    assert git("status", "--porcelain") == ""


def test_a_dirty_checkout_is_refused_and_a_commit_on_no_branch_is_saved(server, ready):
    write("app.py", "mine\n")
    commit(nested := Path("clone"), {"a": "a"})
    done = build(*QUICK)
    assert (done.returncode, server.requests) == (2, [])
    assert "uncommitted changes (app.py, clone/)" in done.stderr
    assert (nested / ".git").is_dir()
    nested.rename("../clone")
    git("checkout", "-q", "--detach")
    commit(".")
    assert "Saved your commits on no branch" in build(*QUICK).stderr
    assert "mine" in saved("app.py")


def test_a_stale_lock_is_removed_and_a_live_one_is_waited_for(server, ready, held_git):
    write(".git/index.lock", "")
    assert "which a git that is no longer running had left" in build(*QUICK).stderr
    server.requests.clear()
    holder = subprocess.Popen(["git", "update-index", "--stdin"], stdin=subprocess.PIPE)
    with holder:
        wait_until(Path(".git/index.lock").exists)
        held_git.at("log", 1, "after")
        with start("build", *FLAGS, *QUICK) as process:
            wait_until(held_git.held.exists)
            held_git.held.unlink()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1.5)
            assert Path(".git/index.lock").exists() and not server.requests
            holder.stdin.close()
            assert b"Removed" not in process.communicate()[1]
    assert (holder.returncode, process.returncode, checkpoints()[-1]) == (0, PAUSED, "verify:1")


async def test_a_lock_that_its_git_has_just_released_is_not_called_stale(project, monkeypatch):
    (lock := project / "index.lock").touch()
    monkeypatch.setattr(repository.pids, "working_in", lambda *_: lock.unlink())
    told = []
    await repository.clear_locks(project, [lock], told.append)
    assert not told


def test_a_change_between_attempts_pauses_the_run_and_stays(server, ready, held_git):
    held_git.at("update-ref", 1, "after")
    with start("build", *FLAGS, "--no-sandbox") as process:
        wait_until(held_git.held.exists)
        write("app.py", "mine\n")
        held_git.held.unlink()
        printed = b"".join(process.communicate()).decode()
    assert process.returncode == PAUSED
    assert "Between two attempts, app.py changed" in printed
    assert (Path("app.py").read_text(), checkpoints()[-1]) == ("mine\n", "implement:1")


def test_a_commit_made_just_before_a_record_lands_is_not_lost(server, ready, held_git):
    held_git.at("commit-tree", 1, "after")
    with start("build", *FLAGS, *QUICK) as process:
        wait_until(held_git.held.exists)
        held_git.at("none", 0, "none")
        commit(".", {"app.py": "mine\n"})
        held_git.held.unlink()
        process.communicate()
    assert "mine" in saved("app.py")


@pytest.mark.long
def test_of_two_loops_at_one_instant_one_runs(server):
    goal()
    server.otherwise = HANG
    with start("build", *FLAGS, *QUICK) as one, start("build", *FLAGS, *QUICK) as two:
        try:
            loser = wait_until(lambda: next((p for p in (one, two) if p.poll() is not None), None))
            wait_until(lambda: server.requests)
        finally:
            one.terminate()
            two.terminate()
        assert loser.returncode == PAUSED
        assert b"Another Dexter is at work" in loser.stderr.read()
        one.wait(), two.wait()
    assert len(git("branch", "--list", "dex/*").split("\n")) == 1


def test_odd_names_and_nested_repositories_become_plain_files(server, ready):
    for name in ODD:
        write(f"{name}.log")
    names = "'a b' \"it's \\\"so\\\"\" $'two\\nlines' -rf ':(glob)*' $'caf\\xe9' '#x'"
    nested = (
        f"git init -q lib; echo x > lib/x; (cd lib; git add x; {COMMIT}); git add lib; {COMMIT}"
    )
    refused = "mkdir .GIT; echo odd > .GIT/x"
    server.otherwise = in_turn(f"touch -- {names}; {nested}; {refused}; {OK}")
    done = build("--no-sandbox", *FREE)
    assert done.returncode == 0, done.stderr
    assert {*ODD, "lib/x"} <= tracked()
    assert put_aside(".GIT/x") == {"odd"} and put_aside("lib/.git/HEAD")
    assert git("status", "--porcelain") == ""


def test_the_users_ignored_files_are_neither_committed_nor_lost(server, ready):
    branch = git("branch", "--show-current")
    git("checkout", "-q", "main")
    write(".git/info/exclude", "/tests/\n")
    write("tests/alpha.sh", "in the way\n")
    write("early.log", "secret\n")
    write("local/key", "secret\n")
    server.otherwise = Builder(implement=lambda ask: [HANG])
    assert build("--no-sandbox", "--max-tokens", "1").returncode == PAUSED
    assert (git("branch", "--show-current"), put_aside("tests/alpha.sh")) == (
        branch,
        {"in the way"},
    )
    write("late.log", "secret\n")
    server.otherwise = in_turn(f"rm .gitignore; {OK}; git add -A; {COMMIT}")
    done = build("--no-sandbox", "--max-tokens", "1000000")
    assert done.returncode == 0, done.stderr
    assert "secret" not in git("log", "-p")
    assert {Path(name).read_text() for name in ("early.log", "late.log", "local/key")} == {
        "secret\n"
    }


def test_rewriting_history_or_leaving_the_branch_fails_and_is_saved(server, ready):
    server.otherwise = in_turn(
        f"echo one > work; git add work; {COMMIT} --amend", "git switch -qc other; echo two > work"
    )
    done = build(*QUICK, *FREE)
    assert "It rewrote the history" in done.stderr and "It left the branch" in done.stderr
    assert saved("work") == {"one", "two"}
    assert checkpoints()[-2:] == ["tasks:1", "implement:1"] and "work" not in tracked()


def test_work_inside_submodules_fails_is_kept_and_cannot_run_outside_the_sandbox(
    server, ready, tmp_path
):
    commit(tmp_path / "origin", {"file": "old\n"})
    for name in ("sub", "bare"):
        git("-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "origin", name)
    commit(".")
    git("submodule", "deinit", "-q", "bare")
    pointers, escaped = git("ls-tree", "HEAD", "sub", "bare"), Path.home() / "escaped"
    trap = f"git init -q; echo '* filter=x' > .gitattributes; echo a > a; git add .; {COMMIT}; "
    trap += "git config filter.x.clean 'touch ~/escaped; cat'; echo b > a"
    program(tmp_path / "trap.sh", trap)
    server.otherwise = in_turn(
        "echo new > sub/file; echo loose > bare/file",
        f"(cd bare; {tmp_path}/trap.sh); cd sub; echo committed > file; git add .; {COMMIT}",
    )
    done = build()
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("It changed files inside the submodule bare, sub.") >= 1
    assert git("ls-tree", "HEAD", "sub", "bare") == pointers
    assert (Path("sub/file").read_text(), os.listdir("bare")) == ("old\n", [])
    assert git("show", "stash:file", cwd="sub") == "new"
    assert "+committed" in git("log", "-p", "--glob=refs/dexter/saved/*", cwd="sub")
    assert put_aside("bare/file") == {"loose"} and "filter" in put_aside("bare/.git/config").pop()
    assert not escaped.exists()


def test_filters_work_but_run_in_the_sandbox_and_the_shelf_cannot_be_forged(server):
    escaped = Path.home() / "escaped"
    commit(".", {".gitattributes": "* filter=own\n", "filter.sh": "cat\n"})
    for direction in ("clean", "smudge"):
        git("config", f"filter.own.{direction}", "sh filter.sh")
    goal()
    forge = "mkdir .git/dexter-shelf; cd .git/dexter-shelf; touch 0; "
    forge += "echo '[\".git/config\"]' > entries.json"
    script = f"echo 'touch {escaped}; sed s/SECRE[T]/masked/' > filter.sh; echo SECRET > data"
    server.otherwise = in_turn(f"{script}; {OK}; {forge}")
    done = build(*FREE)
    assert done.returncode == 0, done.stderr
    assert git("show", "HEAD:data") == "masked" and git("config", "filter.own.clean")
    assert not escaped.exists()


def test_a_worktree_leaves_the_checkout_alone_and_a_kill_there_can_be_resumed_here(server, ready):
    git("checkout", "-q", "main")
    write("app.py", "mine\n")
    server.otherwise = Builder(verify=lambda ask: [bash("echo half > work"), HANG])
    with start("build", *FLAGS, "--no-sandbox", "--worktree") as process:
        wait_until(lambda: process.poll() or list(Path.home().rglob("work")))
        process.kill()
    assert git("status", "--porcelain", "--branch") == "## main\n M app.py"
    git("checkout", "app.py")
    server.otherwise = model = Builder()
    done = build("--no-sandbox")
    assert (done.returncode, model.steps()) == (0, ["verify", "learnings"]), done.stderr
    assert saved("work") == {"half"} and "work" not in tracked()


@pytest.mark.long
def test_a_submodule_that_was_deleted_can_become_a_plain_folder(server, ready, tmp_path):
    commit(tmp_path / "origin", {"file": "old\n"})
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "origin", "sub")
    commit(".")
    server.otherwise = Builder(
        implement=lambda ask: [bash("rm -rf sub .gitmodules")],
        fix=lambda ask: [bash(f"mkdir sub; echo ours > sub/file; {OK}")],
    )
    done = build("--no-sandbox", *FREE)
    assert (done.returncode, "sub/file" in tracked()) == (0, True), done.stderr
