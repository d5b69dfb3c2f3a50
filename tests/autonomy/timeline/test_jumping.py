import re
from pathlib import Path

import pytest

from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.repository import Busy
from dexter.autonomy.timeline.jumping import Dirty
from dexter.system.errors import InputError
from tests.autonomy.timeline.using import (
    Heard,
    branch,
    commit_on,
    everything,
    here,
    jump,
    type_advice,
)
from tests.support.builds import Builder, checkpoints, undisturbed
from tests.support.command import dexter
from tests.support.repos import commit, git, write
from tests.support.supervised import saved


def test_a_build_goes_on_from_an_earlier_stage_and_the_first_version_stays(built, server):
    tip, jumped = git("rev-parse", "HEAD"), dexter("timeline", "jump", "implement:1")
    assert re.fullmatch(r"selected-\d{8}-\d{6}", branch())
    assert jumped.stdout.endswith("Implement, alpha.\nTo go on from here: dexter build\n")
    server.otherwise = model = Builder()
    assert dexter("build").returncode == 0
    assert (model.steps(), checkpoints()) == (["verify", "learnings"], undisturbed(1))
    assert (branch().startswith("selected-"), git("rev-parse", built)) == (True, tip)


async def test_a_tip_checks_out_its_branch_however_it_is_named(built):
    tip = git("rev-parse", "HEAD")
    for target in (built, built.upper(), tip[:8], "learnings:1", " [checkpoint:Learnings:1] "):
        await jump("release")
        assert ((await jump(target)).forked, branch()) == (False, built)
    assert len(git("branch").split("\n")) == 2


async def test_forks_in_the_same_second_get_names_of_their_own(built):
    names = {(await jump(target)).branch for target in ("plan:1", "Gap analysis:1", "HEAD~1")}
    assert len(names) == 3


async def test_a_checkpoint_of_several_versions_is_the_one_below_head_or_else_refused(built):
    await jump("specify:1")
    other = commit(".", message="[checkpoint:plan:1]")
    commit(".")
    assert (await jump("plan:1")).commit == other
    await jump("release")
    with pytest.raises(InputError, match=f"Several versions have plan:1 .* on {built}"):
        await jump("plan:1")


async def test_what_is_no_target_changes_nothing(built):
    write("app.txt", "mine\n")
    before = everything()
    for target in ("", "nowhere", "plan:7", "--orphan", "HEAD:app.txt", "^HEAD", "a\nb", "HEAD~99"):
        with pytest.raises(InputError, match="`dexter timeline` shows them"):
            await jump(target, "discard")
    with pytest.raises(Dirty, match=r"\(app.txt\); add --save"):
        await jump("release")
    assert everything() == before


async def test_save_commits_the_changes_where_they_were_made(built):
    write("new file.txt", "mine\n")
    Path("app.txt").unlink()
    await jump("release", "save")
    assert (git("status", "-s"), git("show", f"{built}:new file.txt")) == ("", "mine")
    assert not git("ls-tree", built, "app.txt")


async def test_what_discard_sets_aside_comes_back_by_the_command_that_it_prints(built):
    write("app.txt", "staged\n")
    git("add", "app.txt")
    write("app.txt", "mine\n")
    write("new/file.txt")
    write("notes.log")
    Path("alpha.txt").unlink()
    _, files = everything()
    await jump("plan:1", "discard", heard := Heard())
    assert (git("status", "-s"), Path("notes.log").exists()) == ("", True)
    assert saved("app.txt") >= {"staged", "mine"}
    await jump(built)
    type_advice(heard[0], "To get them back: ")
    assert everything()[1] == files


async def test_ignored_files_are_neither_overwritten_nor_exposed(built):
    old = commit(".", {"keys.txt": "an example\n"})
    git("rm", "-q", "keys.txt")
    commit(".", {".gitignore": "keys.txt\n"})
    write("keys.txt", "mine\n")
    with pytest.raises(InputError, match=r"would overwrite .*keys.txt"):
        await jump(old)
    await jump("release")
    assert (git("status", "-s"), Path("keys.txt").read_text()) == ("", "mine\n")


async def test_commits_on_no_branch_get_one(built):
    git("switch", "-q", "--detach")
    loose = commit(".", {"loose.txt": ""})
    await jump("release")
    assert git("branch", "--contains", loose).startswith("selected-")


async def test_the_step_that_a_killed_run_left_is_undone_and_kept(built):
    tip = git("rev-parse", "HEAD")
    RecoveryNote(here(), built).mark(tip)
    commit(".", {"half.txt": "half\n"})
    await jump("release")
    assert (git("rev-parse", built), saved("half.txt")) == (tip, {"half"})


async def test_it_is_refused_while_the_repository_or_the_branch_is_in_use(built, tmp_path):
    with here().held(), pytest.raises(Busy):
        await jump("release")
    git("worktree", "add", "-q", tmp_path / "other", "release")
    with pytest.raises(InputError, match="release is checked out in"):
        await jump("release")
    assert branch() == built


def test_it_can_be_run_in_a_folder_that_the_target_lacks(built):
    commit_on(built, {"deep/down/file.txt": ""})
    done = dexter("timeline", "jump", "release", cwd="deep/down")
    assert (done.returncode, done.stdout) == (0, "Now on release, at Start.\n")
