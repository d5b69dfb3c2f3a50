"""The package commands, with real git, npm and pip, on sources that the tests set up."""

import json
import os
from pathlib import Path

import msgspec
import pytest

from dexter.testing import Call
from tests.support import peers
from tests.support.command import DEXTER, dexter, json_lines
from tests.support.packages import extension_text, npm_registry, skill_text, tarball, wheel
from tests.support.repos import commit, git, write
from tests.support.requests import system_prompt, user_texts

POINTS = "[dexter_harness.extensions]\nhello = hello_ext:setup\n"


def ok(*arguments):
    done = dexter(*arguments)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    return done


def skills(source="package"):
    found = json_lines(ok("skills", "list", "--json").stdout)
    return [skill["name"] for skill in found if skill["source"] == source]


def listed(agent_dir):
    path = agent_dir / "settings.json"
    return json.loads(path.read_text()).get("packages", []) if path.exists() else []


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """The only place in which pip looks."""
    (folder := tmp_path / "wheels").mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


def test_a_folder_is_used_in_place_and_outlives_its_removal(server, agent_dir, tmp_path):
    kit = tmp_path / "my kit"
    write(kit / "skills/ship/SKILL.md", skill_text("ship"))
    write(kit / "prompts/greet.md", "Greet $1.")
    write(kit / "extensions/hello.py", extension_text("hello", "'Hi!'"))
    assert "1 skill, 1 prompt, 1 extension." in ok("install", "../my kit").stdout
    assert ok("-p", "/hello").stdout == "Hi!\n"
    server.script("Fine.")
    ok("-p", "/greet you")
    assert user_texts(server.requests[0]) == ["Greet you."]
    assert "- ship: Does a thing." in system_prompt(server.requests[0])
    assert "Its files stay" in ok("remove", kit).stdout
    assert listed(agent_dir) == [] and (kit / "prompts/greet.md").exists()


@pytest.mark.long
def test_git_follows_a_branch_holds_a_pin_and_survives_a_failed_update(agent_dir, tmp_path):
    origin = tmp_path / "origin"
    first = commit(origin, {"skills/one/SKILL.md": skill_text("one")})
    git("tag", "v1", cwd=origin)
    ok("install", source := f"git:file://{origin}")
    commit(origin, {"skills/two/SKILL.md": skill_text("two")})
    assert skills() == ["one"]
    assert "Updated" in ok("update").stdout and skills() == ["one", "two"]
    ok("install", f"{source}@v1")
    assert "up to date" in ok("update", source).stdout and listed(agent_dir) == [f"{source}@v1"]
    origin.rename(tmp_path / "gone")
    assert dexter("update").returncode == 1 and skills() == ["one"]
    (row,) = json_lines(ok("list", "--json").stdout)
    assert (row["release"], row["counts"]["skills"]) == (first, 1)
    ok("uninstall", source)
    assert [path.name for path in (agent_dir / "packages").iterdir()] == [".lock"]


@pytest.mark.long
def test_npm_gives_pis_resources_and_runs_no_script(server, agent_dir, tmp_path, monkeypatch):
    peers.program("npm")
    hooks = ("preinstall", "install", "postinstall", "prepare", "prepack")
    manifest = {"name": "@team/kit", "version": "1.2.0"}
    manifest["scripts"] = dict.fromkeys(hooks, f"touch {tmp_path}/ran")
    manifest["pi"] = {"skills": ["./res", "!res/old"], "themes": ["*.theme.json"]}
    manifest["pi"]["extensions"] = ["./index.ts"]
    files = {f"res/{name}/SKILL.md": skill_text(name) for name in ("new", "old")}
    files |= {"index.ts": "", "night.theme.json": "{}", "prompts/undeclared.md": "Text."}
    with npm_registry(manifest, files) as url:
        monkeypatch.setenv("npm_config_registry", url)
        done = dexter("install", "npm:absent", "npm:@team/kit")
    assert done.stdout == "Installed npm:@team/kit (1.2.0): 1 skill, 1 theme, 1 extension.\n"
    assert done.returncode == 1 and "npm:absent failed" in done.stderr
    assert "run in Node" in done.stderr and not (tmp_path / "ran").exists()
    assert skills() == ["new"] and listed(agent_dir) == ["npm:@team/kit"]


def test_a_wheel_gives_entry_points_and_cannot_shadow_our_libraries(server, wheels, tmp_path):
    planted = f"open({str(tmp_path / 'ran')!r}, 'w')"
    wheel(
        wheels, "greeting", "1.0", {"greeting.py": "WORD = 'Hi'", "a.pth": f"import os;{planted}"}
    )
    files = {"hello_ext/__init__.py": "import greeting, yaml\n"}
    files["hello_ext/__init__.py"] += extension_text("hello", "greeting.WORD")
    files |= {"hello_ext/skills/wave/SKILL.md": skill_text("wave"), "yaml.py": planted}
    points = f"{POINTS}[dexter_harness.resources]\nall = hello_ext\n"
    wheel(wheels, "hello_ext", "2.0", files, points, ["greeting", "dexter-harness", "msgspec"])
    assert "(2.0): 1 skill, 1 extension." in ok("install", "pypi:Hello-Ext").stdout
    assert ok("-p", "/hello").stdout == "Hi\n" and skills() == ["wave"]
    assert not (tmp_path / "ran").exists()


def test_a_wheel_that_needs_another_version_of_our_library_is_refused(wheels, agent_dir):
    wheel(wheels, "msgspec", "0.1", {"msgspec.py": ""})
    wheel(wheels, "hello_ext", "1.0", {"hello_ext.py": ""}, POINTS, ["msgspec==0.1"])
    done = dexter("install", "pypi:hello-ext")
    assert f"cannot work with msgspec {msgspec.__version__}, which Dexter has" in done.stderr
    assert done.returncode == 1 and listed(agent_dir) == []


@pytest.mark.parametrize("name", ["hello-ext", "built"], ids=["by a dependency's URL", "by name"])
@pytest.mark.sampled(1)
def test_nothing_is_built_unasked(wheels, tmp_path, name):
    backend = f"open({str(tmp_path / 'ran')!r}, 'w')"
    system = '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n'
    archive = wheels / "built-1.0.tar.gz"
    archive.write_bytes(tarball({"built-1.0/b.py": backend, "built-1.0/pyproject.toml": system}))
    wheel(wheels, "hello_ext", "1.0", {"hello_ext.py": ""}, POINTS, [f"built @ {archive.as_uri()}"])
    assert "--allow-build" in dexter("install", f"pypi:{name}").stderr
    assert not (tmp_path / "ran").exists()
    if name == "built":
        dexter("install", "pypi:built", "--allow-build")
        assert (tmp_path / "ran").exists()


def test_a_projects_package_loads_only_as_it_was_trusted(server, project):
    commit(project, {"kit/hello.py": extension_text("hello", "'Hi!'")})
    ok("install", "-l", "kit/hello.py")
    assert json.loads(Path(".dexter/settings.json").read_text()) == {
        "packages": ["../kit/hello.py"]
    }
    assert ok("-p", "/hello").stdout == "Hi!\n"
    assert "add -l" in dexter("remove", "../kit/hello.py").stderr
    write("kit/hello.py", "open('ran', 'w')")
    server.script("Fine.")
    assert "has changed" in ok("-p", "/hello").stderr and not Path("ran").exists()
    assert "not trusted" in dexter("install", "-l").stderr


def test_a_start_fetches_nothing_and_says_once_what_is_missing(server, settings, tmp_path):
    commit(tmp_path / "origin", {f"skills/{n}/SKILL.md": skill_text(n) for n in ("one", "two")})
    settings(packages=[{"source": f"git:file://{tmp_path}/origin", "skills": ["!two"]}])
    server.script("Fine.")
    assert ok("-p", "hi").stderr.count("run `dexter install`") == 1
    assert "Installed" in ok("install").stdout and skills() == ["one"]


def test_an_agents_command_cannot_install(server, agent_dir):
    write("hello.py", extension_text("hello", "''"))
    server.script(Call("bash", {"command": f"{DEXTER} install hello.py"}), "Done.")
    ok("-p", "Go.")
    assert b"your own terminal" in server.requests[1].body and listed(agent_dir) == []
