import os
from contextlib import ExitStack

import pytest

from scripts.tmux import Tmux
from tests.support import peers
from tests.support.command import DEXTER


@pytest.fixture
def new_pane(project):
    """A function that opens a real tmux pane with a shell in the project."""
    peers.program("tmux")
    with ExitStack() as stack:
        yield lambda columns=80, rows=24: stack.enter_context(
            Tmux(project, os.environ, columns, rows)
        )


@pytest.fixture
def tui(new_pane, server, agent_dir):
    """A function that starts the installed command in a pane, and waits until a session is open.
    The test fails if the UI logged a fault that the test has not removed."""

    def start(*arguments, columns=80, rows=24):
        pane = new_pane(columns, rows)
        pane.run(DEXTER, *map(str, arguments))
        pane.wait_for("context ")
        return pane

    yield start
    log = agent_dir / "debug.log"
    assert not log.exists(), log.read_text()
