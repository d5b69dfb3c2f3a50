"""One connection for a session and its subagents: its `ssh` is the ControlMaster of theirs.

Whoever reaches the socket can run commands there, so it lies in the agent folder, which the sandbox
hides. An `ssh` that finds no master, or is refused by it, logs in by itself.
"""

import hashlib
import os
import re
import socket
from collections.abc import Callable
from contextlib import suppress

from dexter.system import watcher
from dexter.system.paths import Place

_PLAIN = re.compile(r"[\w/.@+-]+")
"""Neither ssh nor the watcher's shell expands or splits such a path."""
_NO_MASTER = "ControlMaster=no"
_DRAFT = "." + "x" * 16
"""ssh binds a name that is this much longer, and then links the real one to it."""


class Sharing:
    def __init__(self, host: str, inherited: str | None) -> None:
        self.name, self._ours = inherited or os.urandom(8).hex(), not inherited
        # With the host in it, a name can never lead to another host's connection.
        file = hashlib.sha256(f"{self.name} {host}".encode()).hexdigest()[:12]
        self._path = Place.REMOTES.path / file

    def options(self, user_has_master: Callable[[], bool]) -> list[str]:
        """For the next `ssh`. The user's config never makes it a master, which may outlive us."""
        ours = f"ControlPath={self._path}"
        if not self._ours:
            return [_NO_MASTER, ours] if os.path.exists(self._path) else [_NO_MASTER]
        if user_has_master() or not self._can_bind():
            return [_NO_MASTER]
        watcher.add_file(str(self._path))
        return ["ControlMaster=yes", "ControlPersist=no", ours]

    def close(self) -> None:
        if self._ours:
            with suppress(OSError):
                self._path.unlink()
            watcher.drop_file(str(self._path))

    def _can_bind(self) -> bool:
        """Try what ssh will do, since it gives up altogether on a path that is too long, or on a
        file system without sockets or hard links."""
        if not _PLAIN.fullmatch(str(self._path)):
            return False
        draft = f"{self._path}{_DRAFT}"
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.unlink(missing_ok=True)  # a master that was killed leaves it
            with socket.socket(socket.AF_UNIX) as trial:
                trial.bind(draft)
            os.link(draft, self._path)
            self._path.unlink()
        except OSError:
            return False
        finally:
            with suppress(OSError):
                os.unlink(draft)
        return True
