"""Checks, set-up commands and git hooks."""

import json
import re
from pathlib import Path

import pytest

from dexter.guard.shell import scripts_of
from tests.support.builds import CHECK, Builder, build, checkpoints
from tests.support.pid_files import pid_in, running
from tests.support.repos import commit, git, write
from tests.support.supervised import program, put_aside, saved
from tests.support.swarms import bash

OK = "echo ok > alpha.txt"
# One test has always failed, and another does while `broken` exists.
REPORTING = """fault=; [ -e broken ] && fault='<failure/>'
old="<testcase name='old'><failure/></testcase>"
echo "<s>$old<testcase name='good'>$fault</testcase></s>" >r.xml
exit 1
"""


def quick(*arguments):
    return build("--no-sandbox", *arguments)


def doing(**commands):
    return Builder(**{step: lambda ask, c=c: [bash(c)] for step, c in commands.items()})


def prompt(model, step):
    return next(ask.prompt for ask in model.asks if ask.step == step)


def test_a_check_that_cannot_run_or_hangs_is_refused_before_any_request(server, ready):
    for flags, words in (
        (["--check", "no-such-program -q"], "there is no program no-such-program"),
        (["--check", "sh missing.sh"], "missing.sh"),
        (["--check", "sleep 300 & echo $! >../pid; wait", "--check-timeout", "1s"], "over 1 s"),
        (["--setup", "echo offline; false"], "(offline)"),
    ):
        done = quick(*flags)
        assert (done.returncode, server.requests) == (2, []) and words in done.stderr
    assert not running(pid_in("../pid"))


def test_a_red_baseline_must_turn_green(server, ready):
    server.otherwise = model = doing(fix="touch mended")
    done = quick("--check", "test -e mended")
    assert "The baseline is red: the check fails already" in done.stderr
    assert (done.returncode, model.steps()[:2]) == (0, ["implement", "fix"])


def test_with_a_junit_report_only_new_failures_count_and_it_is_not_committed(server, ready):
    commit(".", {"report.sh": REPORTING})
    server.otherwise = model = doing(implement=f"{OK}; touch broken", fix="rm broken")
    done = quick("--check", "sh report.sh", "--junit", "r.xml")
    assert done.returncode == 0 and "only new failures count" in done.stderr
    assert "with new failures: good" in prompt(model, "fix")
    assert git("status", "--porcelain") == git("log", "--format=%h", "--", "r.xml") == ""
    assert len(saved("r.xml")) == 2 and done.stderr.count("Saved") == 1, done.stderr
    assert "Saved what a check left (r.xml) in" in done.stderr


@pytest.mark.long
def test_terms_named_on_a_resume_do_not_excuse_what_an_agent_has_broken(server, ready):
    commit(".", {"report.sh": REPORTING})
    flags = ("--check", "sh report.sh", "--junit", "r.xml")
    server.otherwise = doing(implement=f"{OK}; touch broken")
    quick(*flags, "--step")
    server.otherwise = model = doing(fix="rm broken")
    done = quick(*flags, "--check-timeout", "1h")
    assert (done.returncode, done.report["knownFailures"]) == (0, ["old"])
    assert "with new failures: good" in prompt(model, "fix")


@pytest.mark.long
def test_leftovers_of_any_name_share_a_ref_and_only_a_tracked_file_is_named_again(server, ready):
    check = "mktemp litter.XXXXXX; if test -e alpha.txt; then echo edited > app.py; fi"
    done = quick("--check", check)
    first, second = (line for line in done.stderr.split("\n") if line.startswith("Saved"))
    (ref,) = git("for-each-ref", "--format=%(refname)", "refs/dexter/saved").split()
    assert re.match(rf"Saved what a check left \(litter\.\w+\) in {ref},", first)
    assert second == f"Saved the changes made to app.py during a check in {ref}."
    assert (done.returncode, git("status", "--porcelain"), git("show", "HEAD:app.py")) == (
        0,
        "",
        "",
    )
    assert "edited" in saved("app.py")


@pytest.mark.long
def test_a_resume_from_another_branch_names_only_the_edit_that_it_saves(server, ready):
    git("checkout", "-q", "main")
    commit(".", {"later.py": "safe on main\n"})
    write("specs/clarifications.md", "Mine.\n")
    assert "Saved the changes to specs/clarifications.md in" in quick("--step").stderr


def test_a_flaky_check_pays_no_fixer_and_one_that_hangs_does(server, ready):
    flaky = "test ! -e alpha.txt || test -e ../once || ! touch ../once"
    server.otherwise = model = doing(implement=f"{OK}; touch slow", fix="rm slow")
    check = f"if test -e slow; then sleep 300; fi; {flaky}"
    done = quick("--check", check, "--check-timeout", "2s")
    assert (done.returncode, done.report["flaky"]) == (0, [check])
    assert model.steps().count("fix") == 1 and "took over 2 s" in prompt(model, "fix")


@pytest.mark.parametrize("folder", [".git/hooks", "hooks"])
@pytest.mark.sampled(1)
def test_a_hook_formats_or_rejects_and_no_other_hook_runs(server, ready, folder):
    formatter = "git diff --cached --name-only | grep -qx code || exit 0\n"
    formatter += "if grep -q ugly code; then echo neat > code; exit 1; fi\n"
    program(f"{folder}/pre-commit", formatter + "if test -e bad; then echo no bad; exit 1; fi")
    for other in ("commit-msg", "prepare-commit-msg", "post-commit", "reference-transaction"):
        program(f"{folder}/{other}", "touch ../ran; exit 1")
    if folder == "hooks":
        commit(".")
        git("config", "core.hooksPath", folder)
    left = [f"{OK}; echo ugly > code; touch bad", "rm bad; echo ugly > code"]
    server.otherwise = model = Builder(implement=lambda ask: [bash(left.pop(0))])
    done = quick("--step")
    assert "The git hook `pre-commit` exited with 1" in done.stderr
    assert "no bad" in model.asks[1].prompt
    assert (checkpoints()[-1], git("show", "HEAD:code")) == ("implement:1", "neat")
    assert not Path("../ran").exists()


def test_protected_files_are_restored_even_if_git_ignores_them(server, ready):
    commit(".", {"docs/a.md": "old\n", "free.sh": "true\n", "argument": "old\n"})
    write("local/mine.sh", "true\n")
    changed = "check.sh docs/a.md docs/new.md free.sh argument local/mine.sh test_a.py"
    server.otherwise = model = doing(implement=f"echo : | tee {changed}; {OK}")
    check = "sh check.sh argument && sh free.sh && sh local/mine.sh"
    done = quick("--check", check, "--protect", "docs", "--unprotect", "free.sh")
    assert (done.returncode, done.report["changedTests"]) == (0, ["test_a.py"]), done.stderr
    assert "changed check.sh, docs/a.md, docs/new.md, local/mine.sh," in prompt(model, "verify")
    texts = [Path(name).read_text().strip() for name in changed.split() if Path(name).exists()]
    assert texts == [CHECK, "old", ":", ":", "true", ":"]
    assert saved("docs/new.md") == put_aside("local/mine.sh") == {":"}


def test_checks_set_up_and_hooks_are_confined_and_get_no_key(server, ready, monkeypatch, agent_dir):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-key-of-the-test-0123456789")
    write(agent_dir / "auth.json", json.dumps({}))
    probe = f"(env; cat {agent_dir}/auth.json; touch ~/escaped) > ../$1.seen 2>&1; true"
    commit(".", {"probe.sh": probe})
    program(".git/hooks/pre-commit", "sh probe.sh hook")
    done = build("--step", "--check", "sh probe.sh check", "--setup", "sh probe.sh setup")
    assert checkpoints()[-1] == "implement:1", done.stderr
    for name in ("check", "setup", "hook"):
        seen = Path(f"../{name}.seen").read_text()
        assert "sk-a-key" not in seen and "No such file" in seen and "Read-only" in seen


def test_only_what_a_command_executes_is_a_script(project):
    for source in (
        *("sh c.py other", "bash -euo pipefail c.py", "bash +x c.py", "./c.py other", ". ./c.py"),
        *("python3.11 -u c.py other", "uv run c.py", "poetry run python c.py", "bun c.py"),
        *("env A=1 timeout 5 sh c.py", "bash -c './c.py x'", "deno run -A c.py", "npx tsx c.py"),
    ):
        assert scripts_of(source, project, {}) == [project / "c.py"], source
    for source in (
        *("python -m pytest t.py", "pytest t.py", "uv run pytest t.py", "node --test t.js"),
        *("sh -n a.sh", "node --check a.js", "php -l a.php", "ruby -c a.rb", "bun test t.ts"),
        *("bun run lint", "cat a.sh", "python -c 'x' y"),
    ):
        assert scripts_of(source, project, {}) == [], source
