"""Extensions that come from pi's folder or in a package."""

import json
from pathlib import Path

import pytest

from tests.support import peers
from tests.support.command import dexter
from tests.support.packages import npm_registry
from tests.support.pi_extensions import extension, says
from tests.support.repos import commit


@pytest.fixture(autouse=True)
def with_pi():
    peers.program("pi")


def test_import_pi_brings_its_extensions(server):
    extension(Path.home() / ".pi/agent/extensions/a.ts", says("hi", '"from pi"'))
    assert dexter("import", "pi", "--yes").returncode == 0
    assert dexter("-p", "/hi").stderr == "from pi\n"


def test_install_fetches_what_an_extension_imports_and_runs_no_script(server, monkeypatch, project):
    word = {"name": "word", "version": "1.0.0", "scripts": {"install": f"touch {project}/ran"}}
    needs = {"word": "^1.0.0", "typebox": "*", "local": "file:.."}
    main = extension("kit/a.ts", says("word", "word"), 'import word from "word";').read_text()
    files = {"package.json": json.dumps({"dependencies": needs}), "extensions/a.ts": main}
    commit(origin := project / "origin", files)
    with npm_registry(word, {"index.js": "module.exports = 'found'"}) as url:
        monkeypatch.setenv("npm_config_registry", url)
        done = dexter("install", f"git:file://{origin}")
    assert "1 extension" in done.stdout, done.stderr
    assert dexter("-p", "/word").stderr == "found\n" and not Path("ran").exists()


def test_install_builds_no_repository_that_a_dependency_names(monkeypatch, project):
    builds = {"name": "deep", "version": "1.0.0", "scripts": {"prepare": f"touch {project}/ran"}}
    commit(deep := project / "deep", {"package.json": json.dumps(builds)})
    word = {"name": "word", "version": "1.0.0", "dependencies": {"deep": f"git+file://{deep}"}}
    files = {"package.json": '{"dependencies": {"word": "1"}}', "extensions/a.ts": ""}
    commit(origin := project / "origin", files)
    with npm_registry(word, {}) as url:
        monkeypatch.setenv("npm_config_registry", url)
        done = dexter("install", f"git:file://{origin}")
    assert "names a repository" in done.stderr and not Path("ran").exists(), done.stderr
