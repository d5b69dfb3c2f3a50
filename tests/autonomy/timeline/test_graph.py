import json
import os
import random
import subprocess

import pytest

from dexter.autonomy.timeline import graph
from dexter.frontends.timeline_text import EMPTY, plain
from tests.autonomy.timeline.using import branch, everything, jump, promote, timeline
from tests.support.builds import undisturbed
from tests.support.command import dexter
from tests.support.repos import commit, git


def without_hashes(drawn):
    text = plain(drawn)
    for node in drawn.nodes:
        text = text.replace(f" {node.commit[:8]} ", "")
    return text.split("\n")


def test_a_build_is_listed_in_plain_words_and_nothing_is_called_proven(built):
    before, text, data = everything(), dexter("timeline"), dexter("timeline", "--json")
    drawn = json.loads(data.stdout)
    assert (drawn["version"], drawn["main"], drawn["branch"]) == (1, "release", built)
    assert [(b["name"], b["column"]) for b in drawn["branches"]] == [("release", 0), (built, 1)]
    marks = [node["checkpoint"] for node in reversed(drawn["nodes"]) if node["kind"] == "stage"]
    assert marks == undisturbed(1)
    assert "Cycle 1: Gap analysis, alpha" in text.stdout
    assert "proven" not in (text.stdout + data.stdout).lower()
    assert everything() == before


async def test_each_branch_has_a_column_and_ordinary_commits_are_folded():
    commit(".", message="Start")
    git("switch", "-qc", "dex/one")
    fork = commit(".", message="[checkpoint:specify:1]")
    commit(".", message="The agent's own")
    commit(".", message="dex: plan completed [cycle:1] [feature:x]\n\n[checkpoint:plan:1]")
    git("switch", "-qc", "selected-1", fork)
    commit(".", message="dex: plan failed [cycle:1] [feature:x]")
    rows = without_hashes(await timeline())
    assert rows[2:] == ["  ●─╯ Cycle 1: Specify  specify:1", "○─╯   Start  (main)"]
    assert {row.replace("│", " ") for row in rows[:2]} == {
        "  ●   Cycle 1: Plan, x  plan:1  (dex/one)  after 1 other commit",
        "    ✗ Cycle 1: Plan failed, x  (HEAD → selected-1)",
    }


@pytest.mark.parametrize(
    ("message", "checkpoint"),
    [
        ("[checkpoint:plan:2]", "plan:2"),
        ("Anything\r\n\r\n[Checkpoint:Plan:02]  \r\n", "plan:2"),
        ("\ufeffdex: plan completed [cycle:2]", "plan:2"),
        ("\ufeff[checkpoint:plan:2]", "plan:2"),
        ("Anything\n\n  [checkpoint:plan:2]", "plan:2"),
        ('dex: plan completed [cycle:2]\n\nDexter-Record: {"version":9}', "plan:2"),
        ("Explain what [checkpoint:plan:2] means", None),
        ("[checkpoint:plan:" + "9" * 5000 + "]", None),
    ],
    ids=range(8),
)
async def test_a_checkpoint_needs_no_record(message, checkpoint):
    commit(".")
    git("commit", "-q", "--allow-empty", "--cleanup=verbatim", "-m", message)
    assert (await timeline()).nodes[0].checkpoint == checkpoint


async def test_a_fresh_clone_shows_and_uses_what_only_origin_has(built, project, monkeypatch):
    original = [node.commit for node in (await timeline()).nodes]
    git("clone", "-q", "-b", "release", ".", "../clone")
    monkeypatch.chdir("../clone")
    drawn = await timeline()
    assert [node.commit for node in drawn.nodes] == original
    assert f"(origin/{built})" in plain(drawn)
    assert (await promote()).into == "release"
    assert (await jump("plan:1")).forked
    assert not (await jump(f"origin/{built}")).forked
    assert (branch(), git("rev-parse", "HEAD")) == (built, original[0])


async def test_a_merged_branch_keeps_its_column_once_it_is_gone(built):
    git("switch", "-q", "release")
    git("merge", "-q", "--no-ff", "-m", "Merge", built)
    git("branch", "-d", built)
    rows = without_hashes(await timeline())
    assert rows[:2] == ["○─╮ Merge  (HEAD → release)", "│ ● Cycle 1: Learnings, alpha  learnings:1"]
    assert rows[-1] == "○─╯ Start"


async def test_no_commit_and_a_detached_head():
    git("init", "-q")
    assert plain(await timeline()) == EMPTY
    commit(".", message="Start")
    git("switch", "-q", "--detach")
    commit(".", message="Loose")
    assert without_hashes(await timeline())[0] == "  ○ Loose  (HEAD)"


async def test_a_long_past_is_cut_off_and_it_says_so(built, monkeypatch):
    monkeypatch.setattr(graph, "MAX_COMMITS", 3)
    drawn = await timeline()
    assert (drawn.truncated, len(drawn.nodes)) == (True, 4)
    assert "Only the newest" in plain(drawn)


def test_commit_text_and_branch_names_stay_text():
    commit(".")
    name = os.fsdecode("dex/$(touch${IFS}x)\u009b2J".encode() + b"\xff")
    git("switch", "-qc", name)
    commit(".", message="dex: \x1b]0;title\x07pl\x1b[2Jan [feature:a\rb]\n\n[checkpoint:plan:1]")
    commit(".", message="\x1b[31mRed\x08 " + "long " * 1000)
    listing, removal = dexter("timeline"), dexter("timeline", "remove", name, "--yes")
    assert (listing.returncode, removal.returncode) == (0, 0)
    said = listing.stdout + removal.stdout + removal.stderr
    assert all(line.isprintable() and len(line) < 300 for line in said.split("\n"))
    assert (listing.stdout.count("\n"), branch(), os.listdir()) == (3, "main", [".git"])


@pytest.mark.parametrize("seed", range(8))
async def test_any_history_is_drawn_with_each_stage_once_above_its_parents(seed):
    rng, script, tips = random.Random(seed), "", {}
    for mark in range(1, 60):
        name = rng.choice(["main", "dex/a", "dex/b", "selected-1", "gone"])
        message = rng.choice([f"[checkpoint:plan:{mark}]", f"Work {mark}"])
        script += f"commit refs/heads/{name}\nmark :{mark}\n"
        script += f"committer A <a@b> {rng.randrange(1, 10**9)} +0000\ndata <<E\n{message}\nE\n"
        if mark > 1:
            script += f"from :{tips.get(name) or rng.randrange(1, mark)}\n"
            script += f"merge :{rng.randrange(1, mark)}\n" * (rng.random() < 0.2)
        tips[name] = mark
    git("init", "-q", "-b", "main")
    subprocess.run(["git", "fast-import", "--quiet"], input=script.encode(), check=True)
    git("branch", "-D", "gone")
    drawn = await timeline()
    rows = {node.commit: row for row, node in enumerate(drawn.nodes)}
    stages = git("log", "--branches", "--grep=checkpoint", "--format=%H").split()
    assert sorted(n.commit for n in drawn.nodes if n.kind == "stage") == sorted(stages)
    assert all(rows[parent] > rows[n.commit] for n in drawn.nodes for parent in n.parents)
    assert [sum(map(row.count, "●○")) for row in plain(drawn).split("\n")] == [1] * len(rows)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "not in a git repository"),
        (["leap"], "is not jump, remove or promote"),
        (["jump"], "takes one target"),
        (["jump", "a", "--save", "--discard"], "exclude each other"),
        (["remove", "a", "--squash"], "--squash"),
        (["promote", "--check", " "], "cannot be empty"),
    ],
)
def test_bad_input_gets_one_sentence(words, complaint):
    done = dexter("timeline", *words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr
