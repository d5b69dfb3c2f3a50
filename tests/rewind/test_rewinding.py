"""Going back: whose changes go, and whose stay."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

from dexter.rewind import restore, rewinding
from dexter.runtime.checkpoints import CLOCK_SLACK_SECONDS
from dexter.system.errors import DexterError
from tests.support.repos import write
from tests.support.rewinds import state
from tests.support.waiting import until

LINES = [f"line {number}\r\n" for number in range(12)]


def set_line(name, number, text):
    lines = Path(name).read_bytes().splitlines(keepends=True)
    lines[number] = f"{text}\r\n".encode()
    Path(name).write_bytes(b"".join(lines))


def lay_out(*names):
    for name in names:
        write(name, "".join(LINES))


async def clear_of_calls():
    start = time.time()
    await until(lambda: time.time() > start + 1.5 * CLOCK_SLACK_SECONDS)


async def test_d7_the_users_later_edits_stay(new):
    lay_out("merged", "clash", "other", "removed", "binary")
    rewinds = new()
    async with rewinds.agent():
        for name in ("merged", "clash", "removed"):
            set_line(name, 1, "agent")
        set_line("binary", 1, "\0"), write("adopted"), write("made/deep/a")
    set_line("merged", 9, "user"), set_line("clash", 1, "user"), set_line("other", 1, "user")
    set_line("binary", 9, "user"), os.remove("removed"), write("adopted", "user"), write("own")
    os.chmod("merged", 0o700)
    expected = state()
    del expected["made/deep/a"]
    expected["merged"] = "".join([*LINES[:9], "user\r\n", *LINES[10:]]).encode(), 0o700
    plan = await rewinds.rewind()
    assert (plan.merged, plan.conflicts) == ({"merged"}, ("adopted", "binary", "clash", "removed"))
    assert state() == expected
    assert not os.path.exists("made")


async def test_an_edit_between_calls_goes_only_if_the_user_says_so(new):
    rewinds = new()
    async with rewinds.run():
        async with rewinds.call():
            write("agents")
        await clear_of_calls(), write("users"), await clear_of_calls()
        async with rewinds.call():
            write("agents too")
    assert [change.path for change in (await rewinds.rewind()).doubtful] == ["users"]
    assert state().keys() == {"users"}
    await rewinds.rewind(doubtful=True)
    assert state() == {}
    assert not (await rewinds.preview()).chosen(False)


async def test_d7_the_only_copy_of_a_file_that_was_moved_in_is_not_deleted(new):
    write(".gitignore", "/.env\n/data/\n")
    moves = {".env": "env.bak", "data": "input", "../report": "report", "covered": "renamed"}
    for name in (".env", "data/rows", "../report", "covered"):
        os.utime(write(name, name), (1e9, 1e9))
    rewinds = new()
    async with rewinds.agent():
        for source, target in moves.items():
            os.rename(source, target)
    plan = await rewinds.rewind()
    assert [change.path for change in plan.doubtful] == ["env.bak", "input/rows", "report"]
    assert state().keys() == {".gitignore", "covered", "env.bak", "input/rows", "report"}


async def test_the_preview_names_ignored_files_that_it_cannot_bring_back(new):
    write(".gitignore", "*.cfg\ndata/\n")
    lay_out("edited.cfg", "gone.cfg", "same.cfg", "users.cfg", "data/rows", "__pycache__/a")
    rewinds = new()
    async with rewinds.agent():
        write("edited.cfg"), write("new.cfg"), os.remove("gone.cfg")
        shutil.rmtree("data"), shutil.rmtree("__pycache__")
    await clear_of_calls(), write("users.cfg")
    assert (await rewinds.preview()).uncovered == ("data", "edited.cfg", "gone.cfg")


async def test_h2_work_done_during_the_run_survives_a_risky_call(new):
    write("draft", "old")
    rewinds = new()
    async with rewinds.run():
        async with rewinds.call():
            write("agents")
        await clear_of_calls(), write("draft", "unsaved work")
        async with rewinds.call(risky=True):
            write("draft", "old")
    await rewinds.rewind()
    assert {name: content for name, (content, _) in state().items()} == {"draft": b"unsaved work"}


async def test_nothing_is_done_if_a_file_has_changed_since_the_preview(new):
    lay_out("a", "b")
    rewinds = new()
    async with rewinds.agent():
        set_line("a", 1, "agent"), set_line("b", 1, "agent")
    plan, store = await rewinds.preview(), await rewinds.checkpoints.store()
    set_line("b", 9, "user")
    before = state()
    with pytest.raises(DexterError, match="since the preview"):
        await rewinding.carry_out(store, rewinds.since(0), plan, False, rewinds.record)
    assert state() == before
    plan = await rewinds.preview()
    left = await rewinding.carry_out(
        store, rewinds.since(0), plan, False, lambda _: write("b", "at the last moment")
    )
    assert (left, Path("b").read_text()) == ({"b": "It has just changed"}, "at the last moment")


async def test_nothing_is_written_through_a_link_or_over_the_users_folder(new):
    lay_out("folder/a", "b", "c")
    os.link("c", "../shared"), os.mkdir("../outside")
    rewinds = new()
    async with rewinds.agent():
        os.remove("folder/a"), os.rmdir("folder"), os.remove("b"), write("c")
    os.symlink("../outside", "folder"), write("b/users")
    await rewinds.rewind()
    assert rewinds.left.keys() == {"folder/a", "b"}
    assert (os.listdir("../outside"), os.listdir("b")) == ([], ["users"])
    assert Path("../shared").read_text() == "text\n" != Path("c").read_text()


@pytest.mark.parametrize("then", ["rewind", "undo"])
@pytest.mark.parametrize("written", [0, 1, 2])
async def test_a_rewind_that_is_cut_off_can_be_finished_or_undone(new, monkeypatch, written, then):
    lay_out("a", "b", "c")
    set_line("b", 9, "user")
    wanted, rewinds, put, done = state(), new(), restore._put, []
    lay_out("b")
    async with rewinds.agent():
        set_line("a", 1, "agent"), set_line("b", 1, "agent"), os.remove("c"), write("d")
    set_line("b", 9, "user")
    before = state()

    def put_or_stop(*arguments):
        if len(done) == written:
            raise SystemExit
        done.append(put(*arguments))

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(restore, "_put", put_or_stop)
        await rewinds.rewind()
    await getattr(new(log=rewinds.log), then)()
    assert state() == (wanted if then == "rewind" else before)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DEXTER_REWIND_ROUNDS", 3))))
@pytest.mark.sampled(1)
async def test_any_rewind_takes_back_the_agents_edits_alone_and_can_be_undone(new, seed):
    """In shared files the agent writes the upper lines and the user the lower. Each also has
    files of their own. So what a rewind must give is known without merging."""
    rng, rewinds, shared = random.Random(seed), new(), ["s0", "dir/s1"]
    lay_out(*shared)

    def edit(who):
        for _ in range(rng.randint(1, 3)):
            path = Path(f"{rng.choice(['', 'dir/', 'a/b/'])}{who}{rng.randrange(2)}")
            kind, text = rng.choice(["line", "line", "write", "link", "delete"]), str(rng.random())
            if kind == "line":
                set_line(rng.choice(shared), rng.randrange(5) + 7 * (who == "user"), text)
                continue
            path.unlink(missing_ok=True)
            if kind == "write":
                write(path, text).chmod(rng.choice([0o644, 0o755, 0o600]))
            elif kind == "link":
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(text)

    def share(who):
        files, rows = state(), slice(6, None) if who == "user" else slice(6)
        own = {name: file for name, file in files.items() if who in name}
        return own | {name: files[name][0].split(b"\n")[rows] for name in shared}

    at_prompt, at_rewind = [], None
    for action in ["agent", *rng.choices(["agent", "rewind", "undo"], [2, 2, 1], k=7), "rewind"]:
        if rng.random() < 0.7:
            edit("user")
        users, agents = share("user"), share("agent")
        if action == "undo" and at_rewind is not None:
            assert not (await rewinds.undo()).conflicts
            assert share("agent") == at_rewind
            at_rewind = agents
        elif action == "rewind":
            number = rng.randrange(len(at_prompt))
            assert not (await rewinds.rewind(number)).conflicts
            assert share("agent") == at_prompt[number]
            at_rewind = agents
        else:
            at_prompt.append(agents)
            at_rewind = None
            async with rewinds.agent():
                edit("agent")
        assert share("user") == users
    assert not rewinds.notices
