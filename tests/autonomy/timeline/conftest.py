import shutil

import pytest

from tests.support.builds import Builder, build, goal
from tests.support.repos import commit, git


@pytest.fixture
def built(server, project, tmp_path_factory):
    """The project becomes a finished build of alpha, on top of `release`. Gives its branch."""
    if not (made := tmp_path_factory.getbasetemp() / "built-on-release").exists():
        goal(folder := tmp_path_factory.mktemp("build"))
        git("init", "-q", "-b", "release", cwd=folder)
        commit(folder, {"app.txt": "one\n", ".gitignore": "*.log\nnode_modules/\n"}, "Start")
        server.otherwise = Builder()
        assert build("--no-sandbox", cwd=folder).returncode == 0
        folder.rename(made)
    shutil.copytree(made, project, dirs_exist_ok=True)
    server.requests.clear()
    server.otherwise = None
    return git("branch", "--show-current")
