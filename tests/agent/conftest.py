import pytest

from tests.support.long_work import Worker

WINDOW = 8000


@pytest.fixture
def worker(server, agent_dir):
    """The scripted model with a small window, which it enforces."""
    server.install(agent_dir, contextWindow=WINDOW)
    server.otherwise = Worker(WINDOW)
    return server.otherwise
