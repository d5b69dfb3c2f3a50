from pathlib import Path

import pytest

from dexter.guard.limits import Limits
from dexter.system.errors import DexterError, LimitReached
from dexter.testing import Call, Reply
from tests.autonomy.timeline.using import commit_on, everything, promote
from tests.support.command import dexter
from tests.support.repos import git
from tests.support.requests import tool_names, tool_results

READ = Call("read", {"path": "app.txt"})


@pytest.fixture
def conflict(built):
    ours = commit_on(built, {"app.txt": "branch\n"})
    commit_on("release", {"app.txt": "main\n"})
    base = git("rev-parse", "--short", "release~1")
    return f"<<<<<<< HEAD\nmain\n||||||| {base}\none\n=======\nbranch\n>>>>>>> {ours}\n"


def edit(old, new, path="app.txt"):
    return Call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})


def test_an_agent_that_can_only_read_and_edit_those_files_resolves_them(conflict, server):
    weaken = [Call("read", {"path": "tests/alpha.sh"}), edit("grep", "true", "tests/alpha.sh")]
    beyond = [Call("bash", {"command": "touch x"}), Call("write", {"path": "x", "content": ""})]
    server.script(Reply(calls=[*weaken, *beyond]), READ, edit(conflict, "both\n"), "Done.")
    done = dexter("timeline", "promote")
    assert "An agent resolved the conflicts in app.txt." in done.stdout, done.stderr
    assert "within 30 turns and $2" in done.stderr
    assert tool_names(server.requests[0]) == ["read", "edit"]
    assert "<<<<<<<" in tool_results(server.requests[2])[-1]
    assert Path("app.txt").read_text() == "both\n"
    assert git("diff", "--name-only", "HEAD^2") == "app.txt"


async def test_its_word_counts_for_nothing(conflict, server):
    before = everything()
    server.script(READ, edit("<<<<<<< HEAD\n", ""), "All resolved.")
    with pytest.raises(DexterError, match=r"left conflict markers in app\.txt"):
        await promote()
    server.script(READ, edit(conflict, "wrong\n"), "The tests pass.")
    with pytest.raises(DexterError, match="on the merged result"):
        await promote(check="grep -q both app.txt")
    assert everything() == before


@pytest.mark.parametrize(
    ("limits", "flag", "requests"),
    [(Limits(max_turns=2), "--max-turns", 2), (Limits(max_cost=0.0001), "--max-cost", 0)],
)
async def test_it_is_capped(conflict, server, limits, flag, requests):
    before, server.otherwise = everything(), lambda request: READ
    with pytest.raises(LimitReached, match=f"{flag}.*release is as it was"):
        await promote(limits=limits)
    assert (len(server.requests), everything()) == (requests, before)


@pytest.mark.parametrize("content", [None, "\0binary"], ids=["deleted", "binary"])
async def test_a_conflict_that_no_edit_can_resolve_costs_nothing(built, server, content):
    commit_on(built, {"app.txt": "branch\n"})
    git("switch", "-q", "release")
    Path("app.txt").unlink()
    commit_on("release", {"app.txt": content} if content else {})
    with pytest.raises(DexterError, match="merge it with git"):
        await promote()
    assert server.requests == []


async def test_no_agent_gets_to_rewrite_an_acceptance_test(built, server):
    commit_on("release", {"tests/alpha.sh": "true\n"})
    await promote()
    assert (Path("tests/alpha.sh").read_text(), server.requests) == ("grep -qx ok alpha.txt\n", [])


async def test_a_conflict_that_a_squash_has_resolved_is_not_paid_for_again(built, conflict, server):
    server.script(READ, edit(conflict, "both\n"), "Done.")
    await promote(squash=True)
    server.requests.clear()
    assert (await promote(squash=True)).commit is None
    commit_on(built, {"later.txt": ""})
    await promote(squash=True)
    assert git("show", "--format=", "--name-only", "release") == "later.txt"
    assert (git("show", "release:app.txt"), server.requests) == ("both", [])
    assert not git("rev-list", "--merges", "release")
