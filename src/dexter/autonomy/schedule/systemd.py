"""A timer and a service of the user's own systemd."""

import getpass
import os
from collections.abc import Sequence
from pathlib import Path

from dexter.autonomy.schedule import times
from dexter.autonomy.schedule.scheduler import Entry, ask, failure, find
from dexter.system.errors import LimitReached
from dexter.system.files import replace_file
from dexter.system.text import one_line

LINGERING = Path("/var/lib/systemd/linger")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"})
# systemd refuses a quote or a backslash in the program's own path, but not in an argument.
_SHELL = ("/bin/sh", "-c", 'exec "$@"', "sh")


class Systemd:
    async def obstacle(self) -> str | None:
        if not find("systemctl"):
            return "systemctl is not on the PATH"
        done = await ask("systemctl", "--user", "show", "--property=Version")
        return None if done.code == 0 else f"no systemd of yours answers ({one_line(done.output)})"

    def caveat(self) -> str | None:
        if (LINGERING / getpass.getuser()).exists():
            return None
        return "Your systemd stops when you log out; keep it with `loginctl enable-linger`."

    def files(self, name: str) -> list[Path]:
        config = os.environ.get("XDG_CONFIG_HOME", "")
        units = (
            Path(config) if os.path.isabs(config) else Path.home() / ".config"
        ) / "systemd/user"
        link = units / "timers.target.wants" / _timer(name)  # `enable` makes it
        return [units / f"{_unit(name)}.service", units / _timer(name), link]

    async def add(self, entry: Entry) -> None:
        service, timer, _ = self.files(entry.name)
        replace_file(service, service_text(entry).encode(), 0o644)
        replace_file(timer, timer_text(entry).encode(), 0o644)
        await _control("daemon-reload")
        await _control("enable", timer.name)
        await _control("restart", timer.name)

    async def holds(self, name: str) -> bool:
        for question in ("is-enabled", "is-active"):
            if (await ask("systemctl", "--user", question, _timer(name))).code != 0:
                return False
        return True

    async def remove(self, name: str, files: Sequence[Path]) -> bool:
        """A systemd that does not run has nothing but the files."""
        present = [path for path in files if os.path.lexists(path)]
        running = await self.obstacle() is None
        active = running and (await ask("systemctl", "--user", "is-active", _timer(name))).code == 0
        if active:
            await _control("stop", _timer(name))
        for path in present:
            path.unlink()
        if running and present:
            await _control("daemon-reload")
            await ask("systemctl", "--user", "reset-failed", f"{_unit(name)}.service")
        return active or bool(present)


def service_text(entry: Entry) -> str:
    command = " ".join(f'"{word.translate(_ESCAPES)}"' for word in (*_SHELL, *entry.argv))
    return _text(
        entry,
        "[Service]",
        f"ExecStart={command}",
        "KillMode=mixed",  # SIGTERM goes to the run alone, which ends its own commands in order
        f"SuccessExitStatus={LimitReached.exit_code} 143",  # paused, or ended by `stop`
    )


def timer_text(entry: Entry) -> str:
    starts = (f"{times.field(h)}:{times.field(m)}:00" for h, m in times.rows(entry.every))
    calendar = (f"OnCalendar=*-*-* {start}" for start in starts)
    install = ("", "[Install]", "WantedBy=timers.target")
    return _text(entry, "[Timer]", *calendar, "AccuracySec=1s", *install)


def _text(entry: Entry, *lines: str) -> str:
    return "\n".join(["[Unit]", f"Description={entry.title.replace('%', '%%')}", "", *lines, ""])


def _unit(name: str) -> str:
    return f"dexter-keepalive-{name}"


def _timer(name: str) -> str:
    return f"{_unit(name)}.timer"


async def _control(*words: str) -> None:
    if (done := await ask("systemctl", "--user", *words)).code != 0:
        raise failure(f"systemctl --user {words[0]}", done)
