import subprocess
from pathlib import Path

import pytest

from dexter.autonomy.terms import Terms
from tests.support.repos import commit, git, write
from tests.support.roadmaps import Worker, branches, item, keepalive, logged, plan, subjects
from tests.support.swarms import bash

TICK_ITSELF = "sed 's/\\[ \\]/[x]/' ROADMAP.md > r && mv r ROADMAP.md"
OWN_COMMIT = "git add -A; git -c user.name=A -c user.email=a@localhost commit -qm mine"


def test_items_are_done_in_order_in_the_sandbox_and_only_their_boxes_change(server, agent_dir):
    server.otherwise = worker = Worker(P1=[[]], A1=[[bash("echo ok > A1.txt; : > test_a.py")]])
    plan(files={"test_a.py": "old"})
    lines = ["\ufeff# Plan\n", item("A2", " (blocked-by: A1)"), "1. [ ] P1: all\n  * [ ] A1: it\n"]
    Path("ROADMAP.md").write_bytes(before := "".join(lines).replace("\n", "\r\n").encode())
    done = keepalive("--check", "true", flags=())
    assert done.returncode == 0, done.stderr
    assert Path("ROADMAP.md").read_bytes() == before.replace(b"[ ]", b"[x]")
    assert worker.names == ["A1", "A2", "P1"]
    assert "A2" not in worker.prompts[0]
    assert [s.partition(": ")[2][:7] for s in subjects()] == ["", "tick A1", "tick A2", "tick P1"]
    assert "Its own check went from red to green: `grep -qx ok A2.txt`." in done.stdout
    assert "It broke nothing: it has no check of its own" in done.stdout
    assert "Existing tests that were changed: test_a.py." in done.stdout
    assert (git("status", "--porcelain"), branches(), git("for-each-ref", "refs/dexter")) == (
        ("", ["main"], "")
    )
    log = logged(agent_dir)
    assert [entry["event"] for entry in log] == ["started", "done", "done", "done", "ended"]
    assert log[-1]["cost"] > log[1]["cost"] > 0
    git("branch", "dex/item-a1")  # as a kill just after the tick leaves it
    again = keepalive("--check", "true", flags=())
    assert (branches(), logged(agent_dir)) == (["main"], log)
    assert (again.returncode, again.stdout) == (0, "Nothing to do on main: 3 of 3 done.\n")


def test_liars_are_blocked_and_independent_items_go_on(server, agent_dir, tmp_path, monkeypatch):
    server.otherwise = worker = Worker(
        A1=[[]],
        A2=[[bash(f"{TICK_ITSELF}; echo no > A2.txt; {OWN_COMMIT}")]],
        A3=[[bash("echo ok > A3.txt; touch broken; : > check.sh")]],
        A4=[[bash(": > own.sh; touch other")]],
    )
    plan(
        "- [ ] A1: says so $(touch pwned)\n",
        *map(item, ("A2", "A3")),
        "- [ ] A4: empties its check\n  check: sh own.sh\n",
        "- [ ] A5: has a typo\n  check: no-such-program\n",
        item("B1", " (blocked-by: A1)"),
        item("B2", " (blocked-by: Z9)"),
        item("B3"),
        files={"check.sh": "test ! -f broken\n", "own.sh": "false\n"},
    )
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-commands")
    notify = f'echo "$DEXTER_EVENT $DEXTER_ITEM$OPENAI_API_KEY" >> {tmp_path}/told; false'
    done = keepalive("--check", "sh check.sh", "--notify", notify)
    assert done.returncode == 1, done.stderr
    assert list(done.statuses.values()) == [*["blocked"] * 5, "waiting", "waiting", "done"]
    assert "A5" not in worker.names
    assert "no item has that id" in done.items["B2"]["reason"]
    text = Path("ROADMAP.md").read_text()
    assert text.count("[x]") == 1
    assert "$(touch pwned) BLOCKED: The worker changed nothing; see dex/item-a1\n" in text
    assert git("diff", "--name-only", "HEAD~6") == "B3.txt\nROADMAP.md"
    assert git("show", f"{done.items['A2']['branch']}:A2.txt") == "no"
    told = [*(f"blocked A{n}" for n in range(1, 6)), "done B3"]
    assert (tmp_path / "told").read_text().splitlines() == told

    write("ROADMAP.md", text.replace(" BLOCKED: The worker changed nothing; see dex/item-a1", ""))
    done = keepalive("--check", "sh check.sh")
    assert (done.statuses["A1"], done.statuses["B1"], done.returncode) == ("done", "done", 1)
    assert "dex/item-a1" not in branches()


@pytest.mark.long
def test_a_retry_gets_the_output_and_the_files_and_is_counted_across_a_pause(server, agent_dir):
    pause = agent_dir / "PAUSE"

    def first(request):
        pause.touch()
        return bash("echo half > A1.txt; echo kept > notes")

    wrong = [[bash(f"echo {n} > A2.txt")] for n in (1, 2, 3)]
    server.otherwise = worker = Worker(A1=[[first], [bash("sed -i.b s/half/ok/ A1.txt")]], A2=wrong)
    plan(*(item(name).replace("check:", f"check: cat {name}.txt;") for name in ("A1", "A2")))
    done = keepalive("--heal-retries", 1, "--protect", "a")
    assert (done.returncode, done.report["status"], subjects()) == (3, "paused", [])
    assert keepalive().returncode == 3
    pause.unlink()
    commit(".", {"meanwhile": ""})
    done = keepalive("--heal-retries", 1, "--protect", "b")
    assert done.statuses == {"A1": "done", "A2": "blocked"}, done.stderr
    assert worker.names == ["A1", "A1", "A2", "A2"]
    assert "<output>\nhalf\n</output>" in worker.prompts[1]
    assert "You may not change\na, b" in worker.prompts[1]
    assert (done.items["A1"]["attempts"], git("show", "HEAD:notes")) == (2, "kept")
    assert Path("meanwhile").exists()
    assert Path(done.items["A2"]["output"]).read_text() == "2\n"


def test_what_an_item_mends_on_a_red_baseline_must_stay_mended(server):
    report = (
        "for t in a b; do test -f $t && f= || f='<failure/>'; "
        "echo \"<testcase name='$t'>$f</testcase>\"; done"
    )
    check = f"{{ echo '<testsuite>'; {report}; echo '</testsuite>'; }} > r.xml; false"
    server.otherwise = Worker(A1=[[bash("touch a")]], A2=[[bash("rm a")]])
    plan("- [ ] A1: mend\n- [ ] A2: break\n", files={".gitignore": "r.xml\n"})
    done = keepalive("--check", check, "--junit", "r.xml")
    assert done.statuses == {"A1": "done", "A2": "blocked"}, done.stderr
    assert "The baseline is red (2 failing)" in done.stderr


@pytest.mark.parametrize(
    ("text", "flags", "told"),
    [
        ("- [ ] A1: a\n", (), "Nothing would check A1 (line 1); add --check 'make test'"),
        ("- [ ] A1: a\n- [ ] A1: b\n", ("--check", "true"), "lines 1 and 2"),
        ("- [ ] A1: a\n", ("--check", "no-such-program"), "cannot run"),
        ("- [ ] A1: a\n  check: no-such-program\n", ("--try-only",), "line 1: Its check"),
        (item("A1"), ("--parallel", "0"), "--parallel takes 1 to"),
        (item("A1"), ("--permissions", "read-only"), "use --permissions auto"),
    ],
    ids=["no check", "duplicate", "broken check", "broken own check", "flag", "read-only"],
)
@pytest.mark.sampled(3)
def test_bad_input_is_refused_before_anything_is_spent(server, text, flags, told):
    head = plan(text, files={"Makefile": "test:\n"})
    done = keepalive(*flags)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert told in done.stderr
    assert (git("rev-parse", "HEAD"), branches()) == (head, ["main"])


def test_a_trial_leaves_nothing(server, agent_dir):
    plan(item("A1"))

    def everything():
        files = (p for at in (agent_dir / "loops", agent_dir / "ledger") for p in at.rglob("*"))
        exclude = subprocess.check_output(["cat", ".git/info/exclude"])
        return git("for-each-ref"), git("worktree", "list"), exclude, [*filter(Path.is_file, files)]

    before, done = everything(), keepalive("--try-only", "--check", "date > litter")
    assert (done.returncode, done.stdout, done.stderr, server.requests) == (0, "", "", [])
    assert everything() == before


def test_patterns_add_up_across_resumes_and_unprotect_frees():
    def protected(terms):
        return [path for path in ("t/a.py", "t/b.py", "src/c.py", "d.md") if terms.protects(path)]

    terms = Terms(protect=("t",)).under(Terms(protect=("*.md",)))
    assert protected(terms) == ["t/a.py", "t/b.py", "d.md"]
    assert protected(freed := terms.under(Terms(unprotect=("t/a.py",)))) == ["t/b.py", "d.md"]
    assert protected(freed.under(Terms(protect=("t/a.py",)))) == protected(terms)
    assert protected(terms.under(Terms(unprotect=("t", "d.md")))) == []
    both = Terms(protect=("t/a.py", "*.py"), unprotect=("t",))
    assert protected(both) == ["t/a.py", "src/c.py"]
    assert both.under(both) == both
