"""What we ask of tmux. No word of a task or a model is ever part of a command."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dexter.system import processes
from dexter.system.errors import DexterError

NAME = "dexter-agents"
"""Of the window, and outside tmux also of its session."""
ATTACH = f"tmux attach -t {NAME}"
ANSWER_SECONDS = 5
_DETACHED_SIZE = ("-x", "200", "-y", "50")
# A server that we start hands its environment to every later pane, so it gets no more than this.
_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "XDG_CONFIG_HOME"),
    *("LANG", "LC_ALL", "LC_CTYPE", "TMUX", "TMUX_PANE", "TMUX_TMPDIR"),
)
_WINDOW_OPTIONS = {
    "remain-on-exit": "off",
    "pane-border-status": "top",
    "pane-border-format": " #{pane_title} ",
}


class _Refused(DexterError):
    pass


def inside() -> bool:
    return bool(os.environ.get("TMUX"))


async def open_window(viewer: Sequence[str]) -> str:
    """Start a window with one pane, without selecting it, and give its id.

    Until its options are set it has a name of its own, since another Dexter may have a window too.
    """
    session, name = "" if inside() else f"={NAME}", f"{NAME}-{os.urandom(4).hex()}"
    target = "-t", f"{session}:={name}"
    rest = ["-d", "-n", name, "-P", "-F", "#{window_id}", *viewer]
    for option in _WINDOW_OPTIONS.items():
        rest += [";", "set-option", "-w", *target, *option]
    rest += [";", "rename-window", *target, NAME]
    joining = "new-window", "-t", f"{session}:", *rest
    starting = "new-session", "-s", NAME, *_DETACHED_SIZE, *rest
    # Another Dexter can start or end the session between any two of these.
    *tries, last = [joining] if inside() else [starting, joining, starting]
    for words in tries:
        with suppress(_Refused):
            return await _window(words)
    return await _window(last)


async def add_panes(window: str, viewers: Sequence[Sequence[str]]) -> tuple[int, str]:
    """How many were added, in order, and why not all."""
    words = ["select-layout", "-t", window, "tiled"]
    for viewer in viewers:
        last_pane = f"{window}.-"  # the one before the active one, which is the first
        words += [";", "split-window", "-d", "-t", last_pane, "-P", "-F", "#{pane_id}", *viewer]
        words += [";", "select-layout", "-t", window, "tiled"]
    ids, complaint = await _ask(words, "%")
    return len(ids), complaint if len(ids) < len(viewers) else ""


async def _window(words: Sequence[str]) -> str:
    ids, complaint = await _ask(words, "@")
    if not ids:
        raise _Refused(f"tmux opened no window: {complaint}")
    return ids[0]


async def _ask(words: Sequence[str], id_mark: str) -> tuple[list[str], str]:
    """The ids that tmux printed, and what else it said."""
    if not (program := shutil.which("tmux")):
        raise DexterError('tmux is not installed; install it, or set subagents.tmux to "off"')
    env = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    command = processes.program([os.path.abspath(program), *words])
    done = await processes.run(command, Path("/"), env, ANSWER_SECONDS)
    if done.code is None:
        raise DexterError(f"tmux did not answer within {ANSWER_SECONDS} seconds")
    lines = done.output.splitlines()
    said = " ".join(line for line in lines if not line.startswith(id_mark))
    return [line for line in lines if line.startswith(id_mark)], said or f"status {done.code}"
