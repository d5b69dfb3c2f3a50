from contextlib import closing

import pytest

from dexter.system.remote.machine import RemoteMachine
from tests.support.sshd import HOST, RELAYED
from tests.support.sshd import sshd as sshd
from tests.support.tool_calls import calling


@pytest.fixture
def machine(sshd):
    with closing(RemoteMachine(HOST)) as unconnected:
        yield unconnected


@pytest.fixture
async def tools(server, sshd):
    """A session on a folder that only the far side has, through the relay."""
    async with calling(server, remote=f"{RELAYED}:{sshd.folder}") as caller:
        yield caller
