"""A small shell process that ends our commands if we die without the chance to.

It reads `+SESSION` and `-SESSION` lines from a pipe. The pipe closes when we end, however we end.
"""

import atexit
import os
import subprocess
import sys
from contextlib import suppress

from dexter.system import pids

_SCRIPT = """
live=' '
while read -r line; do
  id=${line#?}
  case $line in
    +*) live="$live$id " ;;
    -*) case $live in *" $id "*) live="${live%% $id *} ${live#* $id }" ;; esac ;;
  esac
done
[ "$live" = ' ' ] || exec "$0" -I -S "$1" $live
"""

_process: subprocess.Popen[bytes] | None = None
_pipe = -1
_sessions: set[int] = set()


def pipe() -> int:
    """The descriptor on which a new command writes `+$$` before it does anything else.

    Were we to register it, a kill between its start and our write would leave it running.
    """
    global _process, _pipe
    if _process is None or _process.poll() is not None:
        _close()
        reader, _pipe = os.pipe()
        _process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, sys.executable, pids.__file__],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
        os.close(reader)
        os.write(_pipe, b"".join(b"+%d\n" % session for session in _sessions))
    return _pipe


def remember(session: int) -> None:
    """Note a session for the next watcher, should a command kill this one."""
    _sessions.add(session)


def release(session: int) -> None:
    """Forget a session that is empty, before its id is given to a stranger."""
    _sessions.discard(session)
    with suppress(OSError):
        os.write(_pipe, b"-%d\n" % session)


def _close() -> None:
    global _pipe
    if _pipe >= 0:
        os.close(_pipe)
        _pipe = -1


@atexit.register
def stop() -> None:
    """Let the watcher end what is left, and reap it."""
    global _process
    _close()
    if _process:
        _process.wait()
        _process = None


def _disown() -> None:
    """A forked child that held the pipe would keep the watcher from noticing our death."""
    global _process
    _close()
    _process = None
    _sessions.clear()


os.register_at_fork(after_in_child=_disown)
