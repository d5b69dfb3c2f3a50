"""Starting a loop as a registered process that outlives its starter.

The process finds its trail by its own id among the services, so there is nothing that its agents
or checks could inherit.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from dexter.autonomy.trail import reading
from dexter.autonomy.trail.entries import Loop, Resumed, Told
from dexter.autonomy.trail.folder import new_id
from dexter.autonomy.trail.state import Summary
from dexter.autonomy.trail.writing import Trail, harmless, opening
from dexter.system import services
from dexter.system.errors import InputError
from dexter.system.paths import AGENT_DIR_VARIABLE, agent_dir
from dexter.system.text import one_line, printable

SERVICE_PREFIX = "loop-"
MAX_WORDS_CHARS = 100_000
_LAST_LINE_CHARS = 600
_LOOPS: dict[tuple[str, ...], Loop] = {
    ("build",): "build",
    ("keepalive",): "keepalive",
    ("vortex",): "vortex",
    ("timeline", "promote"): "promote",
}


def start(
    words: Sequence[str], cwd: Path, resumes: Resumed | None = None, told: Sequence[str] = ()
) -> str:
    """Run `dexter WORDS` there, attended, and give the id of its trail, which exists already.

    The words begin with `build`, `keepalive`, `vortex` or `timeline promote`. Raises `InputError`
    for others, or if there is no such folder. Any later failure shows in the trail, which begins
    with the lines `told`."""
    if not (loop := _loop_of(words)):
        raise InputError("Only build, keepalive, vortex and timeline promote can be started.")
    if len(line := "".join(words)) > MAX_WORDS_CHARS or "\0" in line:
        raise InputError(f"A command has no NUL and at most {MAX_WORDS_CHARS:,} characters.")
    if not os.path.isdir(cwd := cwd.absolute()):
        raise InputError(f"{cwd} is not a folder; name one that exists.")
    id, attended = new_id(), loop != "promote" and "--auto" not in words

    def prepare(service: services.Service) -> None:
        opened = opening(loop, words, cwd, service.pid, attended=attended, resumes=resumes)
        (trail := Trail()).begin(id, opened)
        for line in told:
            trail.add(Told(text=printable(line)))

    detach(SERVICE_PREFIX + id, words, cwd, partial(_close_unclaimed, id), prepare)
    return id


def detach(
    name: str,
    words: Sequence[str],
    cwd: Path,
    ended: Callable[[int, str], None],
    prepare: Callable[[services.Service], None] = lambda service: None,
) -> None:
    """Run `dexter WORDS` as that service. A thread tells `ended` its exit code and last line."""

    def after(code: int) -> None:
        said = ""
        with suppress(OSError):
            said = services.log_path(name).read_text("utf-8", "replace")
        ended(code, one_line(said.strip().rpartition("\n")[2], _LAST_LINE_CHARS))

    # `-P` keeps a `dexter` folder in the project from being taken for ours.
    argv, hooks = [sys.executable, "-P", "-m", "dexter", *words], services.Hooks(prepare, after)
    moved = {AGENT_DIR_VARIABLE: str(agent_dir())} if AGENT_DIR_VARIABLE in os.environ else {}
    details = {"loop": _loop_of(words) or words[0], "cwd": str(cwd)}
    with services.starting(name, argv, os.environ | moved, details, cwd, hooks):
        pass


@contextmanager
def claimed() -> Iterator[Summary | None]:
    """The trail that `start` opened for this process, if it did. The process's record and log go
    when the block ends, and those of loops that were killed go now."""
    own, trail = None, None
    with harmless():
        for name in (name for name in services.names() if name.startswith(SERVICE_PREFIX)):
            if not (service := services.find(name)):
                services.discard(name)
            elif service.pid == os.getpid():
                own, trail = name, reading.summary(name.removeprefix(SERVICE_PREFIX))
    try:
        yield trail
    finally:
        with harmless():
            if own:
                services.discard(own)


def _loop_of(words: Sequence[str]) -> Loop | None:
    return _LOOPS.get(tuple(words[:1])) or _LOOPS.get(tuple(words[:2]))


def _close_unclaimed(id: str, code: int, said: str) -> None:
    """One that ended before it had claimed its trail has said why in its log alone."""
    with harmless():
        trail = Trail()
        trail.summary = reading.summary(id)
        if code >= 0 and trail.is_open:
            trail.close(code, said or None)
        services.discard(SERVICE_PREFIX + id)
