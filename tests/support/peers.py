"""Other programs that tests run."""

import pytest

from scripts import peers
from tests.support.environment import OUTER


def program(name):
    """The path of a program that `make` installed. Only outside CI may it be missing."""
    if not (peers.BIN / name).exists():
        (pytest.fail if OUTER.get("CI") else pytest.skip)(f"run `python -m scripts.peers {name}`")
    return str(peers.BIN / name)
