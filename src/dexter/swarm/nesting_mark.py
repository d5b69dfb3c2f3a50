"""How a `dexter mcp serve` learns that it runs below one of our agents, whose caps it would escape.
A variable would be lost on the way, since MCP clients pass on few."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from dexter.system import pids
from dexter.system.locks import is_held, showing
from dexter.system.paths import Place


@contextmanager
def marked() -> Iterator[None]:
    """Any number of these can be open in one process."""
    sign = Place.LOCKS.path / f"above-{os.getpid()}-{os.urandom(4).hex()}"
    with ExitStack() as stack:
        with suppress(OSError):  # an agent works on with a full disk
            stack.enter_context(showing(sign))
            stack.callback(sign.unlink, missing_ok=True)
        yield


def is_below_mark() -> bool:
    signs = (sign for pid in pids.ancestors() for sign in Place.LOCKS.path.glob(f"above-{pid}-*"))
    return any(map(is_held, signs))
