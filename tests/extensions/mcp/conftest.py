import pytest

from tests.support.mcp import OnStdio, declare


@pytest.fixture
def odd(tmp_path):
    """The odd server, as the user's `odd`."""
    started = OnStdio(tmp_path / "record")
    declare(odd=started.entry)
    return started
