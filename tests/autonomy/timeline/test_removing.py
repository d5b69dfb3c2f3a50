import pytest

from dexter.autonomy.timeline.removing import loss_of, remove
from dexter.system.errors import InputError
from tests.autonomy.timeline.using import branch, everything, here, type_advice
from tests.support.command import dexter
from tests.support.repos import commit, git, write


async def removed(name):
    return await remove(here(), await loss_of(here(), name), print)


def test_it_names_what_only_that_branch_has_and_says_how_to_get_it_back(built):
    git("branch", "selected-1", "HEAD~2")
    before, tip = everything(), git("rev-parse", "HEAD")
    loss = f"Only {built} has:\n  Cycle 1: Verify, alpha\n  Cycle 1: Learnings, alpha\n"
    asked = dexter("timeline", "remove", built)
    assert (asked.returncode, asked.stdout, "--yes" in asked.stderr) == (2, loss, True)
    assert everything() == before
    done = dexter("timeline", "remove", built, "--yes")
    assert (done.stdout.startswith(loss), branch()) == (True, "release")
    assert not git("branch", "--list", built)
    type_advice(done.stdout, "To get it back: ")
    assert git("rev-parse", built) == tip


def test_a_branch_with_nothing_of_its_own_goes_unasked(built):
    git("branch", "selected-1", "HEAD~2")
    assert dexter("timeline", "remove", "selected-1").stdout.startswith("Removed selected-1.")


async def test_only_dexters_own_branches_can_go(built):
    git("branch", "dexterity")
    git("update-ref", "refs/remotes/origin/dex/far", "HEAD")
    before = everything()
    for name, why in {
        "release": "not one of Dexter's",
        "dexterity": "not one of Dexter's",
        "dex/*": "no branch",
        "dex/far": "never pushes",
    }.items():
        with pytest.raises(InputError, match=why):
            await removed(name)
    assert everything() == before


async def test_work_that_the_user_was_not_told_of_stops_it(built):
    agreed = await loss_of(here(), built)
    commit(".", {"later.txt": ""})
    with pytest.raises(InputError, match="has changed since"):
        await remove(here(), agreed, print)
    write("app.txt", "mine\n")
    before = everything()
    with pytest.raises(InputError, match=r"uncommitted changes \(app.txt\)"):
        await removed(built)
    assert everything() == before


async def test_the_last_branch_stays(built):
    git("branch", "-D", "release")
    with pytest.raises(InputError, match="no other branch"):
        await removed(built)
