"""Finding and signalling processes by id.

Also a script: the watcher runs it, with its entries as arguments, after Dexter was killed. So it
imports only the standard library.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

CHILD_MARK = "c"
CHILD_GRACE_SECONDS = 1.0
_HAS_PROC = sys.platform == "linux"
_KILL_ROUNDS = 100
_PF_EXITING = 0x4


def birth(pid: int) -> str | None:
    """A mark that tells this process from a later one with its id, or None if it has ended."""
    if not _HAS_PROC:
        state, _, started = _ps("-o", "stat=,lstart=", "-p", str(pid)).strip().partition(" ")
        return None if not state or state.startswith("Z") else started.strip()
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    # The first process of a sandbox sleeps in its exit until init has reaped the others.
    if not fields or fields[0] == b"Z" or (fields[0] in b"SI" and int(fields[6]) & _PF_EXITING):
        return None
    return fields[19].decode()


def members(session: int) -> list[int]:
    """The live processes of a session. A group is not enough: `timeout` starts its own."""
    names = os.listdir("/proc") if _HAS_PROC else _ps("-axo", "pid=").split()
    found = []
    for pid in map(int, filter(str.isdigit, names)):
        with suppress(OSError):
            if os.getsid(pid) == session and birth(pid):
                found.append(pid)
    return found


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    children: dict[int, list[int]] = {}
    for child, parent in _parents():
        children.setdefault(parent, []).append(child)
    found = [pid]
    for member in found:
        found += children.pop(member, ())
    return found


def sessions_below(pid: int) -> set[int]:
    """The sessions of a process and of its descendants."""
    sessions = set()
    for member in family(pid):
        with suppress(OSError):
            sessions.add(os.getsid(member))
    return sessions


def ancestors() -> list[int]:
    """Of this process, the nearest first."""
    parents, line = dict(_parents()), [os.getpid()]
    while parent := parents.pop(line[-1], 0):
        line.append(parent)
    return line[1:]


def _parents() -> list[tuple[int, int]]:
    if not _HAS_PROC:
        rows = map(str.split, _ps("-axo", "pid=,ppid=").splitlines())
        return [(int(pid), int(parent)) for pid, parent in rows]
    pairs = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            pairs.append((int(name), int(file.read().rpartition(b")")[2].split()[1])))
    return pairs


def working_in(folder: str, program: str) -> bool:
    """Whether that program runs with this working directory, or one below it."""
    if not _HAS_PROC:
        argv = ["/usr/sbin/lsof", "-a", "-c", f"/^{program}$/", "-d", "cwd", "-Fn"]
        places = [
            line[1:]
            for line in subprocess.run(argv, capture_output=True, text=True).stdout.split("\n")
        ]
    else:
        places = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/comm", "rb") as name:
                if name.read().strip() == program.encode():
                    places.append(os.readlink(f"/proc/{pid}/cwd"))
    return any(f"{place}/".startswith(f"{folder}/") for place in places)


def group_exists(group: int) -> bool:
    """Zombies count."""
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def signal_session(session: int, number: int) -> bool:
    """Signal every process of a session, and say whether any could be signalled.

    A group is signalled at once, so that no shell sees its child end and runs its next command.
    """
    groups = set()
    for pid in members(session):
        with suppress(OSError):
            groups.add(os.getpgid(pid))
    reached = False
    for group in sorted(groups, key=lambda group: group != session):
        with suppress(OSError):
            os.killpg(group, number)
            reached = True
    return reached


def kill_session(session: int) -> None:
    """Kill until none is left, since a process can fork between the listing and the signal."""
    for _ in range(_KILL_ROUNDS):
        if not signal_session(session, signal.SIGKILL):
            return
        time.sleep(0.002)


def _ps(*arguments: str) -> str:
    fixed = {"LC_ALL": "C", "TZ": "UTC"}
    listing = subprocess.run(["/bin/ps", *arguments], capture_output=True, text=True, env=fixed)
    return listing.stdout


def clear_up(entries: list[str]) -> None:
    """Each is a command's session, a child agent's process, or a file."""
    deadline, children = time.monotonic() + CHILD_GRACE_SECONDS, []
    for entry in entries:
        if entry.isdigit():
            kill_session(int(entry))
        elif entry.startswith(CHILD_MARK):
            children.append(int(entry[len(CHILD_MARK) :]))
        else:
            with suppress(OSError):
                os.unlink(entry)
    while (children := list(filter(birth, children))) and time.monotonic() < deadline:
        time.sleep(0.02)
    for child in children:
        kill_session(child)
        with suppress(OSError):  # one that a library started has no session of its own
            os.kill(child, signal.SIGKILL)


if __name__ == "__main__":
    clear_up(sys.argv[1:])
