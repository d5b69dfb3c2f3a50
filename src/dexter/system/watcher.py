"""A small shell process that ends our commands if we die without the chance to.

It reads `+ENTRY` and `-ENTRY` lines from a pipe. The pipe closes when we end, however we end, and
`pids.clear_up` then gets the entries that are left.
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
[ "$live" = ' ' ] || exec "$0" -I -S "$@" $live
"""

clearer = [pids.__file__]
"""How Python is told to run `pids`."""
_process: subprocess.Popen[bytes] | None = None
_pipe = -1
_entries: set[int | str] = set()


def pipe() -> int:
    """The descriptor on which a new command writes `+$$` before it does anything else.

    Were we to register it, a kill between its start and our write would leave it running.
    """
    global _process, _pipe
    if _process is None or _process.poll() is not None:
        _close()
        reader, _pipe = os.pipe()
        _process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, sys.executable, *clearer],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
        os.close(reader)
        os.write(_pipe, "".join(f"+{entry}\n" for entry in _entries).encode())
    return _pipe


def pid() -> int:
    """It ends once all that we started has."""
    pipe()
    assert _process
    return _process.pid


def remember(session: int) -> None:
    """Note a session for the next watcher, should a command kill this one."""
    _entries.add(session)


def add_session(session: int) -> None:
    """One that does not register itself."""
    _add(session)


def release(session: int) -> None:
    """Forget a session that is empty, before its id is given to a stranger."""
    _drop(session)


def adopt(child: int) -> None:
    """A child agent, which notices our death itself and is given a moment to save its work."""
    _add(f"{pids.CHILD_MARK}{child}")


def disown(child: int) -> None:
    _drop(f"{pids.CHILD_MARK}{child}")


def add_file(path: str) -> None:
    """One to delete. Its path is absolute, and holds nothing that a shell would act on."""
    _add(path)


def drop_file(path: str) -> None:
    _drop(path)


def _add(entry: int | str) -> None:
    os.write(pipe(), f"+{entry}\n".encode())
    _entries.add(entry)


def _drop(entry: int | str) -> None:
    _entries.discard(entry)
    with suppress(OSError):
        os.write(_pipe, f"-{entry}\n".encode())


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


def _forget_after_fork() -> None:
    """A forked child that held the pipe would keep the watcher from noticing our death."""
    global _process
    _close()
    _process = None
    _entries.clear()


os.register_at_fork(after_in_child=_forget_after_fork)
