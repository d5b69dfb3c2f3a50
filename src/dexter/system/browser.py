"""Opening a page in the user's browser, which outlives us on purpose."""

import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping

_QUIET = subprocess.DEVNULL


def show(url: str, env: Mapping[str, str] = os.environ) -> bool:
    """Say whether one was started. Not `webbrowser`, whose text browsers take the terminal."""
    command = env.get("BROWSER", "").split(os.pathsep)[0].strip()
    if not command and sys.platform == "darwin" and "SSH_CONNECTION" not in env:
        command = "open"
    elif not command and (env.get("DISPLAY") or env.get("WAYLAND_DISPLAY")):
        command = "xdg-open"
    if not command:
        return False
    try:
        argv = [word.replace("%s", url) for word in shlex.split(command)]
        process = subprocess.Popen(
            argv if "%s" in command else [*argv, url],
            stdin=_QUIET,
            stdout=_QUIET,
            stderr=_QUIET,
            env=dict(env),
            start_new_session=True,
        )
    except (OSError, ValueError):
        return False
    threading.Thread(target=process.wait, daemon=True).start()
    return True
