"""Import the fixture `temporal`. It gives each test a real server of its own."""

import pytest

from scripts.temporal_server import TemporalServer
from tests.support.peers import program


def temporal_server(folder, *flags, **options):
    program("temporal")
    return TemporalServer(folder, *flags, **options)


@pytest.fixture
def temporal(tmp_path):
    with temporal_server(tmp_path / "temporal") as server:
        yield server
