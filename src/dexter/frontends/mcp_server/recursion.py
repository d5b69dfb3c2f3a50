"""A server has a budget of its own, so a Dexter that reached one would be out of its caps."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dexter.runtime.nesting import agent_above
from dexter.system import pids
from dexter.system.errors import InputError
from dexter.system.locks import is_held, showing
from dexter.system.paths import Place

_OUR_CLIENT = "dexter"


@contextmanager
def marked() -> Iterator[None]:
    """For servers below this one. A variable would be lost, since MCP clients pass on few."""
    sign = _sign(os.getpid())
    try:
        with showing(sign):
            yield
    finally:
        sign.unlink(missing_ok=True)


def require_outsider(client: str) -> None:
    served = any(is_held(_sign(pid)) for pid in pids.ancestors())
    if served or agent_above() or client.lower() == _OUR_CLIENT:
        raise InputError(
            "The caller is a Dexter agent or works for one, and tasks here would escape that "
            "agent's caps; use its subagent tool, or do the work yourself."
        )


def _sign(pid: int) -> Path:
    return Place.LOCKS.path / f"serve-{pid}"
