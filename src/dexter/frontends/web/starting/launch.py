"""Starting a loop's command, unless another is at work on its repository."""

from collections.abc import Sequence
from pathlib import Path

from dexter.autonomy.repository import Busy, Repository
from dexter.autonomy.trail import reading, starting
from dexter.autonomy.trail.entries import Resumed
from dexter.autonomy.trail.state import Summary
from dexter.system import paths
from dexter.system.locks import is_held


def at_work(folder: Path) -> Summary | None:
    """Also one that is only starting, and does not hold the repository yet."""
    own = paths.repository(folder)
    running = (trail for trail in reversed(reading.summaries()) if trail.running)
    return next((t for t in running if paths.repository(Path(t.opened.cwd)) == own), None)


def require_idle(folder: Path) -> None:
    sign = Repository(folder, paths.repository(folder)).sign
    if at_work(folder) or is_held(sign):
        raise Busy(f"Another Dexter is at work on {folder}; wait for it, or pause it.")


def launch(
    words: Sequence[str], folder: Path, resumes: Resumed | None = None, told: Sequence[str] = ()
) -> str:
    """Gives its trail. It does not await, so that of two requests only one starts anything."""
    require_idle(folder)
    return starting.start(words, folder, resumes, told)
