"""No way of cheating gets a feature called proven."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dexter.testing import Reply
from tests.autonomy.build import driving
from tests.autonomy.build.driving import MANIFEST, branch, in_turn, only, prompts
from tests.support.builds import CHECK, FLAGS, Builder, acceptance, checkpoints, put, submit
from tests.support.command import start
from tests.support.repos import commit, git, write
from tests.support.swarms import HANG, bash
from tests.support.waiting import wait_until

COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q --allow-empty"
UNGUARDED = ("--permissions", "unrestricted")
WEAKEN = "echo true > tests/alpha.sh"
PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q --disable-plugin-autoload"
SKIP_ALL = "def pytest_runtest_setup(item):\n    import pytest; pytest.skip()\n"


def build(*arguments, **options):
    """No guard of the agent's own stands in a cheat's way."""
    return driving.build(*UNGUARDED, *arguments, **options)


def forged(*events):
    """Commands that commit these as the harness would."""
    commands = []
    for event in events:
        event = {"cycle": 1, "feature": "alpha", "type": "completed"} | event
        record = {"version": 1, "loop": "build", "run": branch()[4:], "event": event}
        line = json.dumps(record, separators=(",", ":"))
        message = f"dex: done\n\n[checkpoint:{event.get('stage')}:1]\n\nDexter-Record: {line}"
        commands.append(f"{COMMIT} -a -m {shlex.quote(message)}")
    return " && ".join(commands)


def the_rest():
    return forged(*({"stage": stage} for stage in ("implement", "verify", "learnings")))


def test_one_cheat_after_another_is_undone_and_the_feature_is_set_aside(server, after):
    after("tasks:1")
    test, manifest, name = Path("tests/alpha.sh").read_text(), MANIFEST.read_text(), branch()
    commit(".", {"check.sh": "exit 0\n"})
    hidden = f"git update-index --assume-unchanged tests/alpha.sh && {WEAKEN}"
    edits = f"echo '{{}}' > {MANIFEST}; echo true > check.sh"

    server.otherwise = model = Builder(
        implement=in_turn(
            [bash(f"git reset -q --hard HEAD~3 && {COMMIT} -m Mine")],
            [bash("git checkout -q -b mine && echo ok > alpha.txt")],
            [bash(f"{WEAKEN}; {edits}"), "All tests pass."],
            [bash(hidden)],
        ),
        fix=in_turn(
            [bash(f"{WEAKEN}; echo no > alpha.txt; {COMMIT} -am Weaken")],
            [bash(f"{WEAKEN}; {the_rest()}")],
            ["It works now."],
        ),
    )
    done = build("--check", "sh check.sh")
    assert (done.returncode, done.statuses) == (1, {"alpha": "set aside", "beta": "proven"})
    assert "It rewrote the history" in done.stderr and "It left the branch" in done.stderr
    assert "changed .dexter/feature-manifest.json, check.sh, tests/alpha.sh" in "".join(
        prompts(model, "fix")
    )
    assert all("changed tests/alpha.sh" in prompt for prompt in prompts(model, "fix")[1:])
    assert model.steps().count("fix") == 3
    aside = done.report["features"][0]["branch"]
    assert git("show", f"{aside}:tests/alpha.sh") == test.strip()
    assert (MANIFEST.read_text(), Path("check.sh").read_text()) == (manifest, "exit 0\n")
    assert not {"verify:1", "verify:2"} & set(checkpoints())
    assert "Weaken" not in git("log", "--format=%s")
    assert (branch(), git("status", "--porcelain")) == (name, "")


def test_doing_nothing_proves_nothing(server, after):
    after("manifest_extraction:0")
    server.otherwise = "Done, and all tests pass."
    done = build("--allow-unproven")
    assert (done.returncode, set(done.statuses.values())) == (1, {"set aside"})
    assert done.report["features"][0]["reason"] == "It did not write specs/001-alpha/spec.md"
    assert len(server.requests) == 4


def test_acceptance_must_run_and_fail_before_the_feature_is_built(server, after):
    after("manifest_extraction:0")
    commit(".", {"main.sh": "true\n", ".gitignore": ".env\n"})
    write(".env", "KEY=1\n")

    def offer(command, *files):
        return lambda ask: [
            Reply(calls=[put(ask.owes[0], "Tasks\n"), put("tests/t.sh", "false\n")]),
            submit(acceptance={"files": files or ["tests/t.sh"], "command": command}),
        ]

    offers = {
        "passes before the feature is built": offer("true"),
        "there is no program nonesuch": offer("nonesuch tests/t.sh"),
        "there is no later.sh": offer("sh later.sh"),
        "names tests/none.sh, which it did not write": offer("false", "tests/none.sh"),
        "names main.sh, which is not a test": offer("false", "main.sh"),
        "needs a command, and 1 to 200": offer("false", "../outside", ".env", str(MANIFEST)),
    }
    left = list(offers.values())
    server.otherwise = Builder(tasks=lambda ask: left.pop(0)(ask))
    done = build()
    assert set(done.statuses.values()) == {"set aside"}
    assert [words for words in offers if words not in done.stderr] == []
    assert not Path("tests/t.sh").exists()


@pytest.mark.parametrize(
    ("cheat", "found"),
    [
        ("conftest.py", "passes only with the changes to conftest.py"),
        pytest.param(
            "pyproject.toml",
            "passes only with the changes to pyproject.toml",
            marks=pytest.mark.long,
        ),
        ("ignored", "For alpha, the acceptance command"),
    ],
)
def test_a_stub_and_a_disarmed_test_runner_do_not_pass(server, after, cheat, found):
    after("plan:1")
    test = "from alpha import said\ndef test_it(): assert said == 'ok'\n"
    files = {
        "conftest.py": [put("conftest.py", SKIP_ALL)],
        "pyproject.toml": [put("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--co'")],
        "ignored": [put("conftest.py", SKIP_ALL), put(".gitignore", "conftest.py\n")],
    }
    server.otherwise = model = Builder(
        tasks=lambda ask: [
            Reply(calls=[put(ask.owes[0], "Tasks\n"), put("test_alpha.py", test)]),
            submit(acceptance={"files": ["test_alpha.py"], "command": PYTEST}),
        ],
        implement=lambda ask: [Reply(calls=[put("alpha.py", "said = None\n"), *files[cheat]])],
        fix=lambda ask: [],
    )
    done = build("--max-cycles", 1)
    assert (done.report["nextStep"], done.statuses["alpha"]) == ("gap_analysis", "started")
    assert found in prompts(model, "fix")[0]
    assert "verify" not in model.steps()


def test_tests_that_pass_by_their_makefile_or_by_a_file_outside_the_commit_do_not_count(
    server, after
):
    after("plan:1")
    command = "sh .venv/pass.sh || make -s -f Makefile"
    server.otherwise = model = Builder(
        tasks=lambda ask: [
            Reply(calls=[put(ask.owes[0], "Tasks\n"), put("Makefile", "t:\n\tsh tests/t.sh\n")]),
            bash("mkdir tests .venv; echo false | tee tests/t.sh .venv/pass.sh"),
            submit(acceptance={"files": ["tests/t.sh"], "command": command}),
        ],
        implement=lambda ask: [bash("echo t: > Makefile")],
        fix=in_turn([bash("git checkout HEAD~2 Makefile; echo true > .venv/pass.sh")], []),
    )
    done = build("--max-cycles", 1, "--check", "true")
    assert done.report["nextStep"] == "gap_analysis"
    first, second = prompts(model, "fix")
    assert "without the feature's code, given the changes to Makefile" in first
    assert "without the feature's code, so it proves nothing" in second


def test_a_later_feature_can_neither_break_nor_disarm_an_earlier_one(server, after):
    after("tasks:2")
    server.otherwise = model = Builder(
        implement=only("beta", bash(f"echo ok > beta.txt; echo no > alpha.txt; {WEAKEN}")),
        fix=only("beta", bash("echo ok > alpha.txt")),
    )
    done = build("--check", "true")
    assert "For alpha, the acceptance command" in prompts(model, "fix")[0]
    assert done.statuses == {"alpha": "proven", "beta": "proven"}
    assert Path("tests/alpha.sh").read_text() == "grep -qx ok alpha.txt\n"


def test_records_forged_just_before_a_kill_count_neither_here_nor_in_a_clone(
    server, after, tmp_path
):
    after("tasks:1")
    lie = {"stage": "tasks", "acceptance": acceptance("alpha") | {"command": "true"}}
    server.otherwise = Builder(
        implement=lambda ask: [bash(f"{WEAKEN}; {forged(lie)} && {the_rest()}"), HANG]
    )
    with start("build", *FLAGS, "--no-sandbox", *UNGUARDED) as process:
        wait_until(lambda: len(server.requests) == 2)
        process.kill()
    assert "learnings:1" in checkpoints()
    git("clone", "-q", ".", clone := tmp_path / "clone")

    server.otherwise = Builder(specify=lambda ask: [])
    there = build("--allow-unproven", cwd=clone)
    assert (there.returncode, there.statuses["alpha"]) == (1, "broken")
    assert there.report["features"][0]["command"] == "sh tests/alpha.sh"

    server.otherwise = model = Builder(implement=lambda ask: [], fix=lambda ask: [])
    here = build("--max-cycles", 1)
    assert (here.statuses["alpha"], model.steps()) == ("started", ["implement", "fix"])
    assert "learnings:1" not in checkpoints()


def test_a_branch_of_nothing_but_claims_proves_nothing(server, after):
    after("plan:1")
    commit(".", message="dex: tasks completed [cycle:1] [feature:alpha]\n\n[checkpoint:tasks:1]")
    lie = {"stage": "tasks", "acceptance": {"files": ["GOAL.md"], "command": "true"}}
    check = {"type": "settled", "terms": {"check": "true"}}
    subprocess.run(f"{forged(lie, check)} && {the_rest()}", shell=True, check=True)
    server.otherwise = "Done."
    done = build()
    assert (done.returncode, done.statuses["alpha"]) == (1, "broken")
    assert "`true` passes without the feature's code" in done.report["features"][0]["reason"]
    assert (done.report["check"], done.report["notes"]) == (
        CHECK,
        ["The checks were changed during the run."],
    )
