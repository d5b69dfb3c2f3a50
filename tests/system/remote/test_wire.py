import os
from pathlib import Path

import pytest

from dexter.system.remote.wire import Broken, Wire


@pytest.fixture
def looped():
    """A wire that hears itself, and the pipe between."""
    reader, writer = os.pipe()
    wire = Wire(reader, os.dup(writer), 0.001, 30)
    yield wire, writer
    wire.finish()
    os.close(reader)
    os.close(writer)


def test_data_arrives_as_it_was_sent(looped):
    message = ({"path": b"\0\xff"}, Path("/caf\udce9"), [(1, None), b"", b"x" * 300_000], 0.5)
    looped[0].send(*message)
    assert looped[0].receive() == message


@pytest.mark.parametrize(
    "noise", [b"You have mail.\n", b"\0\0\0\2\0\0\0\0{}", b"\0\0\0\1\0\0\0\0x"]
)
def test_what_is_no_message_breaks_it(looped, noise):
    os.write(looped[1], noise)
    with pytest.raises(Broken, match="something else"):
        looped[0].receive()
