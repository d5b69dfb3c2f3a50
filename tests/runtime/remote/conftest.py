from functools import partial

import pytest

from tests.support.sshd import HOST
from tests.support.sshd import sshd as sshd
from tests.support.tool_calls import calling


@pytest.fixture
def remote(sshd):
    return f"{HOST}:{sshd.folder}"


@pytest.fixture
def far(server, remote):
    """`calling`, for a folder that does not exist on this side."""
    return partial(calling, server, remote=remote)
