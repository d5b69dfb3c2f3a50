"""Choosing a session: -c, --session, --fork, --no-session and --session-dir."""

import json
import os
import stat

import pytest

import dexter
from dexter import DexterError, InputError, Options, Task, events
from dexter.testing import Call, Reply
from tests.support import command
from tests.support.requests import system_prompt, tool_results, user_texts
from tests.support.transcripts import assistant, entries, session_files, user, write_session


@pytest.fixture(autouse=True)
def agreeable(server):
    server.otherwise = "done"


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return tmp_path.resolve() / "elsewhere"


def header(path):
    return json.loads(path.read_text().partition("\n")[0])


async def notices_of(task):
    heard = []
    result = await dexter.run(task, heard.append)
    return result, [event.message for event in heard if isinstance(event, events.Notice)]


def test_each_flag_reaches_its_session(server, agent_dir, project):
    def history(*arguments):
        assert command.dexter("-p", *arguments).returncode == 0
        return user_texts(server.requests[-1])

    assert history("a") == ["a"]
    (first,) = session_files(agent_dir)
    assert history("b", "-c") == ["a", "b"]
    assert history("c", "--fork", header(first)["id"][:8]) == ["a", "b", "c"]
    assert history("d", "--session", first, "--no-session") == ["a", "b", "d"]
    assert history("e", "--session", first) == ["a", "b", "e"]
    assert history("f", "--session-dir", "kept") == ["f"]
    assert (len(session_files(agent_dir)), len(list(project.glob("kept/*")))) == (2, 1)


async def test_continue_takes_the_last_written_session_of_this_directory(server, elsewhere):
    older, newer = [(await dexter.run(Task(text))).transcript for text in ("older", "newer")]
    await dexter.run(Task("other directory", cwd=elsewhere))
    os.utime(newer, (1, 1))
    assert (await dexter.run(Task("go", continue_latest=True))).transcript == older
    assert user_texts(server.requests[-1]) == ["older", "go"]


async def test_continue_tells_apart_directories_whose_folder_names_collide(server, project):
    for name in ("a-b", "a/b"):
        (project / name).mkdir(parents=True)
    first = await dexter.run(Task("one", cwd="a-b"))
    second, notices = await notices_of(Task("two", cwd="a/b", continue_latest=True))
    assert first.transcript.parent == second.transcript.parent
    assert user_texts(server.requests[-1]) == ["two"] and "no session to continue" in notices[0]


async def test_a_session_resumes_in_its_own_directory_and_a_fork_in_this_one(
    server, project, elsewhere
):
    source = (await dexter.run(Task("start", cwd=elsewhere))).transcript
    for way, expected in (("fork", project), ("session", elsewhere)):
        server.script(Call("bash", {"command": "pwd"}))
        await dexter.run(Task("where?", **{way: header(source)["id"]}))
        assert tool_results(server.requests[-1])[-1].startswith(f"{expected}\n")
        assert f"Working directory: {expected}\n" in system_prompt(server.requests[-1])
    elsewhere.rmdir()
    with pytest.raises(InputError, match="use --fork"):
        await dexter.run(Task("go", session=source))


async def test_an_ambiguous_id_is_refused_but_a_whole_one_wins(server, project):
    for id in ("run-1", "run-10"):
        write_session(project / "kept" / f"{id}.jsonl", user(id), assistant("a"), id=id)
    with pytest.raises(InputError, match="2 session ids start with 'run'"):
        await dexter.run(Task("go", session="run", session_dir="kept"))
    await dexter.run(Task("go", session="run-1", session_dir="kept"))
    assert user_texts(server.requests[-1]) == ["run-1", "go"]


async def test_no_session_writes_no_transcript_but_the_spend_is_recorded(agent_dir):
    assert (await dexter.run(Task("go", save=False))).transcript is None
    assert not (agent_dir / "sessions").exists()
    assert len(list(agent_dir.glob("ledger/*"))) == 1


async def test_the_session_dir_comes_from_the_flag_else_the_settings(settings, project, tmp_path):
    settings(sessionDir="~/mine")
    assert (await dexter.run(Task("go"))).transcript.parent == tmp_path / "home" / "mine"
    first = await dexter.run(Task("go", session_dir="kept"))
    again = await dexter.run(Task("go", session_dir="kept", continue_latest=True))
    assert again.transcript == first.transcript and first.transcript.parent == project / "kept"


async def test_a_place_that_cannot_hold_sessions_is_named_before_any_request(server, project):
    (project / "file").touch()
    with pytest.raises(InputError, match="file is not a directory"):
        await dexter.run(Task("go", session_dir="file"))
    result = await dexter.run(Task("go", session_dir="file/below"))
    assert result.status == "failed" and f"Cannot write {project}/file/below/" in result.error
    assert not server.requests


async def test_only_the_user_can_read_a_transcript():
    path = (await dexter.run(Task("go"))).transcript
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]
    assert list(path.parent.iterdir()) == [path]


async def test_d11_a_fork_never_writes_into_its_parent(server):
    parent = (await dexter.run(Task("start"))).transcript
    before = parent.read_bytes()
    child = (await dexter.run(Task("go", fork=parent))).transcript
    assert parent.read_bytes() == before
    assert header(child)["parentSession"] == str(parent)
    assert header(child)["id"] != header(parent)["id"]
    assert entries(child)[: len(entries(parent))] == entries(parent)


async def test_a_fork_that_never_ran_leaves_no_file_for_continue_to_find(agent_dir):
    parent = (await dexter.run(Task("start"))).transcript
    with pytest.raises(InputError):
        await dexter.run(Task("go", fork=parent, model="nothing-like-it"))
    assert session_files(agent_dir) == [parent]


@pytest.mark.parametrize("resumed", [False, True])
async def test_d11_a_second_process_goes_on_in_a_copy(server, agent_dir, resumed):
    if resumed:
        await dexter.run(Task("earlier"))
    async with dexter.open_session(Options(continue_latest=True)) as session:
        await session.prompt("first")
        second = command.dexter("-c", "-p", "second")
        assert second.returncode == 0 and "goes on in a copy" in second.stderr
        assert user_texts(server.requests[-1])[-2:] == ["first", "second"]
        await session.prompt("third")
    assert b'"second"' not in session.transcript.read_bytes()
    assert (await dexter.run(Task("go", session=session.id))).transcript == session.transcript
    assert len(session_files(agent_dir)) == 2


async def test_d11_a_closed_session_cannot_write_over_its_next_owner(server):
    async with dexter.open_session() as stale:
        await stale.prompt("first")
    path = (await dexter.run(Task("second", continue_latest=True))).transcript
    before = path.read_bytes()
    with pytest.raises(DexterError):
        await stale.set_model("scripted-anthropic/model")
    assert path.read_bytes() == before


async def test_d12_each_message_is_on_disk_before_the_next_step(server, agent_dir):
    roles = Call("bash", {"command": f'grep -oh \'"role":"[a-zA-Z]*\' {agent_dir}/sessions/*/*'})

    def check(request):
        assert entries(*session_files(agent_dir))[-1]["message"]["role"] == "user"
        return Reply(calls=[Call("ls"), roles])

    server.script(check)
    await dexter.run(Task("go"))
    seen = [line.rpartition('"')[2] for line in tool_results(server.requests[-1])[1].split("\n")]
    assert seen[:-1] == ["system", "user", "assistant", "toolResult"]


async def test_d12_a_resume_restores_the_model_the_effort_and_the_system_prompt(server, agent_dir):
    server.install(agent_dir, reasoning=True)
    chosen = {"model": "scripted-anthropic/model", "thinking": "low", "system_prompt": "Be odd."}
    await dexter.run(Task("start", **chosen))
    await dexter.run(Task("go", continue_latest=True))
    first, resumed = ({**request.json, "messages": None} for request in server.requests)
    assert resumed == first and first["thinking"]["budget_tokens"] == 2048


async def test_d12_a_call_without_a_result_is_reported_and_not_run(server, project, model):
    server.script(Call("bash", {"command": "echo ran >> log"}))
    path = (await dexter.run(Task("start", model=model))).transcript
    lines = path.read_bytes().splitlines(keepends=True)
    result = next(n for n, line in enumerate(lines) if b'"toolResult"' in line)
    path.write_bytes(b"".join(lines[:result]))
    await dexter.run(Task("go", continue_latest=True))
    assert "may have partly run" in tool_results(server.requests[-1])[0]
    assert (project / "log").read_text() == "ran\n"
