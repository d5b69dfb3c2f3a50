"""The index follows the files, and outlasts what happens to it."""

import asyncio
import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dexter.agent.tool import ToolError
from dexter.extensions.kit.trove import answering, checkout, refreshing
from dexter.extensions.kit.trove.index import Index, location
from dexter.system.locks import wait_for_lock
from dexter.testing import Call
from tests.support.command import start
from tests.support.repos import commit, git, write
from tests.support.tool_calls import calling
from tests.support.trove import SHOP, found, put
from tests.support.waiting import until


@pytest.mark.parametrize("settle", [0, 60], ids=["old files", "fresh files"])
async def test_edits_renames_deletions_and_new_ignore_rules_are_followed(
    caller, parsed, project, monkeypatch, settle
):
    monkeypatch.setattr(checkout, "SETTLE_SECONDS", settle)
    put(SHOP | {"a.py": "zebra = 1\n"})
    assert await found(caller, "zebra") == await found(caller, "zebra") == ["a.py"]
    before = os.stat("a.py")
    write("a.py", "camel = 1\n")
    os.utime("a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime("shop/tax.py")
    assert (await found(caller, "zebra"), await found(caller, "camel")) == ([], ["a.py"])
    os.rename("a.py", "b.py")
    assert await found(caller, "camel") == ["b.py"]
    assert parsed[1:] == [["a.py"], ["b.py"]]
    os.remove("b.py")
    write(".ignore", "*.md\n")
    assert await found(caller, "camel teapots") == []
    with closing(sqlite3.connect(location(project))) as db:
        for table in ("file_words", "piece_words"):
            assert not db.execute(f"SELECT rowid FROM {table}('zebra OR camel')").fetchall()


async def test_an_edit_within_one_tick_of_a_coarse_clock_is_seen(caller, monkeypatch):
    write("a.txt", "zebra\n")
    frozen, lstat = os.lstat("a.txt"), os.lstat
    monkeypatch.setattr(checkout, "SETTLE_SECONDS", 60)
    monkeypatch.setattr(os, "lstat", lambda p: frozen if str(p).endswith("a.txt") else lstat(p))
    assert await found(caller, "zebra") == ["a.txt"]
    write("a.txt", "camel\n")
    assert await found(caller, "camel") == ["a.txt"]


async def test_a_damaged_index_is_made_again(caller, project):
    put(SHOP)
    whole = await caller.ok("trove_query", question="tax")
    path, chance = location(project), random.Random(1)
    data = path.read_bytes()
    pages = range(0, len(data), 4096)
    damaged = [b"", b"not a database" * 99, data[: len(data) // 2]]
    damaged += (data[:at] + chance.randbytes(4096) + data[at + 4096 :] for at in pages)
    for content in damaged:
        path.write_bytes(content)
        assert await caller.ok("trove_query", question="tax") == whole


@pytest.mark.parametrize("step", ["versions", "store", "choose"])
@pytest.mark.parametrize("what", ["file", "folder"])
async def test_the_index_may_be_deleted_during_a_call(caller, project, monkeypatch, step, what):
    put(SHOP)
    real, path = getattr(Index, step), location(project)

    def after_deleting(*arguments):
        monkeypatch.setattr(Index, step, real)
        path.unlink() if what == "file" else shutil.rmtree(path.parents[1])
        return real(*arguments)

    monkeypatch.setattr(Index, step, after_deleting)
    assert await found(caller, "tax") == ["shop/tax.py", "shop/cart.py"]


async def test_a_cache_that_cannot_be_written_is_named(caller, agent_dir):
    write(agent_dir / "cache/trove", "in the way")
    assert "cannot be kept" in await caller.error("trove_query")


async def test_indexing_that_runs_out_of_time_says_so_and_goes_on(caller, parsed, monkeypatch):
    monkeypatch.setattr(refreshing, "MAX_SECONDS", 0)
    monkeypatch.setattr(refreshing, "BATCH_FILES", 2)
    monkeypatch.setattr(checkout, "SETTLE_SECONDS", 0)
    put(SHOP)
    assert "1 of 3 files are not indexed yet" in await caller.ok("trove_query", question="tax")
    text = await caller.ok("trove_query", question="tax")
    assert "shop/tax.py" in text and "not indexed" not in text
    assert parsed == [["README.md", "shop/cart.py"], ["shop/tax.py"]]


async def test_a_batch_that_defeats_the_parser_is_searched_as_text(caller, monkeypatch):
    async def crash(*arguments):
        raise ToolError("its parser crashed")

    monkeypatch.setattr(refreshing, "isolated", crash)
    put(SHOP)
    assert "== shop/tax.py:1-3\n" in await caller.ok("trove_query", question="tax")


async def test_an_abort_stops_the_thread_and_frees_the_index(caller, server, monkeypatch):
    put({f"{n}.txt": "teapot\n" for n in range(3)})
    real, read, stops = checkout.Checkout.stamps, [], []

    def stamps(self, stop):
        stops.append(stop)
        return real(self, stop)

    def text(self, path):
        read.append(path)
        return stops[0].wait(30) and ""

    with monkeypatch.context() as patch:
        patch.setattr(checkout.Checkout, "stamps", stamps)
        patch.setattr(checkout.Checkout, "text", text)
        server.script(Call("trove_query", {}))
        running = asyncio.create_task(caller.session.prompt("Look."))
        await until(lambda: read)
        caller.session.abort()
        assert (await running).status == "aborted"
    assert read == ["0.txt"]
    assert len(await found(caller, "teapot")) == 3


async def test_agents_in_one_checkout_index_it_once(caller, parsed, project, monkeypatch):
    put(SHOP)
    outcomes = await caller.batch(*(Call("trove_query", {"question": q}) for q in ("tax", "cart")))
    assert all("shop/cart.py" in outcome.text for outcome in outcomes)
    assert len(parsed) == 1
    monkeypatch.setattr(answering, "MAX_WAIT_SECONDS", 0)
    lock = await wait_for_lock(location(project).with_suffix(".lock"), 0)
    assert "Another agent" in await caller.error("trove_query")
    os.close(lock)


async def test_a_worktree_has_its_own_index_which_goes_after_it(server, parsed, project):
    commit(".", SHOP)
    git("worktree", "add", "--detach", str(other := project.parent / "other"))
    write(other / "README.md", "camel\n")
    async with calling(server, cwd=other) as caller:
        assert await found(caller, "camel") == ["README.md"]
    assert location(other).exists()
    shutil.rmtree(other)
    async with calling(server) as caller:
        assert await found(caller, "camel") == []
    assert {path.stem for path in location(project).parent.iterdir()} == {location(project).stem}


async def test_a_kill_within_a_write_loses_only_that_batch(server, parsed, project, tmp_path):
    put(SHOP)
    write(
        killer := tmp_path / "killer.py",
        f"""
import os
from {refreshing.__package__} import index, refreshing

def setup(api):
    refreshing.BATCH_FILES, add = 2, index.Index._add

    def dying(self, file, path, pieces):
        self._db.execute("PRAGMA cache_size = 1")  # so that the batch reaches the file
        add(self, file, path, pieces)
        if path == "shop/tax.py":
            os.kill(os.getpid(), 9)

    index.Index._add = dying
""",
    )
    server.script(Call("trove_query", {}))
    with start("-e", killer, "-p", "Look.") as process:
        assert await asyncio.to_thread(process.wait) == -9
    assert Path(f"{location(project)}-journal").exists()
    async with calling(server) as caller:
        assert await found(caller, "tax") == ["shop/tax.py", "shop/cart.py"]
    assert parsed == [["shop/tax.py"]]
