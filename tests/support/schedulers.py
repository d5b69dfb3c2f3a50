"""Stand-ins for the schedulers' commands, and a real cron that sees nothing of this machine's."""

import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from scripts import peers
from tests.support.environment import OUTER
from tests.support.peers import program

# Each keeps its state in its own folder, $here. A file named `refuse-WORD` makes that word fail.
_STAND_INS = {
    "crontab": """case $1 in
  -l) [ -e "$here/table" ] || { echo "no crontab for you" >&2; exit 1; }
      echo "a warning" >&2; cat "$here/table" ;;
  -r) rm "$here/table" ;;
  -) cat >"$here/table" ;;
esac""",
    "systemctl": """wants=$HOME/.config/systemd/user/timers.target.wants
case $2 in
  enable) mkdir -p "$wants"; ln -sf "$HOME/.config/systemd/user/$3" "$wants/$3" ;;
  is-enabled) [ -e "$wants/$3" ] ;;
  restart) touch "$here/active-$3" ;;
  is-active) [ -e "$here/active-$3" ] ;;
  stop) rm "$here/active-$3" ;;
esac""",
    "launchctl": """case $1 in
  bootstrap) job=$here/active-$(basename "$3" .plist); [ ! -e "$job" ] && touch "$job" ;;
  bootout) rm "$here/active-${2##*/}" ;;
  print) case $2 in gui/*/*) [ -e "$here/active-${2##*/}" ] ;; esac ;;
esac""",
}
_REFUSING = """here=$(dirname "$0")
for word; do [ ! -e "$here/refuse-${word##*/}" ] || { echo "refused" >&2; exit 1; }; done"""

# Everything that cron or crontab reads or writes is covered by a folder of the test's.
_PRIVATE = """set -e
mount --bind "$0/spool" /var/spool
mount --bind "$0/pam.d" /etc/pam.d
mount -t tmpfs none /run
[ ! -e /etc/cron.d ] || mount -t tmpfs none /etc/cron.d
for file in /etc/crontab /etc/cron.deny /dev/log; do
  [ ! -e $file ] || mount --bind "$0/empty" $file
done
exec "$@"
"""


def _script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def stand_ins(folder, monkeypatch):
    """They come first on the PATH, so that this machine's schedulers are never asked."""
    for name, text in _STAND_INS.items():
        _script(folder / name, f"{_REFUSING}\n{text}")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr("dexter.autonomy.schedule.systemd.LINGERING", folder)
    return folder


class RealCron:
    """Debian's cron, which is Vixie's. Its `crontab` replaces the stand-in in `folder`."""

    def __init__(self, folder):
        self._daemon, self._clock = program("cron"), program("libfaketime.so.1")
        if os.geteuid():
            (pytest.fail if OUTER.get("CI") else pytest.skip)("cron needs root")
        (folder / "spool/cron/crontabs").mkdir(parents=True)
        (folder / "empty").touch()
        (folder / "pam.d").mkdir()
        kinds = ("auth", "account", "session")
        (folder / "pam.d/cron").write_text("".join(f"{k} required pam_permit.so\n" for k in kinds))
        self._private = ["sh", "-c", _PRIVATE, str(folder)]
        real = peers.FOLDER / "cron/usr/bin/crontab"
        self._crontab = Path(folder, "crontab")
        words = shlex.join(["unshare", "--mount", *self._private, str(real)])
        _script(self._crontab, f'exec {words} "$@"')

    def table(self):
        """As it is stored, below crontab's own three lines. A listing would hide a change."""
        return (self._crontab.parent / "spool/cron/crontabs/root").read_bytes().split(b"\n", 3)[3]

    def set_table(self, table):
        subprocess.run([self._crontab, "-"], input=table, check=True)

    @contextmanager
    def running(self):
        """Its clock starts just before a full minute. All that it started ends with it."""
        apart = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", *self._private]
        clock = ["env", f"LD_PRELOAD={self._clock}", "FAKETIME=@2031-01-01 11:59:58"]
        with subprocess.Popen([*apart, *clock, self._daemon, "-f"]) as daemon:
            try:
                yield
            finally:
                daemon.kill()
