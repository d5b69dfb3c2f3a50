"""Sockets whose servers sign with the user's keys, or run commands outside the sandbox."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from dexter.guard.places import Places, real

_OF_THE_SYSTEM = (
    *("/run/docker", "/var/run/docker.sock", "/run/containerd", "/run/podman", "/run/libvirt"),
    *("/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/screen", "/run/WSL"),
    *("/var/snap/lxd/common/lxd/unix.socket", "/var/lib/incus/unix.socket", "/tmp/.X11-unix"),
)
_IN_HOME = (".docker/run", ".docker/desktop", ".colima", ".orbstack/run", ".1password", ".screen")
_VARIABLES = (
    *("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "CONTAINER_HOST", "TMUX"),
    *("NVIM", "KITTY_LISTEN_ON", "VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE"),
)
_ADDRESS = re.compile(r"(?:unix:(?://|path=)?)?(/[^,;]+)")


def powerful(places: Places) -> list[Path]:
    addresses = (_ADDRESS.match(os.environ.get(name, "")) for name in _VARIABLES)
    found = [Path(address[1]) for address in addresses if address]
    found += (*map(Path, _OF_THE_SYSTEM), *(places.home / name for name in _IN_HOME))
    found += (Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}"), *_runtime())
    for folder in places.temporary:
        found += (agent.parent for agent in folder.glob("ssh-*/agent.*"))
    # Some systems make /tmp itself the runtime folder.
    whole = {places.home, places.project, *places.temporary}
    return [path for path in map(real, found) if path not in whole]


def programs_among_them(search_path: Iterable[Path]) -> list[Path]:
    """Version managers such as fnm put a link on PATH that lies in the runtime folder."""
    return [
        real(folder) / entry.relative_to(folder).parts[0]
        for entry in search_path
        for folder in _runtime()
        if folder in entry.parents
    ]


def _runtime() -> set[Path]:
    """It holds the session's bus, keyring, agents and display."""
    named = (f"/run/user/{os.getuid()}", os.environ.get("XDG_RUNTIME_DIR", ""))
    return {Path(name) for name in named if name.startswith("/")}
