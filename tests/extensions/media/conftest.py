import pytest

from tests.support.media import Studio


@pytest.fixture
def studio(server, agent_dir):
    """It offers an image model and a classifier, beside the scripted chat model."""
    with Studio(agent_dir) as started:
        started.offer()
        yield started
