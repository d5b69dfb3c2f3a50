import pytest

from tests.support.rewinds import Rewinds


@pytest.fixture
def new(project):
    """A function that opens a session's checkpoints, once the test has laid out the project."""
    return lambda cwd=project, log=None: Rewinds(cwd, log)
