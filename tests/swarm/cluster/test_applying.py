"""A task's changes reach the client's checkout whole and once, or else go on a branch."""

import asyncio
import os
from pathlib import Path

import pytest

from dexter.swarm.cluster.transfer import applying
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.system import stored
from tests.support.couriers import LINES
from tests.support.couriers import route as route
from tests.support.repos import commit, git, write


def files():
    found = (path for path in Path().rglob("*") if path.parts[0] != ".git")
    return {str(path): path.read_bytes() for path in found if path.is_file()}


async def test_every_kind_of_change_is_applied(route):
    names = ("run.sh", "old/gone", "file", "folder/inner", "private")
    commit(".", {"dos.txt": "one\r\n", **dict.fromkeys(names, "text\n")})
    os.chmod("private", 0o600)
    await route.ship()
    parcel = await route.work(
        r"printf '\0\377' > 'bin é*'; chmod +x run.sh; rm -r old file folder; ln -s a.txt link; "
        r"mkdir file; echo in > file/inner; echo flat > folder; echo more >> private; "
        r"printf 'two\r\n' >> dos.txt"
    )
    result = await route.receive(parcel)
    assert (result.notes, result.branch) == ((), None)
    assert files() == {
        ".gitignore": b"*.log\n",
        "a.txt": LINES.encode(),
        "link": LINES.encode(),
        "bin é*": b"\0\xff",
        "dos.txt": b"one\r\ntwo\r\n",
        "run.sh": b"text\n",
        "file/inner": b"in\n",
        "folder": b"flat\n",
        "private": b"text\nmore\n",
    }
    assert os.access("run.sh", os.X_OK)
    assert os.stat("private").st_mode & 0o777 == 0o600
    assert (os.readlink("link"), os.path.exists("old")) == ("a.txt", False)
    assert not git("diff", "--cached")


@pytest.mark.long
async def test_tasks_and_the_user_can_change_different_parts_of_one_file(route):
    git("config", "core.autocrlf", "true")
    Path("a.txt").write_bytes(dos := LINES.replace("\n", "\r\n").encode())
    await route.ship()
    parcels = [await route.work(f"sed 's/line {n}$/task/' a.txt > b; mv b a.txt") for n in (0, 9)]
    Path("a.txt").write_bytes(dos := dos + b"mine\r\n")
    await asyncio.gather(*map(route.receive, parcels))
    assert files()["a.txt"] == dos.replace(b"line 0", b"task").replace(b"line 9", b"task")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("theirs", "mine", "cause"),
    [
        ("echo theirs >> a.txt", "echo mine >> a.txt", "conflict with other changes to a.txt"),
        ("rm a.txt", "echo mine >> a.txt", "conflict"),
        ("echo theirs >> a.txt", "rm a.txt", "conflict"),
        ("echo theirs > a.log; git add -f a.log", "echo mine > a.log", "conflict"),
        ("mkdir out; echo > out/a", "ln -s ../home out", "out is in the way"),
        ("echo > out", "mkdir out; echo > out/a.log", "out is in the way"),
        ("mkdir a.log; echo > a.log/a; git add -f a.log", "echo > a.log", "a.log is in the way"),
        ("mkdir .Dexter; echo {} > .Dexter/settings.json", ":", "may not change .Dexter/"),
        ("echo {} > .mcp.json", ":", "may not change .mcp.json"),
        ("echo theirs > .env", "echo mine > .env", "may not change .env"),
        ("mkdir out; echo > out/a", "git init -q out", "may not change out/a"),
    ],
)
async def test_what_does_not_apply_goes_on_a_branch_whole(route, theirs, mine, cause):
    await route.ship()
    parcel = await route.work(f"echo fine > fine.txt; {theirs}")
    assert not os.system(mine)
    before, result = files(), await route.receive(parcel)
    assert files() == before
    assert not (Path.home() / "a").exists()
    assert cause in result.notes[0]
    assert result.notes[0].endswith(f"they are on {result.branch}.")
    assert git("show", f"{result.branch}:fine.txt") == "fine"
    assert await route.receive(parcel) == result


class Killed(BaseException):
    pass


@pytest.mark.sampled(1)
@pytest.mark.parametrize("calls", [3, 0, 1, 2, 4, 5])
async def test_changes_are_applied_once_wherever_the_client_dies(route, monkeypatch, calls):
    await route.ship()
    parcel, left = await route.work("echo more >> a.txt; touch b; rm .gitignore"), [calls]

    def dying(function):
        def call(*arguments):
            if (left.append(left[-1] - 1) or left[-1]) == -1:
                raise Killed
            return function(*arguments)

        return call

    for module, name in ((stored, "write"), (applying, "replace_file"), (applying, "_take")):
        monkeypatch.setattr(module, name, dying(getattr(module, name)))
    outcome = await asyncio.gather(route.receive(parcel), return_exceptions=True)
    assert isinstance(outcome[0], Killed) == (calls < 5)
    left.append(-1)
    route.courier = await Courier.at(Path.cwd(), "origin")
    assert not (await route.receive(parcel)).notes
    assert files() == {"a.txt": f"{LINES}more\n".encode(), "b": b""}
    write("a.txt", LINES)
    assert not (await route.receive(parcel)).notes
    assert files()["a.txt"] == LINES.encode()


@pytest.mark.long
async def test_an_edit_made_while_the_client_was_dead_stays(route, monkeypatch):
    def die(*arguments):
        raise Killed

    await route.ship()
    parcel = await route.work("echo more >> a.txt; touch b")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(applying, "_take", die)
        await route.receive(parcel)
    write("a.txt", "mine")
    result = await route.receive(parcel)
    assert (files()["a.txt"], files()["b"]) == (b"mine", b"")
    assert "applied but for a.txt" in result.notes[0]
    assert git("show", f"{result.branch}:a.txt").endswith("more")


@pytest.mark.long
@pytest.mark.parametrize("limit", ["MAX_CHANGED_FILES", "MAX_CHANGED_BYTES"])
async def test_too_much_is_not_applied(route, monkeypatch, limit):
    monkeypatch.setattr(applying, limit, 1)
    await route.ship()
    result = await route.receive(await route.work("echo b > b; echo c > c"))
    assert "over" in result.notes[0]
    assert not os.path.exists("b")
