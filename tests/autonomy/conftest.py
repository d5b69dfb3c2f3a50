import pytest

from tests.support.supervised import HeldGit, ready_to_implement


@pytest.fixture
def ready(server, project, tmp_path_factory):
    ready_to_implement(server, project, tmp_path_factory)


@pytest.fixture
def held_git(tmp_path, monkeypatch):
    return HeldGit(tmp_path / "held-git", monkeypatch)
