"""`--worktree` and `--parallel`."""

import asyncio
import threading
from pathlib import Path

import pytest

from dexter.system.git_command import Git
from dexter.system.tree_merge import MergeConflict, merge_trees
from tests.support.command import dexter
from tests.support.repos import commit, git, write
from tests.support.roadmaps import Worker, branches, item, keepalive, plan, subjects
from tests.support.swarms import bash


def test_a_worktree_run_follows_the_users_branch_and_is_promoted(server):
    def users_turn(request):
        plan(item("A1"), "- [ ] A2: new\n  check: test -f theirs\n", files={"theirs": ""})
        return bash("echo ok > A1.txt")

    server.otherwise = Worker(A1=[[users_turn]])
    plan(item("A1"))
    done = keepalive("--worktree")
    assert (done.returncode, done.report["unpromoted"]) == (0, True), done.stderr
    assert [done.items[name]["proof"] for name in ("A1", "A2")] == ["red-to-green", "broke-nothing"]
    assert [s[:12] for s in subjects("dex/keepalive")] == [
        "dex: tick A1",
        "dex: merge m",
        "dex: tick A2",
    ]
    assert (subjects(), git("status", "--porcelain")) == (["Add files"], "")

    text = (
        Path("ROADMAP.md").read_text().replace("- [ ] A2", "- [ ] A3: x (blocked-by: Z1)\n- [ ] A2")
    )
    plan(text)
    git("switch", "-qc", "feature")
    commit(".", {"unfinished": ""})
    tip, idle = git("rev-parse", "dex/keepalive"), keepalive("--worktree", "--check", "true")
    assert idle.returncode == 1
    assert idle.statuses == {"A1": "done", "A3": "waiting", "A2": "done"}
    assert "dex/keepalive follows main" in idle.stderr
    assert git("rev-parse", "dex/keepalive") == tip

    git("switch", "-q", "main")
    server.requests.clear()
    promoted = dexter("timeline", "promote", "--no-sandbox")
    assert (promoted.returncode, server.requests) == (0, []), promoted.stderr
    assert "grep -qx ok A1.txt" in promoted.stderr
    assert Path("ROADMAP.md").read_text() == text.replace("[ ] A1", "[x] A1").replace(
        "[ ] A2", "[x] A2"
    )
    assert Path("A1.txt").exists()


@pytest.mark.long
def test_parallel_items_run_at_once_and_are_checked_again_after_merging(server):
    together = threading.Barrier(4, timeout=60)

    def met(command):
        def step(request):
            together.wait()
            return bash(command)

        return [step]

    server.otherwise = worker = Worker(
        A1=[met("touch left")],
        A2=[met("touch right")],
        B1=[met("echo B1 >> shared"), [bash("echo B1 >> shared")]],
        B2=[met("echo B2 >> shared"), [bash("echo B2 >> shared")]],
    )
    lines = (f"- [ ] {name}: it\n" for name in worker.attempts)
    plan(*lines, item("C1", " (blocked-by: B1, B2)"), files={"shared": ""})
    done = keepalive("--parallel", 4, "--check", "test ! -f left || test ! -f right")
    assert sorted(done.statuses.values()) == ["blocked", *["done"] * 4], done.stderr
    (blocked,) = (each for each in done.items.values() if each["status"] == "blocked")
    assert blocked["reason"].endswith("once it was merged")
    assert sorted(Path("shared").read_text().split()) == ["B1", "B2"]
    assert (len(worker.names), worker.names[-1]) == (6, "C1")
    assert branches() == [blocked["branch"], "main"]
    assert (len(git("worktree", "list").split("\n")), git("status", "--porcelain")) == (1, "")


def test_trees_are_merged_by_lines_and_never_at_a_loss(project):
    base = commit(".", {"a": "1\n2\n3\n4\n5\n", "b": "b\n"})

    def side(files, gone=()):
        git("switch", "-q", "--detach", base)
        for name in gone:
            Path(name).unlink()
        return commit(".", files)

    def blended(ours, theirs):
        return asyncio.run(merge_trees(Git(project), base, ours, theirs))

    first = side({"a": "one\n2\n3\n4\n5\n", "d/e": ""})
    tree = blended(first, side({"a": "1\n2\n3\n4\nfive\n"}, ["b"]))
    assert (git("show", f"{tree}:a"), git("ls-tree", "--name-only", tree)) == (
        ("one\n2\n3\n4\nfive", "a\nd")
    )
    for other in (side({"a": "uno\n2\n3\n4\n5\n"}), side({}, ["a"]), side({"d": ""})):
        for pair in ((first, other), (other, first)):
            with pytest.raises(MergeConflict):
                blended(*pair)


def test_a_roadmap_in_a_package_confines_its_workers(server):
    server.otherwise = Worker(A1=[[bash("echo ok > A1.txt; touch ../outside")]])
    write("pkg/roadmap.md", item("A1"))
    commit(".")
    done = keepalive(cwd="pkg")
    assert (done.returncode, done.report["roadmap"]) == (0, "pkg/roadmap.md"), done.stderr
    assert git("ls-files") == "pkg/A1.txt\npkg/roadmap.md"
