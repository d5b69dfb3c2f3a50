"""What reaches a worker, and what comes back beside the changes."""

import base64
import json
import os
import zlib
from pathlib import Path

import pytest
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.frontends.web import transcripts
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.rules import anchored
from dexter.guard.settings import PermissionSettings, SandboxSettings
from dexter.runtime.lineage import Rights
from dexter.runtime.ui import UI
from dexter.swarm.batch import Batch, Row
from dexter.swarm.cluster.messages import Parcel
from dexter.swarm.cluster.transfer import wrapping
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.swarm.cluster.transfer.depot import Depot
from dexter.swarm.cluster.transfer.parcels import Contents
from dexter.swarm.cluster.transfer.sealing import sealed
from dexter.swarm.scheduler import Swarm
from dexter.swarm.task import Task
from dexter.system.errors import DexterError, InputError
from dexter.system.paths import Place
from tests.support.command import dexter
from tests.support.couriers import route as route
from tests.support.repos import commit, git, write
from tests.support.swarms import bash, by_prompt, parallel


async def test_a_task_sees_the_checkout_as_it_is_and_an_isolated_one_the_last_commit(route):
    commit(".", {"gone.txt": "", "big.bin": "", ".gitattributes": "*.bin filter=lfs\n"})
    os.unlink("gone.txt")
    for name in ("new.txt", "run.log", ".env", "private/a", "node_modules/a"):
        write(name)
    commit("nested")
    sandbox = SandboxSettings(hidden=("private",))
    await route.ship(Task("a"), Task("b", isolation="worktree"), sandbox=sandbox)
    plain, isolated = [await route.receive(await route.work("ls -A", n), n) for n in (0, 1)]
    shared = {".git", ".gitattributes", ".gitignore", "a.txt", "big.bin"}
    assert set(plain.answer.split()) == {*shared, "new.txt"}
    assert set(isolated.answer.split()) == {*shared, "gone.txt"}
    assert "Git LFS (big.bin)" in plain.notes[0]
    assert "(.env, nested/, private/a)" in plain.notes[1]
    assert "uncommitted changes (gone.txt" in isolated.notes[1]
    assert (plain.branch, git("rev-parse", f"{isolated.branch}^")) == (None, git("rev-parse", "@"))


async def test_no_key_and_no_path_of_the_client_travels(route, project, tmp_path):
    deny = ("read(secret)", anchored("read(secret)", project), f"write({project}/b)")
    rights = Rights(
        PermissionSettings(deny=(*deny, f"read({Path.home()}/c)", "read(/etc)")),
        SandboxSettings(hidden=("d", str(project / "d"), str(Path.home() / "e"))),
        ("read",),
    )
    private = {"api_key": "s3cret", "_mcp_servers": {"a": {"token": "s3cret"}}}
    task = Task("a\udcff", files=[write(tmp_path / "note", "Attached")], model="a/b", **private)
    task = replace(task, cwd=write("sub/file").resolve().parent, session_dir=tmp_path)
    shipment = await route.ship(replace(task, limits=Limits(max_turns=3)), rights=rights)
    sent = zlib.decompress(await wrapping.unwrap(route.courier._git, shipment.commit)).decode()
    assert "s3cret" not in sent
    assert tmp_path.name not in sent
    async with route.depot.open(shipment) as copy:
        got, rights = copy.task(0), copy.manifest.terms.rights
    assert (got.prompt, got.model, got.limits.max_turns) == ("a\udcff", "a/b", 3)
    assert (got.cwd / "file").exists()
    assert got.files[0].read_text() == "Attached"
    assert rights.permissions.deny == ("read(secret)", "write(./b)", "read(~/c)", "read(/etc)")
    assert rights.sandbox.hidden == ("d", "~/e")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cwd": ".."}, "Task 2: .* not a folder of the repository"),
        ({"cwd": "nested"}, "not a folder of the repository"),
        ({"extensions": ["builtin:kit", "mine.py"]}, "mine.py is only on this machine"),
        ({"extensions": [print]}, "print is only on this machine"),
        ({"skills": [Path("skills")]}, "skills is only on this machine"),
        ({"cwd": "out.log"}, "Git ignores ./out.log"),
        ({"files": [".env"]}, "holds keys"),
        ({"files": ["missing"]}, "Cannot read"),
        ({"continue_latest": True}, "session of this machine"),
    ],
)
async def test_what_cannot_travel_is_refused_before_any_push(route, fields, cause):
    write("out.log/a")
    git("init", "-q", "nested")
    with pytest.raises(InputError, match=cause):
        await route.ship(Task("a"), Task("b", **fields))
    assert route.refs() == []


@pytest.mark.long
async def test_a_checkout_needs_a_commit(route):
    git("update-ref", "-d", "refs/heads/main")
    with pytest.raises(InputError, match="no commit yet, which --cluster needs"):
        await route.ship()


@pytest.mark.long
async def test_a_submodule_stays_as_it_was_committed(route, tmp_path):
    commit(tmp_path / "lib")
    git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "lib")
    commit(".")
    commit("lib", {"newer": ""})
    git("add", "lib")
    write("new.txt")
    await route.ship()
    result = await route.receive(await route.work("git rev-parse HEAD:lib; git rm -q lib"))
    assert result.answer.strip() == git("rev-parse", "HEAD:lib")
    assert "may not change lib" in result.notes[-1]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none", "--sparse", "sha256"])
async def test_other_kinds_of_repository_work(route, project, tmp_path, monkeypatch, kind):
    other = tmp_path / "other"
    if kind == "sha256":
        git("init", "-q", "--object-format=sha256", other)
        commit(other, {"a.txt": ""})
    else:
        commit(".", {"far/b": ""})
        git("config", "uploadpack.allowFilter", "true")
        git("clone", "-q", kind, f"file://{project}", other)
    monkeypatch.chdir(other)
    write("a.txt", "mine\n")
    await route.ship(via=".")
    assert not (await route.receive(await route.work("echo more >> a.txt"))).notes
    assert Path("a.txt").read_text() == "mine\nmore\n"


@pytest.mark.long
async def test_a_filter_runs_only_in_the_sandbox(route):
    outside = Path.home() / "escaped"
    filtering = {".gitattributes": "*.up filter=up\n", "up.sh": f"touch {outside}; tr a-z A-Z"}
    commit(".", filtering)
    for side in ("clean", "smudge"):
        git("config", f"filter.up.{side}", "sh up.sh")
    write("one.up", "one")
    await route.ship(sandbox=SandboxSettings(enabled=True))
    result = await route.receive(await route.work("cat one.up; printf two > two.up"))
    assert (result.answer, Path("two.up").read_text()) == ("ONE", "TWO")
    assert not outside.exists()


@pytest.mark.parametrize("count", [3, pytest.param(10_000, marks=pytest.mark.long)])
async def test_workers_share_one_copy_of_a_run_until_the_last_is_done(route, count):
    role = ["A long role. " * 200]
    shipment = await route.ship(*(Task(f"{n}", append_system_prompt=role) for n in range(count)))
    other = Depot()
    async with route.depot.open(shipment) as first, other.open(shipment) as second:
        assert len(first.manifest.kinds) == 1
        assert first.task(count - 1) == second.task(count - 1)
        await other.tidy(0)
    await other.tidy(0)
    await route.depot.tidy()
    async with route.depot.open(shipment) as again:
        assert again is first
        assert ((cwd := again.task(0).cwd) / "a.txt").exists()
    await route.depot.tidy(0)
    assert not any(cwd.parents[1].iterdir())


@pytest.mark.long
async def test_a_small_result_needs_no_push_and_a_large_one_arrives_whole(route):
    await route.ship()
    small = await route.work(answer="a\udcff", output={"n": [1]})
    assert (small.commit, len(route.refs())) == ("", 1)
    assert await route.receive(small) == Result(status="done", answer="a\udcff", output={"n": [1]})
    answer = base64.b64encode(os.urandom(4_000_000)).decode()
    assert not (large := await route.work(answer=answer)).inline
    assert (await route.receive(large)).answer == answer


@pytest.mark.parametrize("sandbox", [False, True])
@pytest.mark.long
async def test_an_agents_work_transcripts_and_ledger_arrive(route, server, project, sandbox):
    server.otherwise = by_prompt(**{"<file": [bash("echo new > b.txt"), parallel("child")]})
    note = write(Path.home() / "note")
    await route.ship(Task("work", files=[note], permissions="unrestricted", sandbox=sandbox))
    ledger = Ledger.at(new_ledger_path(), Limits(), project)
    swarm = Swarm(ledger, UI(), print, 1)
    async with route.depot.open(route.shipment) as copy:
        await swarm.run(Batch([row := Row(1, copy.task(0))], 1, Limits()))
        await swarm.close()
        parcel = await copy.pack(0, row.result, ledger.path)
    folder = Place.SUBAGENTS.path / "client"
    delivery = await route.courier.receive(route.shipment, route.tasks[0], parcel, folder)
    result = delivery.result
    assert (result.status, result.error, result.notes, result.branch) == ("done", None, (), None)
    assert Path("b.txt").read_text() == "new\n"
    assert [json.loads(line)["type"] for line in delivery.ledger].count("settle") == 4
    [child] = set(folder.iterdir()) - {result.transcript}
    assert f'"transcript":"{child}"' in result.transcript.read_text()
    server.otherwise = "Again."
    for transcript in (result.transcript, child):
        assert dexter("--session", str(transcript), "-p", "more").stdout == "Again.\n"
        assert transcripts.path_of(transcripts.id_of(transcript), project) == transcript
    assert json.loads(child.read_text().partition("\n")[0])["cwd"] == str(project)


async def test_what_goes_through_temporal_opens_only_with_its_runs_key(route):
    await route.ship()
    first, second = [await route.work(answer="A key that no worker knows") for _ in range(2)]
    assert first.inline[-16:] != second.inline[-16:]
    route.courier = await Courier.at(Path.cwd(), "origin")
    assert (await route.receive(first)).answer == "A key that no worker knows"
    await route.ship(run="other")
    with pytest.raises(DexterError, match="damaged"):
        await route.receive(first)


async def test_a_parcel_is_not_trusted(route, agent_dir, monkeypatch):
    await route.ship()
    key = route.courier.key_of("run")
    result = Result(status="done", transcript=agent_dir / "auth.json", branch="main")
    names = ("../out.jsonl", str(agent_dir / "out.jsonl"), "settings.json")
    contents = Contents(result=result, transcripts={name: ["text"] for name in names})
    parcel = Parcel(sealed(key, wrapping.compressed(contents)))
    assert await route.receive(parcel) == Result(status="done")
    assert not Place.SUBAGENTS.path.exists()
    monkeypatch.setattr(wrapping, "MAX_CONTENT_BYTES", 1 << 20)
    for data, cause in (
        (b"junk", "damaged"),
        (zlib.compress(b'{"version": 2}'), "another version"),
        (zlib.compress(b"[" * 100_000), "damaged"),
        (zlib.compress(b" " * (2 << 20)), "larger than 1 MB"),
    ):
        with pytest.raises(DexterError, match=cause):
            await route.receive(Parcel(sealed(key, data)))
