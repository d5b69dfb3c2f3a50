"""`dexter doctor`: each fault is found, has a remedy, and is mended only if nothing is lost."""

import json
import os
import shutil
from pathlib import Path

import pytest

from dexter.autonomy.pause import pause_file
from dexter.autonomy.repository import Repository
from dexter.autonomy.schedule.installing import install
from dexter.autonomy.schedule.job import JOB_FILE, RUN_FILE, Job, Run, save
from dexter.doctor import checks, extensions
from dexter.swarm.worktrees import Source, Worktree
from dexter.system import services
from dexter.system.paths import Place
from tests.support.command import dexter
from tests.support.repos import commit, git, write
from tests.support.schedulers import stand_ins

KEY = "sk-ant-made-up-0123456789"
CHECKS = dict(checks.CHECKS)


@pytest.fixture(autouse=True)
def schedulers(tmp_path, monkeypatch, agent_dir):
    return stand_ins(tmp_path / "schedulers", monkeypatch)


@pytest.fixture
def examine(monkeypatch):
    """A function that runs the named checks alone."""

    async def run(*names, fix=False):
        monkeypatch.setattr(checks, "CHECKS", {name: CHECKS[name] for name in names})
        lines = [line async for line in checks.examine(Path.cwd(), fix)]
        assert all(line.remedy for line in lines if line.status in ("warning", "broken"))
        return lines

    return run


def statuses(lines):
    return [line.status for line in lines]


def test_a_healthy_installation_exits_0_and_asks_no_model(server, project):
    commit(project)
    done = dexter("doctor", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["version"], server.requests) == (0, True, 1, [])
    assert list(dict.fromkeys(line["check"] for line in report["findings"])) == list(CHECKS)
    assert git("status", "--porcelain", "--ignored") == "" and "scripted-key" not in done.stdout


def test_faulty_extensions_exit_1_and_no_key_is_printed(agent_dir, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    folder = agent_dir / "extensions"
    write(folder / "a_fine.py", "def setup(api): pass")
    write(folder / "b_slow.py", "import time; time.sleep(0.15)\ndef setup(api): pass")
    write(folder / "c_leaky.py", "import os; raise OSError(os.environ['ANTHROPIC_API_KEY'])")
    done = dexter("doctor")
    assert (done.returncode, KEY in done.stdout + done.stderr) == (1, False)
    rows = {name: line for line in done.stdout.split("\n") for name in "abc" if f"/{name}_" in line}
    assert " ms to each start" in rows["a"] and rows["b"].startswith("warning")
    assert rows["c"].startswith("BROKEN") and "variable ANTHROPIC_API_KEY" in done.stdout


@pytest.mark.parametrize(
    ("source", "seconds", "said"),
    [
        ("import os; os._exit(9)", 30, "odd.py ends Dexter"),
        ("while 1: __import__('time').sleep(9)", 1, "takes over 1 s"),
    ],
)
async def test_an_extension_that_ends_or_stalls_dexter_does_not_stop_the_doctor(
    source, seconds, said, server, agent_dir, examine, monkeypatch
):
    monkeypatch.setattr(extensions, "LOAD_SECONDS", seconds)
    write(agent_dir / "extensions/odd.py", source)
    *_, fault, key = await examine("extensions", "credentials")
    assert (fault.status, said in fault.text, key.status) == ("broken", True, "ok")


@pytest.mark.parametrize("name", ["settings.json", "models.json", "auth.json", "secrets.json"])
async def test_a_damaged_file_is_named_once_and_left_alone(name, agent_dir, examine):
    path = write(agent_dir / name, text := f'{{"anthropic": {{"key": "{KEY}" oops')
    lines = await examine("settings", "extensions", "credentials", fix=True)
    assert statuses(lines) == ["broken", "warning", "warning"] and name in lines[0].text
    assert KEY not in repr(lines) and path.read_text() == text


async def test_a_misspelt_setting_is_noticed_and_pis_own_are_not(settings, examine):
    pis = ("enabledModels", "quietStartup", "packages", "skills", "prompts", "themes", "terminal")
    settings(default_model="x", compaction={"enable": True}, **dict.fromkeys(pis, ()))
    assert [line.remedy for line in await examine("settings")] == [
        "Write defaultModel, if you meant that.",
        "Write enabled, if you meant that.",
    ]


async def test_an_untrusted_project_is_said_and_not_run(project, examine):
    write(project / ".dexter/extensions/x.py", "open('ran', 'w')")
    lines = await examine("settings", "extensions", fix=True)
    assert "is not trusted" in lines[0].text and not Path("ran").exists()


async def test_no_model_is_broken(examine):
    (line,) = await examine("credentials")
    assert (line.status, "ANTHROPIC_API_KEY" in line.remedy) == ("broken", True)


async def test_an_open_file_of_keys_is_closed(examine):
    write(Place.AUTH.path, "{}").chmod(0o644)
    assert [line.fixable for line in await examine("files")] == [False, True]
    assert statuses(await examine("files", fix=True))[0] == "fixed"
    assert Place.AUTH.path.stat().st_mode & 0o777 == 0o600


async def test_missing_programs(settings, examine, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "none"))
    monkeypatch.setattr("dexter.system.extras.find_spec", lambda name: None)
    lines = await examine("sandbox", "git", "extras")
    assert statuses(lines) == ["warning", "broken", "optional", "optional", "optional"]
    assert "bubblewrap" in lines[0].remedy and "xllamacpp" in lines[2].remedy
    settings(sandbox={"enabled": True})
    assert statuses(await examine("sandbox")) == ["broken"]


async def test_a_tool_that_is_not_ready_is_optional_and_has_a_remedy(examine):
    (search,) = [line for line in await examine("kit") if "web_search" in line.text]
    assert (search.status, "webSearch" in search.remedy) == ("optional", True)


async def test_a_repository_that_git_cannot_read_is_broken(project, examine):
    commit(project)
    write(".git/config", "[oops")
    assert statuses(await examine("git")) == ["broken"]


async def test_only_a_stale_lock_of_gits_is_removed(project, examine):
    commit(project)
    lock = write(".git/index.lock")
    assert statuses(await examine("locks", fix=True)) == ["ok"]
    os.utime(lock, (0, 0))
    with Repository.at(project).held():
        (line,) = await examine("locks", fix=True)
    assert "at work" in line.text and statuses(await examine("locks")) == ["broken"]
    assert statuses(await examine("locks", fix=True)) == ["fixed", "ok"] and not lock.exists()


async def test_a_pause_is_shown_and_never_lifted(project, examine):
    commit(project)
    paths = [write(pause_file()), write(pause_file(Repository.at(project)))]
    remedies = [line.remedy.split("`")[1] for line in await examine("pauses", fix=True)]
    assert remedies == ["dexter keepalive resume --all", f"dexter keepalive resume {project}"]
    assert all(path.exists() for path in paths)


async def test_schedules(project, schedulers, examine):
    state = Place.LOOPS.path / "0123456789ab"
    job = Job(scheduler="launchd", every=30, cwd=str(project), arguments=[], environment={})
    await install(job, state)
    assert "every 30 minutes" in (await examine("schedules"))[0].text
    for code, status in ((2, "broken"), (3, "warning"), (None, "warning"), (0, "ok")):
        save(state / RUN_FILE, Run(pid=1, birth="another", started=0, code=code))
        assert statuses(await examine("schedules")) == [status]
    next(schedulers.glob("active-*")).unlink()
    (line,) = await examine("schedules", fix=True)
    assert (line.status, "launchd does not have it" in line.text) == ("broken", True)
    write(state / JOB_FILE, '{"version": 2}')
    assert "a later Dexter's" in (await examine("schedules"))[0].text


async def test_a_detached_process_is_listed_and_only_a_dead_ones_record_goes(examine):
    with services.starting("local", ["sleep", "60"], {"PATH": os.defpath}, {}) as service:
        record = (Place.SERVICES.path / "local.json").read_text()
    try:
        (line,) = await examine("processes", fix=True)
        assert f"process {service.pid}; `dexter local stop`" in line.text and service.alive
    finally:
        services.stop("local")
    write(Place.SERVICES.path / "local.json", record)
    assert statuses(await examine("processes", fix=True)) == ["fixed", "ok"]
    assert services.log_path("local").exists()


async def abandoned(project):
    commit(project, {".gitignore": "*.log\nnode_modules/\n"})
    tree = await Worktree.open(Source.at(project), "dexter/left")
    write(tree.path / "work.txt", "precious")
    write(tree.path / "node_modules/library.js")
    return tree, lambda: os.close(tree._lock)  # as a kill does


async def test_an_abandoned_worktree_is_closed_only_when_nothing_is_lost(project, examine):
    tree, kill = await abandoned(project)
    assert statuses(await examine("worktrees", fix=True)) == ["ok"] and tree.path.exists()
    kill()
    notes = write(tree.path / "notes.log")
    (line,) = await examine("worktrees", fix=True)
    assert line.remedy.endswith("ignores: notes.log.") and notes.exists()
    notes.unlink()
    assert statuses(await examine("worktrees", fix=True)) == ["fixed", "ok"]
    assert git("show", "dexter/left:work.txt") == "precious" and not tree.path.exists()


async def test_a_worktree_whose_repository_is_gone_is_kept(project, examine):
    tree, kill = await abandoned(project)
    kill()
    shutil.rmtree(".git")
    (line,) = await examine("worktrees", fix=True)
    assert "is gone" in line.text and (tree.path / "work.txt").exists()


async def test_a_check_that_crashes_is_a_finding(examine, monkeypatch):
    async def crashing(visit):
        yield 1 / 0

    monkeypatch.setitem(CHECKS, "new", crashing)
    assert statuses(await examine("new", "pauses")) == ["broken", "ok"]
