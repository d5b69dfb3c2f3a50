"""Builds that start in the middle, since the stages before it are not every test's point."""

import shutil

import pytest

from tests.support.builds import Builder, build, goal
from tests.support.repos import git


@pytest.fixture
def after(server, project, tmp_path_factory):
    """A function that makes the project an honest build of alpha and beta, up to a checkpoint."""
    finished = tmp_path_factory.getbasetemp() / "finished-build"

    def go_to(checkpoint):
        if not finished.exists():
            goal(made := tmp_path_factory.mktemp("build"))
            server.otherwise = Builder("alpha", "beta")
            assert build("--no-sandbox", cwd=made).returncode == 0
            made.rename(finished)
        shutil.copytree(finished, project, dirs_exist_ok=True)
        commit = git("log", "-F", f"--grep=[checkpoint:{checkpoint}]", "--format=%H")
        git("reset", "-q", "--hard", commit)
        server.requests.clear()

    return go_to
