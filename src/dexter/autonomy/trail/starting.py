"""Starting a loop as a registered process that outlives its starter."""

from collections.abc import Sequence
from pathlib import Path


def start(words: Sequence[str], cwd: Path) -> str:
    """Run `dexter WORDS` there, attended, and give the id of its trail, which exists already.

    The words begin with `build`, `keepalive`, `vortex` or `timeline promote`. Raises `InputError`
    for others, or if there is no such folder. Any later failure shows in the trail."""
    raise NotImplementedError
