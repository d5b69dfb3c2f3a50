"""`dexter keepalive install`, `stop`, `status`, `pause` and `resume`."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest

from dexter.autonomy import status_log
from dexter.autonomy.pause import Paused, check_not_paused
from dexter.autonomy.repository import Repository
from dexter.autonomy.schedule.job import JOB_FILE, LOG_FILE, Run
from dexter.cli import keepalive
from dexter.runtime.feature_settings import RollingCaps
from dexter.runtime.nesting import VARIABLE, Address
from dexter.system.errors import InputError, LimitReached
from dexter.system.locks import is_held
from dexter.testing import Call
from tests.conftest import PRICE
from tests.support.command import dexter
from tests.support.repos import commit, git, write
from tests.support.schedulers import RealCron
from tests.support.waiting import wait_until

KEY = "sk-only-in-the-shell-1234"
ROADMAP = {"ROADMAP.md": "- [ ] Add a greeting\n"}
INSTALL = ("keepalive", "install", "--scheduler", "cron")


def verb(*words, code=0):
    """In this process. Gives what it prints."""

    class Printed(list):
        print = list.append

    printed = Printed()
    assert keepalive.main([*map(str, words)], printed) == code
    return "\n".join(printed)


def use_key(agent_dir, written):
    path = agent_dir / "models.json"
    path.write_text(path.read_text().replace("scripted-key", written))


@pytest.mark.long
def test_real_cron_runs_it_from_an_odd_folder_and_stop_leaves_the_rest(
    tmp_path, schedulers, new_server, monkeypatch
):
    odd = tmp_path.resolve() / 'it\'s 100% "odd" $HOME \\\\'
    commit(project := odd / "my 50% o'project", ROADMAP)
    monkeypatch.chdir(project)
    monkeypatch.setenv("DEXTER_AGENT_DIR", str(odd / "agent"))
    server = new_server(Call("write", {"path": "hello.txt", "content": "hi"}), "Done.")
    server.install(odd / "agent", cost=PRICE)
    cron, control = RealCron(schedulers), tmp_path / "control"
    theirs = (
        f"HOME={Path.home()}\nMAILTO=''\n# caf\xe9 \\r \\b \b \r\n\n"
        f"\t* * * * *  cat >{control}%stdin\n\n"
    ).encode("latin-1")
    cron.set_table(theirs)

    check = 'test ! -e hello.txt || test "$(printf \'%s\' hi)" = "$(cat hello.txt)"'
    done = dexter(*INSTALL, "--every", "1", "--check", check)
    assert done.returncode == 0, done.stderr
    assert not server.requests and b"scripted-key" not in cron.table()
    state = Repository.at(project).state
    with cron.running():
        wait_until(lambda: (run := Run.of(state)) and run.code is not None, 100)
    assert Run.of(state).code == 0, (state / LOG_FILE).read_text()
    assert control.read_text() == "stdin\n"  # so this cron does end a command at a bare %
    assert git("show", "dex/keepalive:ROADMAP.md") == "- [x] Add a greeting"
    assert (git("status", "--porcelain"), git("rev-list", "--count", "main")) == ("", "1")

    (status,) = json.loads(verb("status", "--json"))["repositories"]
    assert (status["schedule"]["fault"], status["schedule"]["lastRun"]["exitCode"]) == (None, 0)
    assert status["spend"]["hour"]["cost"] > 0 and status["guards"]["check"] == check
    assert "done" in [record["event"] for record in status["records"]]
    assert "every minute, by cron" in (words := verb("status"))
    assert "greeting: Add a greeting" not in words
    cron.set_table(cron.table() + b"@daily true\n")
    assert dexter("keepalive", "stop").stdout == "Removed 1 schedule.\n"
    assert cron.table() == theirs + b"@daily true\n"


def test_a_check_that_needs_the_shells_variable_fails_until_it_is_kept(
    server, project, schedulers, monkeypatch
):
    commit(project, ROADMAP)
    monkeypatch.setenv("CHECKER", "/bin/true")
    flags = ("--check", '"${CHECKER:-no-such-checker}"', "--no-sandbox")
    done = dexter(*INSTALL, *flags)
    assert (done.returncode, "no-such-checker" in done.stderr) == (2, True), done.stderr
    assert "--env NAME" in done.stderr and not (schedulers / "table").exists()
    assert "every 2 hours" in verb(*INSTALL[1:], *flags, "--env", "CHECKER", "--every=2h")
    job = json.loads((Repository.at(project).state / JOB_FILE).read_text())
    assert (job["arguments"], server.requests) == (["--worktree", *flags], [])

    shutil.rmtree(project)
    assert "NOT WORKING, since its folder is gone" in verb("status", "--all")
    os.chdir("/")
    assert verb("stop", project) == "Removed 1 schedule."
    assert not (schedulers / "table").exists()


@pytest.mark.parametrize(
    ("written", "words", "said"),
    [
        ("$MY_KEY", [], "only in this shell's MY_KEY.*dexter login .* --file"),
        ("MY_KEY", [], "only in this shell's MY_KEY"),  # unset, the name would pass for a key
        (
            "stored-key",
            ["--model", "scripted/model", "--api-key", KEY],
            "no --api-key.*dexter login",
        ),
        (KEY, ["--env", "MY_KEY"], "MY_KEY holds a key"),
        (KEY, ["--check", f"K={KEY} make"], "An option holds a key"),
        ("stored-key", ["--env", f"UNSET={KEY}"], "export UNSET"),
        ("stored-key", ["--every", "7"], "use --every 6 or 8"),
        ("stored-key", ["--every", "1.5"], "not a whole number"),
        ("stored-key", ["--every=-5"], "not a duration"),
        ("stored-key", ["--every", "9" * 400], "not a whole number"),
        ("stored-key", ["now"], "only options"),
    ],
    ids=range(11),
)
def test_install_refuses(written, words, said, server, agent_dir, project, schedulers, monkeypatch):
    commit(project, ROADMAP)
    monkeypatch.setenv("MY_KEY", KEY)
    use_key(agent_dir, written)
    with pytest.raises(InputError, match=said) as caught:
        verb("install", *words)
    assert KEY not in str(caught.value) and not list(schedulers.glob("active-*"))


def test_pause_and_resume_for_one_repository_or_all(project, tmp_path):
    commit(project)
    commit(tmp_path / "other")
    here, other = Repository.at(project), Repository.at(tmp_path / "other")
    verb("pause")
    check_not_paused(other)
    with pytest.raises(Paused):
        check_not_paused(here)
    assert f"by {here.state}/PAUSE" in verb("status")
    verb("pause", "--all")
    with pytest.raises(LimitReached, match="resume --all"):
        verb("resume")
    with pytest.raises(Paused):
        check_not_paused(other)
    verb("pause", other.checkout)
    verb("resume", "--all")
    check_not_paused(other)
    assert verb("resume") == "Nothing was paused."


@pytest.mark.parametrize("word", ["install", "stop", "resume", "scheduled"])
def test_an_agents_command_cannot_lift_a_brake(word, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(Address("socket", "token")))
    with pytest.raises(InputError, match="An agent's command cannot"):
        verb(word, "--all")


def test_outside_a_repository_the_remedy_is_all():
    with pytest.raises(InputError, match="name one, or use --all"):
        verb("status")
    assert verb("status", "--all") == "No loop has run on this machine."
    assert verb("stop", "--all") == "There is no schedule."


@pytest.mark.parametrize("name", [JOB_FILE, "brakes.json"])
def test_a_damaged_file_hides_no_other_repository(name, project, tmp_path):
    for folder in (project, tmp_path / "other"):
        commit(folder)
        status_log.register(Repository.at(folder))
    damaged, sound = Repository.at(project), Repository.at(tmp_path / "other")
    write(damaged.state / name, "{torn")
    said = verb("status", "--all", code=1)
    assert f"{sound.checkout}\n  schedule" in said and name in said
    whole = json.loads(verb("status", "--all", "--json", code=1))
    assert [each["repository"] for each in whole["repositories"]] == [str(sound.checkout)]
    assert [each["repository"] for each in whole["unreadable"]] == [str(damaged.checkout)]


def test_status_shows_a_running_loop(project):
    commit(project)
    repository = Repository.at(project)
    assert "lock       free" in verb("status") and not repository.state.exists()
    book = status_log.StatusLog(repository, "keepalive", "run")
    status_log.keep_brakes(repository, status_log.Brakes(caps=RollingCaps(max_cost_per_day=2.5)))
    for number in range(7):
        book.note("done", "ticked \x1b[2J", f"A{number}", 0.1, 10)
    book.beat("item A7")
    with repository.held():
        said = verb("status")
    assert "held by a running loop" in said and f"(process {os.getpid()}): item A7" in said
    assert "6 workers an hour, $2.5 a day" in said and "\x1b" not in said
    assert [f"A{n}:" in said for n in (1, 2, 6)] == [False, True, True]
    write(repository.state / "heartbeat.json", "{torn")
    assert "heartbeat  none" in verb("status")


def test_looking_at_the_lock_never_turns_a_loop_away(project):
    commit(project)
    repository, over, seen = Repository.at(project), threading.Event(), set()

    def look():
        while not over.is_set():
            seen.add(is_held(repository.sign))

    (looker := threading.Thread(target=look)).start()
    try:
        for _ in range(500):
            with repository.held():
                assert is_held(repository.sign)
    finally:
        over.set()
        looker.join()
    assert seen and not is_held(repository.sign)
