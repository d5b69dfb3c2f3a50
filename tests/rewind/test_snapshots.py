"""What a snapshot holds, what it leaves alone, and when there is none."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dexter.agent.session.log import SessionLog
from dexter.rewind import capture, retention
from dexter.system.paths import Place
from tests.support.repos import commit, git, write
from tests.support.rewinds import state


def sh(script):
    subprocess.run(["sh", "-ec", script], check=True)


async def there_and_back(rewinds, script, folder="."):
    before = state(folder)
    async with rewinds.agent():
        sh(script)
    after = state(folder)
    assert after != before
    await rewinds.rewind()
    assert (state(folder), rewinds.left) == (before, {})
    await rewinds.undo()
    assert (state(folder), rewinds.left, rewinds.notices) == (after, {}, [])


@pytest.mark.parametrize("packed", [False, True])
async def test_bytes_modes_links_and_odd_names_come_back_exactly(new, monkeypatch, packed):
    monkeypatch.setattr(capture, "_LOOSE_FILES", 0 if packed else 200)
    write("~/.gitconfig", "[core]\nautocrlf = true\nfileMode = false\nsymlinks = false\n")
    write(".gitattributes", "* text eol=crlf ident\n*.u working-tree-encoding=UTF-16\n")
    for name in (b"mixed", b"a.u", b"-n", b":(top)*", b"new\nline", b'"\xff\xfe', b"d/e/f", b"k/x"):
        write(os.fsdecode(name)).write_bytes(b"a\r\nb\n$Id: 1 $\r")
    sh("for f in run key shut empty; do : >$f; done; chmod 750 run; chmod 600 key; ln -s d link")
    await there_and_back(
        new(),
        'rm -r ./-n ./:* new* ./\\"* a.u key link d; echo x >mixed; chmod 644 run; chmod 400 shut\n'
        "echo file >d; rm empty; mkdir empty; echo x >empty/x; ln -s /nowhere link\n"
        "mv k moved; ln -s moved k",
    )


async def test_d7_the_users_repository_is_untouched_and_none_of_its_programs_run(new, project):
    commit(project, {"a": "1\n", ".gitattributes": "* filter=f diff=f\n", ".gitignore": "*.o\n"})
    write("a", "staged\n"), write("x.o"), git("add", "a")
    trap = write("../trap", f"#!/bin/sh\ntouch {project}/../sprung\n").resolve()
    trap.chmod(0o755)
    for scope in ("--local", "--global"):
        for key in ("core.fsmonitor", "filter.f.clean", "filter.f.smudge", "diff.f.textconv"):
            git("config", scope, key, trap)
    for hook in ("post-index-change", "reference-transaction", "post-checkout"):
        shutil.copy(trap, f".git/hooks/{hook}")
    os.mkdir("bin"), shutil.copy(trap, "bin/git")
    repository = state(".git")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{project}/bin:bin:{os.environ['PATH']}")
        patch.setenv("GIT_INDEX_FILE", f"{project}/.git/index")
        await there_and_back(new(), "echo 2 >a; echo 3 >b")
    assert state(".git") == repository
    assert not Path("../sprung").exists()


async def test_ignored_files_stay_out_unless_the_repository_tracks_them(new, project):
    commit(project, {"build/kept": "1\n"})
    write(".gitignore", "build/\n"), write(".git/info/exclude", "local\n")
    write("~/.gitconfig", "[core]\nexcludesFile = ~/ignored\n"), write("~/ignored", "global\n")
    rewinds = new()
    async with rewinds.agent():
        for name in ("build/kept", "build/out", "local", "global", "node_modules/x", "plain"):
            write(name, "2\n")
    assert [change.path for change in (await rewinds.preview()).changes] == ["build/kept", "plain"]


async def test_d7_a_file_that_stops_or_starts_being_ignored_is_not_taken_for_new_or_gone(new):
    write(".gitignore", ".env\ndata/\n"), write(".env"), write("data/a"), write("notes")
    await there_and_back(new(), "echo notes >.gitignore; echo more >>notes")


async def test_nested_repositories_are_covered_from_a_folder_of_a_linked_worktree(new, project):
    commit(project, {"src/a": "1\n"})
    linked = project.parent / "linked"
    git("worktree", "add", "-q", linked)
    commit(linked / "lib", {"b": "1\n", ".gitignore": "*.o\n"})
    commit(linked / "lib" / "deep", {"c": "1\n"})
    git("init", "-q", linked / "unborn"), write(linked / "lib" / "x.o")
    script = f"cd {linked}; rm src/a lib/b; echo 2 >lib/deep/c; echo 2 >unborn/d"
    await there_and_back(new(linked / "src"), script, linked)
    assert (linked / "src").is_dir()


async def test_our_own_files_in_the_project_are_no_part_of_it(new, project, monkeypatch):
    monkeypatch.setenv("DEXTER_AGENT_DIR", str(project / "my [agent]"))
    rewinds = new(log=SessionLog.create(project, project / "logs"))
    async with rewinds.agent():
        write("a")
    assert [change.path for change in (await rewinds.preview()).changes] == ["a"]
    rewinds.log.close()


async def test_a_huge_file_is_named_once_and_never_touched(new, monkeypatch):
    monkeypatch.setattr(capture, "MAX_FILE_BYTES", 1 << 20)
    write("shrinks", "x" * (2 << 20)), write("grows"), os.mkfifo("pipe")
    rewinds = new()
    async with rewinds.agent():
        write("shrinks"), write("grows", "x" * (2 << 20)), write("a")
    await rewinds.rewind()
    assert state().keys() == {"shrinks", "grows"}
    assert rewinds.notices == ["/rewind does not cover files over 1 MB: shrinks."]


@pytest.mark.parametrize("case", ["home", "above home", "files", "bytes", "no git"])
async def test_an_unfit_folder_is_refused_once(new, project, monkeypatch, case):
    write("a"), write("b")
    monkeypatch.setattr(capture, "MAX_NEW_FILES", 1 if case == "files" else 10)
    monkeypatch.setattr(capture, "MAX_NEW_BYTES", 1 if case == "bytes" else 100)
    if case == "no git":
        monkeypatch.setenv("PATH", "/nowhere")
    rewinds = new({"home": Path.home(), "above home": Path.home().parent}.get(case, project))
    for _ in range(2):
        async with rewinds.agent():
            write("a", "2")
    (notice,) = rewinds.notices
    cause = "start Dexter in a project" if "home" in case else ".gitignore"
    assert ("install it" if case == "no git" else cause) in notice
    plan = await rewinds.preview()
    assert (plan.changes, plan.failed) == ((), 2)


async def test_a_working_directory_that_git_ignores_is_not_silently_uncovered(new, project):
    commit(project, {".gitignore": "play/\n", "play/in/a": ""})
    rewinds = new(project / "play" / "in")
    async with rewinds.agent():
        write("play/in/b")
    assert "run `git init` there" in rewinds.notices[0]


async def test_d7_a_failed_snapshot_means_no_undo_for_that_prompt_alone(new):
    rewinds = new()
    async with rewinds.agent():
        write("first")
    (index,) = Place.CHECKPOINTS.path.glob("*/git/index")
    async with rewinds.agent():
        write("second"), index.write_text("damaged")
    assert "cannot undo this prompt's changes: git failed" in rewinds.notices[0]
    index.unlink()
    async with rewinds.agent():
        write("third")
    assert (await rewinds.rewind()).failed == 1
    assert state().keys() == {"second"}


async def test_sessions_that_share_a_project_each_take_back_their_own(new):
    sessions = [new() for _ in range(3)]

    async def idle(rewinds):
        async with rewinds.agent():
            pass

    await asyncio.gather(*map(idle, sessions))
    for number, rewinds in enumerate(sessions * 2):
        async with rewinds.agent():
            write(f"file{number}")
    await sessions[1].rewind()
    assert state().keys() == {"file0", "file2", "file3", "file5"}
    assert not any(rewinds.notices for rewinds in sessions)


@pytest.mark.parametrize("cap", [("MAX_SNAPSHOTS", 5), ("MAX_STORE_BYTES", 700_000)])
async def test_d7_the_oldest_snapshots_go_when_the_store_is_full(new, monkeypatch, cap):
    monkeypatch.setattr(retention, *cap)
    rewinds = new()
    for _ in range(5):
        before = state()
        async with rewinds.agent():
            Path("noise").write_bytes(os.urandom(200_000))
    assert sum(path.stat().st_size for path in Place.CHECKPOINTS.path.rglob("*/objects/*/*")) < 7e5
    assert (await rewinds.preview(0)).expired
    assert not (await rewinds.rewind(-1)).expired
    assert (state(), rewinds.notices) == (before, [])


@pytest.mark.parametrize("cap", ["MAX_IDLE_DAYS", "MAX_TOTAL_BYTES"])
async def test_the_stores_of_other_projects_go_by_age_and_size(new, project, monkeypatch, cap):
    async def work(name):
        rewinds = new(write(project / name / "a").parent)
        async with rewinds.agent():
            write(f"{name}/b")
        return rewinds

    first = await work("one")
    await work("two")
    assert len(os.listdir(Place.CHECKPOINTS.path)) == 2
    monkeypatch.setattr(retention, cap, 0)
    last = await work("three")
    assert len(os.listdir(Place.CHECKPOINTS.path)) == 1
    assert (await last.preview()).changes
    plan = await first.preview()
    assert (plan.changes, plan.expired) == ((), True)
