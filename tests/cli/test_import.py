import json
import os
import pty
import subprocess

import pytest

from dexter.testing import ScriptedServer
from tests.support.command import DEXTER, dexter
from tests.support.repos import write
from tests.support.requests import user_texts
from tests.test_pi_sessions import pi

LOGIN = {"type": "oauth", "access": "a-token", "refresh": "a-token", "expires": 0}


@pytest.fixture
def pi_dir(tmp_path):
    return tmp_path / "home" / ".pi" / "agent"


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def document(path):
    return json.loads(path.read_text())


def test_a_session_of_the_real_pi_goes_on_with_its_model_and_key(pi_dir, agent_dir):
    with ScriptedServer("pi here", "Dexter here") as server:
        server.install(pi_dir)
        write(pi_dir / "auth.json", '{"scripted": {"type": "api_key", "key": "a-stored-key"}}')
        pi("-p", "Remember 42.")
        before = snapshot(pi_dir)
        preview = dexter("import", "pi")
        assert "Sessions   1" in preview.stdout and "Keys       scripted" in preview.stdout
        assert "a-stored-key" not in preview.stdout and "--yes" in preview.stderr
        assert not snapshot(agent_dir)
        assert "Done." in dexter("import", "pi", "--yes").stdout
        assert dexter("-c", "-p", "Go on.").stdout == "Dexter here\n"
    assert user_texts(server.requests[1]) == ["Remember 42.", "Go on."]
    assert server.requests[1].headers["authorization"] == "Bearer a-stored-key"
    assert snapshot(pi_dir) == before
    assert {path.stat().st_mode & 0o077 for path in snapshot(agent_dir)} == {0}
    assert "nothing new" in dexter("import", "pi", "--yes").stdout


def test_ours_stays_and_what_could_not_work_is_named(pi_dir, agent_dir):
    theirs = {"theme": "light", "tuiMode": "regular", "defaultThinkingLevel": "odd"}
    theirs |= {"defaultProvider": "far", "defaultModel": "m", "defaultTools": ["+codemode"]}
    theirs |= {"sessionDir": "~/s", "extensions": ["a.ts"], "skills": ["more", "-old"]}
    theirs["packages"] = ["npm:kit", {"source": "./kit", "skills": []}]
    write(pi_dir / "settings.json", f"\ufeff// mine\r\n{json.dumps(theirs)}")
    write(pi_dir / "models.json", '{"providers": {"far": {"api": "unheard-of"}}}')
    write(pi_dir / "auth.json", json.dumps({"anthropic": LOGIN, "openai": {"type": "api_key"}}))
    for name in ("CLAUDE.md", "prompts/a.md", "sessions/x/old.jsonl"):
        write(pi_dir / name)
    write(agent_dir / "settings.json", '{"theme": "dark", "later": 1}')
    write(agent_dir / "auth.json", '{"openai": {"type": "api_key", "key": "ours"}}')
    write(agent_dir / "AGENTS.md", "Ours.")
    left = dexter("import", "pi", "-y").stdout.partition("Left behind:")[2]
    for name in (*list(theirs)[:-3], "far", "anthropic", "openai", "CLAUDE.md", "old.jsonl"):
        assert name in left
    assert document(agent_dir / "settings.json") == {
        "theme": "dark",
        "later": 1,
        "extensions": [f"{pi_dir}/a.ts"],
        "skills": [f"{pi_dir}/more", "-old"],
        "packages": ["npm:kit", {"source": f"{pi_dir}/kit", "skills": []}],
    }
    assert document(agent_dir / "auth.json") == {"openai": {"type": "api_key", "key": "ours"}}
    assert (agent_dir / "prompts/a.md").exists() and not (agent_dir / "CLAUDE.md").exists()


def test_a_damaged_file_changes_nothing(pi_dir, agent_dir):
    assert "no folder" in dexter("import", "pi").stderr
    write(pi_dir / "prompts/a.md")
    write(pi_dir / "auth.json", "{")
    done = dexter("import", "pi", "-y")
    assert done.returncode == 2 and "auth.json is not valid JSON" in done.stderr
    assert not snapshot(agent_dir)


@pytest.mark.parametrize(("answer", "copied"), [(b"Y\n", True), (b"\n", False)])
def test_a_terminal_is_asked(tmp_path, agent_dir, answer, copied):
    write(tmp_path / "other/SYSTEM.md")
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    argv = [DEXTER, "import", "pi", "--from", tmp_path / "other"]
    subprocess.run(argv, stdin=theirs, stdout=theirs, stderr=theirs, check=True, timeout=60)
    os.close(ours)
    os.close(theirs)
    assert (agent_dir / "SYSTEM.md").exists() == copied
