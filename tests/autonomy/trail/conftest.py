import pytest

from tests.support.trails import stop_all


@pytest.fixture(autouse=True)
def nothing_outlives_the_test(agent_dir):
    yield
    stop_all()
