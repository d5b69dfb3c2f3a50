"""The clipboard, through the programs that each desktop has for it."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from dexter.system import processes
from dexter.system.errors import DexterError
from dexter.system.files import open_private

_SECONDS = 5
_APPLE_IMAGE = (
    "-e 'on run {target}' -e 'set picture to the clipboard as «class PNGf»' -e 'write picture to "
    "(open for access POSIX file target with write permission)' -e 'end run'"
)
# Each with the variable that shows its desktop to be there.
_COPY = (
    ("WAYLAND_DISPLAY", "wl-copy"),
    ("DISPLAY", "xclip -selection clipboard"),
    ("TMUX", "tmux load-buffer -w -"),
)
_SAVE_IMAGE = (
    ("WAYLAND_DISPLAY", 'wl-paste --type image/png >"$0"'),
    ("DISPLAY", 'xclip -selection clipboard -target image/png -out >"$0"'),
)


def copy(data: bytes) -> bool:
    """Say whether a program took it. That program outlives us on purpose: it is the clipboard."""
    if command := _command(_COPY, "pbcopy"):
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            subprocess.run(
                command.split(),
                input=data,
                stdout=quiet,
                stderr=quiet,
                env=dict(os.environ),
                timeout=_SECONDS,
                check=True,
                start_new_session=True,
            )
            return True
    return False


async def save_image(path: Path) -> None:
    if not (command := _command(_SAVE_IMAGE, f'osascript {_APPLE_IMAGE} "$0"')):
        raise DexterError(
            "No clipboard can be read; install wl-clipboard or xclip, or give the image's path."
        )
    os.close(open_private(path, os.O_WRONLY))
    script = processes.program(["/bin/sh", "-c", command, str(path)])
    done = await processes.run(script, Path("/"), os.environ, _SECONDS)
    if done.code != 0 or not path.stat().st_size:
        path.unlink()
        raise DexterError("The clipboard holds no image; paste text with your terminal's own key.")


def _command(options: tuple[tuple[str, str], ...], on_macos: str) -> str | None:
    if sys.platform == "darwin":
        return on_macos
    usable = (
        line for name, line in options if os.environ.get(name) and shutil.which(line.split()[0])
    )
    return next(usable, None)
