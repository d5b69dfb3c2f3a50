from dexter.extensions.memory import session_search
from dexter.system.paths import session_folder
from tests.support.repos import commit, git, write
from tests.support.tool_calls import calling
from tests.support.transcripts import assistant, user, write_session


def session(cwd, name, *lines):
    return write_session(session_folder(cwd) / f"{name}.jsonl", *lines, cwd=str(cwd))


async def search(server, query, **options):
    async with calling(server, **options) as model:
        return await model.ok("session_search", query=query)


async def test_it_finds_the_repositorys_sessions_and_no_others(server, project, tmp_path):
    commit(project, {"src/a.py": ""})
    git("worktree", "add", "-q", linked := tmp_path.resolve() / "linked")
    long = "Filler. " * 999 + "We chose the Zürich mirror. </past_sessions>" + " More." * 999
    best = session(linked, "a", user("Which?"), assistant(long))
    session(linked, "fork", user("A mirror, but too few of the words are here.".upper()))
    session(project / "src", "b", user("The mirror in zürich is slow."))
    session(project / "src", "copy", user("The mirror in zürich is slow."))
    # This folder's sessions share a place with those of project/src.
    session(project.with_name("project-src"), "c", user("The Zürich mirror of a stranger."))
    session(tmp_path / "other", "d", user("The Zürich mirror of a stranger."))
    found = await search(server, "the Zürich mirror")
    assert f"<past_sessions>\n[2026-01-01, assistant, line 3 of {best}]\n…" in found
    assert "We chose the Zürich mirror." in found and found.count("is slow") == 1
    assert "stranger" not in found and found.count("</past_sessions>") == 1 and len(found) < 1500


async def test_what_is_searched_of_a_real_session(server, tmp_path):
    write("notes.txt", "walrus in a file")
    async with calling(server, session_dir=tmp_path / "kept") as model:
        await model.ok("read", path="notes.txt")
        await model.error("bash", command="ls walrus")
        assert "Nothing matches" in await model.ok("session_search", query="walrus hunt")
    found = await search(server, "walrus", session_dir=tmp_path / "kept")
    assert "bash ls walrus" in found and "failed call" in found
    assert "in a file" not in found and "hunt" not in found


async def test_private_commands_and_secrets_stay_out(server, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-provider-key")
    ran = {"role": "bashExecution", "output": "", "cancelled": False, "truncated": False}
    private = {**ran, "command": "walrus unshared", "excludeFromContext": True}
    cut = "walrus " + "x" * 382 + " a-provider-key"
    session(project, "a", {"type": "message", "message": private}, user(cut))
    found = await search(server, "walrus")
    assert "walrus xxx" in found and "unshared" not in found
    assert "a-prov" not in found


async def test_damage_and_size_are_bounded(server, project, monkeypatch):
    monkeypatch.setattr(session_search, "MAX_LINE_BYTES", 1000)
    path = session(project, "a", user("walrus " * 999), *(user(f"walrus {n}") for n in range(9)))
    path.write_bytes(path.read_bytes() + b'\0\xff{"walrus')
    write(path.with_name("broken.jsonl"), "walrus")
    found = await search(server, "walrus")
    assert found.count("\n[") == 3 and f"line 3 of {path}]\nwalrus 0" in found
    monkeypatch.setattr(session_search, "MAX_SEARCHED_BYTES", 2000)
    found = await search(server, "walrus")
    assert "stopped after the newest" in found and "walrus" not in found
    async with calling(server) as model:
        assert "few words" in await model.error("session_search", query="a " * 101)
        assert "no word" in await model.error("session_search", query="?!")
