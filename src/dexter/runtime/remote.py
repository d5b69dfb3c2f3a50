"""What `--remote` names, and the folder that stands for it on this machine.

That folder is the session's working directory for all that runs here. So sessions, memory and goals
are filed by host and path, and nothing here takes a local folder for the far one of the same name.
"""

import os
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from dexter.system.errors import InputError
from dexter.system.paths import Place
from dexter.system.patterns import lazy
from dexter.system.text import one_line

MAX_NAME_BYTES = 255
_FORM = lazy(r"([^/:\[\]]+@)?(?:\[([^\[\]/]+)\]|([^/:@\[\]]+)):(.*)")


class Remote(Struct, frozen=True):
    host: str
    """As `ssh` takes it."""
    path: str
    """Absolute, or starting with `~`."""

    @classmethod
    def parse(cls, text: str) -> "Remote":
        """As scp does: a path that is relative or empty starts in the home folder."""
        from dexter.system.remote.ssh import require_host

        if text.startswith(("ssh://", "scp://", "sftp://")):
            raise InputError("--remote takes HOST:PATH, and no URL; put a port in ~/.ssh/config.")
        if not text.isprintable() or not (form := _FORM.fullmatch(text)):
            raise InputError(
                f"--remote takes HOST:PATH, not {one_line(text)!r}; `HOST:` is the home folder."
            )
        require_host(host := (form[1] or "") + (form[2] or form[3]))
        path = form[4] if form[4].startswith(("/", "~")) else f"~/{form[4]}"
        remote = cls(host, str(Path(path)))
        if len(os.fsencode(remote._name)) > MAX_NAME_BYTES:
            raise InputError("The name after --remote is too long; use a link to that folder.")
        return remote

    @classmethod
    def behind(cls, folder: Path) -> "Remote | None":
        """That for which the folder stands. It may have come from another agent folder."""
        stands_in = folder.parent.name == Place.REMOTES.path.name and folder.name.startswith("ssh:")
        return cls.parse(unquote(folder.name.removeprefix("ssh:"))) if stands_in else None

    def stand_in(self) -> Path:
        (folder := Place.REMOTES.path / self._name).mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder.resolve()

    def __str__(self) -> str:
        user, at, name = self.host.rpartition("@")
        return f"{user}{at}[{name}]:{self.path}" if ":" in name else f"{self.host}:{self.path}"

    @property
    def _name(self) -> str:
        return f"ssh:{self}".replace("%", "%25").replace("/", "%2F")
