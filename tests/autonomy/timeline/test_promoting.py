import os
import signal
from pathlib import Path

import pytest

from dexter.autonomy import records
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.repository import Busy
from dexter.system.errors import DexterError, InputError
from tests.autonomy.build.driving import follow
from tests.autonomy.timeline.using import (
    Heard,
    branch,
    commit_on,
    everything,
    here,
    promote,
    timeline,
)
from tests.support.builds import CHECK, FLAGS, Builder, goal
from tests.support.command import dexter, start
from tests.support.pid_files import running
from tests.support.repos import commit, git, write
from tests.support.waiting import wait_until


async def test_the_main_line_gets_the_merge_on_which_every_command_passed(built, server):
    base, tip = commit_on("release", {"later.txt": ""}), git("rev-parse", built)
    write("app.txt", "uncommitted\n")
    promoted = await promote()
    assert (promoted.into, promoted.passed) == ("release", (CHECK, "sh tests/alpha.sh"))
    assert git("log", "-1", "--format=%H %P").split() == [promoted.commit, base, tip]
    assert (git("status", "-s"), Path("alpha.txt").read_text()) == ("M app.txt", "ok\n")
    assert ((await promote()).commit, server.requests) == (None, [])


async def test_a_squash_is_one_commit_and_no_record(built):
    base = git("rev-parse", "release")
    await promote(squash=True)
    assert (git("log", "-1", "--format=%P", "release"), branch()) == (base, built)
    assert not git("diff", "release", built)
    assert not records.imitates(git("log", "--format=%B", "release"))
    assert (await promote(squash=True)).commit is None
    git("switch", "-q", "release")
    git("branch", "-D", built)
    assert [node.kind for node in (await timeline()).nodes] == ["commit"]


async def test_a_result_that_fails_the_check_changes_nothing(built):
    commit_on("release", {"tests/old.sh": "test ! -e alpha.txt || { echo clash; exit 1; }\n"})
    before, heard = everything(), Heard()
    with pytest.raises(DexterError, match="on the merged result; release is as it was"):
        await promote(heard=heard)
    assert (everything(), "  clash" in heard) == (before, True)
    assert not (here().state / "promotion").exists()


async def test_another_check_does_not_replace_the_acceptance_commands(built):
    commit(".", {"alpha.txt": "broken\n"})
    with pytest.raises(DexterError, match="acceptance command of alpha"):
        await promote(check="true")


async def test_what_a_check_writes_or_commits_is_not_promoted(built):
    await promote(check="echo x > app.txt; git -c user.name=a -c user.email=a@b commit -qam x")
    assert not git("diff", "release", built)


async def test_the_check_is_confined_and_has_the_ignored_dependencies(built, monkeypatch):
    write("node_modules/left/index.js")
    write("private.log")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    check = (
        "! touch ~/outside && echo changed > node_modules/left/index.js && git log -1 && "
        'test ! -e private.log && test -z "$ANTHROPIC_API_KEY"'
    )
    _, files = everything()
    assert (await promote(check=check, sandbox=None)).commit
    assert everything()[1] == files


async def test_a_failure_names_the_ignored_files_that_a_setting_can_supply(built, settings):
    write("data.log")
    with pytest.raises(DexterError):
        await promote(check="test -e data.log", heard=(heard := Heard()))
    assert "data.log; worktree.copy" in heard[-1]
    settings(worktree={"copy": ["data.log"]})
    assert (await promote(check="test -e data.log")).commit


async def test_a_branch_of_no_build_needs_a_check_and_can_go_into_any_line():
    commit(".", {"a.txt": ""})
    git("branch", "stable")
    git("switch", "-qc", "dex/keepalive")
    tip = commit(".", {"b.txt": ""})
    with pytest.raises(InputError, match="records no check"):
        await promote()
    for into, why in {"nowhere": "no branch", "dex/keepalive": "itself", "": "not clear"}.items():
        with pytest.raises(InputError, match=why):
            await promote(check="true", into=into)
    await promote(check="test -e b.txt", into="stable")
    assert (git("rev-parse", "stable^2"), git("rev-list", "--count", "main")) == (tip, "1")


async def test_uncommitted_work_in_its_way_stops_it_before_any_check(built):
    git("switch", "-q", "release")
    write("alpha.txt", "mine\n")
    before = everything()
    with pytest.raises(InputError, match=r"changes alpha\.txt, where .* has uncommitted"):
        await promote(check="false")
    assert everything() == before


async def test_a_main_line_that_moves_during_the_check_is_left_alone(built, project):
    with pytest.raises(DexterError, match="got another commit meanwhile"):
        await promote(check=f"git -C {project} branch -f release {built}~3")
    assert git("rev-parse", "release") == git("rev-parse", f"{built}~3")


async def test_a_killed_runs_unfinished_step_is_left_out(built):
    RecoveryNote(here(), built).mark(tip := git("rev-parse", "HEAD"))
    commit(".", {"half.txt": ""})
    await promote()
    assert git("rev-parse", "release^2") == tip


async def test_a_shallow_clone_is_enough(built, project, monkeypatch):
    git("switch", "-q", "release")
    commit(".")
    commit(".")
    git("switch", "-qc", "dex/short")
    commit(".", {"b.txt": ""})
    words = ("--depth=2", "--no-single-branch", "-b", "release", project.as_uri(), "../shallow")
    git("clone", "-q", *words)
    monkeypatch.chdir("../shallow")
    assert (await promote("dex/short", check="test -e b.txt")).commit


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
@pytest.mark.sampled(1)
async def test_it_holds_the_lock_and_a_signal_leaves_everything_as_it_was(built, tmp_path, number):
    git("switch", "-q", "release")
    before, mark = everything(), tmp_path / "check.pid"
    check = f"echo $$ > {mark}.new; mv {mark}.new {mark}; exec sleep 100"
    with start("timeline", "promote", "--no-sandbox", "--check", check) as process:
        try:
            wait_until(mark.exists)
            with pytest.raises(Busy):
                await promote()
        finally:
            os.kill(process.pid, number)
    wait_until(lambda: not running(int(mark.read_text())))
    assert everything() == before
    assert (await promote()).commit


def test_a_kill_while_the_files_are_being_changed_lets_git_finish(built, held_git):
    git("switch", "-q", "release")
    held_git.at("--ff-only", 1, "before")
    with start("timeline", "promote", "--no-sandbox") as process:
        try:
            wait_until(held_git.held.exists)
        finally:
            process.kill()
    held_git.held.unlink()
    wait_until(lambda: git("log", "-1", "--format=%s").startswith("Merge"))
    assert (git("status", "-s"), Path("alpha.txt").exists()) == ("", True)


@pytest.mark.long
def test_a_reports_advice_works_as_typed_in_a_folder_that_was_empty(server):
    goal()
    server.otherwise = Builder()
    report = dexter("build", *FLAGS, "--no-sandbox")
    assert "Cycle 1: Learnings" in follow(report, "To see each stage").stdout
    assert report.stdout.endswith(" --no-sandbox\n")
    promoted = follow(report, "To merge it")
    assert follow(promoted, "To go there").returncode == 0
    assert (branch(), git("status", "-s"), Path("alpha.txt").exists()) == ("master", "", True)
