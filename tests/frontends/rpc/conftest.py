from contextlib import ExitStack
from textwrap import dedent

import pytest

from tests.support.command import DEXTER
from tests.support.rpc import Client


@pytest.fixture
def rpc(server):
    """A function that starts `dexter --mode rpc` with more flags."""
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(Client([DEXTER, "--mode", "rpc", *flags]))


@pytest.fixture
def extension(agent_dir):
    def write(source, folder=agent_dir):
        (path := folder / "extensions" / "mine.py").parent.mkdir(parents=True)
        path.write_text(dedent(source))
        return path

    return write
