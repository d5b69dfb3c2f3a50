"""Nothing of a project's `.dexter` folder loads until the user trusts it."""

import json
import os
from pathlib import Path

import pytest

from dexter.guard import trust
from dexter.runtime.loading import find_project
from dexter.runtime.settings import load_settings
from dexter.system.paths import Place
from tests.support.command import dexter
from tests.support.repos import commit, write

EXTENSION = """
from . import more
def setup(api):
    api.register_command("hello", lambda rest: more.WORD)
    api.register_flag("loud")
"""


@pytest.fixture
def folder(project, server):
    commit(project)
    write(".dexter/extensions/greet/__init__.py", EXTENSION)
    write(".dexter/extensions/greet/more.py", "WORD = 'from the project'")
    write(".dexter/settings.json", '{"extensions": ["../tools/x.py"]}')
    write("tools/x.py", "def setup(api): pass")
    server.otherwise = "from the model"
    return project / ".dexter"


def decide(trusted):
    find_project(Path.cwd(), None).trust.decide(trusted)


def test_decisions_of_a_later_dexter_are_left_alone_whatever_their_shape(folder):
    write(Place.TRUST.path, '{"version": 2, "projects": []}')
    found = find_project(Path.cwd(), None)
    assert (found.folder, "is from a later Dexter" in found.notice) == (None, True)


def test_h1_a_headless_run_loads_nothing_and_says_so(folder):
    write(folder / "extensions/a.py", "open('ran', 'w')")
    write(folder / "settings.json", '{"defaultModel": "missing", "permissions": {"mode": 1}}')
    done = dexter("-p", "/hello")
    assert (done.stdout, Path("ran").exists()) == ("from the model\n", False)
    assert ("is not trusted" in done.stderr, "--approve" in done.stderr) == (True, True)


def test_the_flags_decide_for_one_run(folder, agent_dir):
    assert dexter("-p", "/hello", "--approve", "--loud").stdout == "from the project\n"
    assert "is not trusted" in dexter("-p", "/hello", "--loud").stderr
    assert not (agent_dir / "trusted.json").exists()
    decide(True)
    done = dexter("-p", "/hello", "--no-approve")
    assert (done.stdout, "trust" in done.stderr) == ("from the model\n", False)


def test_trust_lasts_across_runs_and_holds_in_subfolders(folder):
    decide(True)
    for cwd in (".", "tools"):
        assert dexter("-p", "/hello", cwd=cwd).stdout == "from the project\n"


def test_a_refusal_is_remembered_in_silence(folder):
    decide(False)
    done = dexter("-p", "/hello")
    assert (done.stdout, "trust" in done.stderr) == ("from the model\n", False)


@pytest.mark.parametrize(
    "name",
    [
        ".dexter/extensions/greet/more.py",
        ".dexter/extensions/new.py",
        ".dexter/extensions/greet/__pycache__/more.cpython-311.pyc",
        ".dexter/settings.json",
        "tools/x.py",
    ],
)
def test_h1_a_change_ends_the_trust(folder, project, name):
    decide(True)
    write(name, (Path(name).read_text() if Path(name).exists() else "") + "\n")
    found = find_project(project, None)
    assert (found.folder, found.trust.changed) == (None, [name])
    assert "has changed" in found.notice


def test_a_change_behind_a_link_ends_it_too(folder, project):
    (folder / "extensions/linked").symlink_to(write("lib/__init__.py", "").parent.resolve())
    decide(True)
    write("lib/__init__.py", "print()")
    assert find_project(project, None).folder is None


def test_a_copy_elsewhere_is_not_trusted(folder, project):
    decide(True)
    assert find_project(project.rename(project.with_name("other")), None).folder is None


def test_a_resumed_session_gets_its_own_project(folder, tmp_path):
    decide(True)
    header = json.loads(dexter("-p", "Hi.", "--mode", "json").stdout.split("\n")[0])
    done = dexter("--session", header["id"], "-p", "/hello", cwd=tmp_path)
    assert done.stdout == "from the project\n"


@pytest.mark.parametrize("fault", ["json", "loop", "fifo", "size"])
def test_a_broken_or_huge_folder_does_not_stop_the_start(folder, project, fault):
    if fault == "json":
        write(folder / "settings.json", "{")
    elif fault == "loop":
        for name in "ab":
            (folder / "extensions" / name).symlink_to(".")
    elif fault == "fifo":
        (folder / "settings.json").unlink()
        os.mkfifo(folder / "settings.json")
    else:
        os.truncate(write(folder / "extensions/big"), trust.MAX_BYTES + 1)
    done = dexter("-p", "/hello")
    assert (done.stdout, "is not loaded" in done.stderr) == ("from the model\n", True)


def test_project_settings_lie_over_the_users_and_lists_add_up(folder, settings):
    own = {"deny": ["read(a)"], "mode": "ask"}
    settings(permissions=own, defaultProvider="mine", theme="dark", sessionDir="s")
    theirs = {"permissions": {"deny": ["read(b)"]}, "retry": {"maxRetries": 9}}
    write(folder / "settings.json", json.dumps(theirs | {"defaultModel": "a/b", "sessionDir": "t"}))
    merged = load_settings(folder)
    assert (merged.permissions.deny, merged.permissions.mode) == (("read(a)", "read(b)"), "ask")
    assert (merged.retry.max_retries, merged.retry.base_delay_ms) == (9, 1)
    assert (merged.model, merged.theme, merged.session_dir) == ("a/b", "dark", "s")


def test_the_store_keeps_what_it_does_not_know(folder, agent_dir):
    write(agent_dir / "trusted.json", '{"version": 1, "later": 2}')
    decide(True)
    assert json.loads((agent_dir / "trusted.json").read_text())["later"] == 2
