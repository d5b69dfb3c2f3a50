"""The sandbox on Linux.

One idle process, the keeper, holds the process and network namespaces that a session's commands
share. Each command enters them and gets mounts of its own, since a mount is lost for good once the
file under it is replaced from outside, as git does with its config.
"""

import asyncio
import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from dexter.guard.places import within
from dexter.guard.sandbox.policy import Access, Layout, Policy
from dexter.guard.sandbox.remedies import bubblewrap_failure, unavailable
from dexter.system import pids, processes
from dexter.system.errors import InputError
from dexter.system.paths import PROJECT_DIR

_START_SECONDS = 30
# As process 1 it cannot be killed from inside, and `wait` reaps the orphans.
_KEEPER = 'echo ready; while :; do "$0" 1000000 & wait; done'
_READY = re.compile(rb'"child-pid": *(\d+).*ready', re.DOTALL)
# In a user namespace of its own, a command cannot look into any other through /proc.
_UNPRIVILEGED = ("--unshare-user", "--cap-drop", "ALL")
# Installers stop at these if they cannot be opened, so they read as empty.
_EMPTIED = (".npmrc", ".netrc")
# A mount fails if its file is replaced at that instant. The command has not run then, and its own
# stderr is not what is caught here.
_RETRYING = """exec 4>&1
for _dexter_try in 1 2 3 4 5 6 7 8; do
  _dexter_said=$({{ {launch}; }} 2>&1 >&4 4>&-); _dexter_code=$?
  case $_dexter_code$_dexter_said in 1bwrap:*) ;; *) break ;; esac
done
[ -z "$_dexter_said" ] || printf '%s\\n' "$_dexter_said"
exit $_dexter_code"""
_IGNORE_ALL = Path(__file__).with_name("ignore_all.txt")


class Bubblewrap:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._bwrap = self._find("bwrap", "bubblewrap")
        self._shared = ["pid", "ipc"] + ["net"] * (not policy.network)
        self._keeper: processes.Process | None = None
        self._entry: list[str] = []

    async def start(self) -> None:
        nsenter, sleep = self._find("nsenter", "util-linux"), self._find("sleep", "coreutils")
        argv = [self._bwrap, *_UNPRIVILEGED, *self._unshared(), "--dev-bind", "/", "/"]
        argv += ["--proc", "/proc", "--as-pid-1", "--info-fd", "3", "/bin/sh", "-c", _KEEPER, sleep]
        output, ready = bytearray(), asyncio.get_running_loop().create_future()

        def collect(data: bytes) -> None:
            if not ready.done():
                output.extend(data)
                if found := _READY.search(output):
                    ready.set_result(found[1].decode())

        command = processes.program(["/bin/sh", "-c", 'exec "$@" 3>&1', "sh", *argv])
        self._keeper = processes.Process(command, Path("/"), {}, collect)
        ended = asyncio.ensure_future(self._keeper.wait())
        try:
            await asyncio.wait(
                [ready, ended], timeout=_START_SECONDS, return_when="FIRST_COMPLETED"
            )
        finally:
            ended.cancel()
        if not ready.done():
            raise self.failure(output[max(0, output.find(b"bwrap:")) :].decode(errors="replace"))
        kinds = (f"--{kind}" for kind in ("user", "mount", *self._shared))
        self._entry = [nsenter, "--target", ready.result(), "--preserve-credentials", *kinds]

    async def close(self) -> None:
        """With the keeper goes every process inside, even one that left its session."""
        if self._keeper:
            pids.kill_session(self._keeper.session)
            await self._keeper.end()

    def failure(self, output: str) -> InputError:
        return bubblewrap_failure(output)

    def launcher(self, layout: Layout) -> str:
        """The options go through a pipe, or `pkill -f npm` would match a cache's path in them."""
        kept = self._keeper and self._keeper.returncode is None
        entry = self._entry if kept else []
        options = [*_UNPRIVILEGED, *([] if entry else self._unshared()), *_mounts(layout)]
        start = shlex.join([*entry, self._bwrap, "--args", "3"]) + ' "$@" 3<&0 <>/dev/null'
        launch = f"printf '%s\\0' {shlex.join(options)} --chdir \"$PWD\" | {start}"
        # Without the keeper, bubblewrap holds its stderr open for as long as any child lives.
        return _RETRYING.format(launch=launch) if entry else launch

    def _unshared(self) -> list[str]:
        return [f"--unshare-{kind}" for kind in self._shared]

    def _find(self, program: str, package: str) -> str:
        """It runs unconfined, so a copy that a command could have planted comes last."""
        folders = sorted(self._policy.program_folders, key=self._policy.writable)
        if found := shutil.which(program, path=os.pathsep.join(map(str, folders))):
            return found
        raise unavailable(f"{program} is not on PATH", f"install the package {package}")


def _mounts(layout: Layout) -> list[str]:
    rules = {path: access for path, access in layout.rules.items() if os.path.exists(path)}
    guarded = (path for path, access in rules.items() if access is not Access.WRITE)
    rules |= dict.fromkeys(layout.anchors(guarded), Access.WRITE)
    mounts = [(Path("/"), ["--ro-bind", "/"]), (Path("/dev"), ["--dev"])]
    # Root needs no capability to write the kernel's settings.
    mounts += [(Path("/proc"), ["--proc"]), (Path("/proc/sys"), ["--ro-bind", "/proc/sys"])]
    sealed = []
    for path, access in rules.items():
        if access is Access.WRITE:
            option = "--dev-bind-try" if within(path, Path("/dev")) else "--bind-try"
            mounts.append((path, [option, str(path)]))
        elif access is Access.READ and path.name == PROJECT_DIR and _is_empty(path):
            # Unless it is ignored, `git clean -d` and `git stash -u` fail in trying to remove it.
            mounts += [(path, ["--tmpfs"]), (path / ".gitignore", ["--ro-bind", str(_IGNORE_ALL)])]
            sealed += ["--remount-ro", str(path)]
        elif access is Access.READ:
            mounts.append((path, ["--ro-bind-try", str(path)]))
        elif os.path.isdir(path):
            mounts.append((path, ["--tmpfs"]))
            sealed += ["--remount-ro", str(path)]
        else:
            option = "--dev-bind" if path.name in _EMPTIED else "--ro-bind"
            mounts.append((path, [option, os.devnull]))
    mounts.sort(key=lambda mount: mount[0].parts)
    return [word for path, option in mounts for word in (*option, str(path))] + sealed


def _is_empty(folder: Path) -> bool:
    with suppress(OSError):
        return not os.listdir(folder)
    return False
