"""Real model servers, each on a port and in a home of its own."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from dexter.system import pids
from scripts import peers
from tests.support.environment import OUTER
from tests.support.local_models import ask
from tests.support.waiting import wait_until

_FOR_DOWNLOADS = re.compile(r"HF_HUB_\w+|SSL_CERT_\w+|\w+_CA_BUNDLE")
_LOAD_SECONDS = 300


def starter_file():
    """The real starter model, built on first use and kept beside the other peers."""
    home = peers.FOLDER / "starter"
    env = {name: value for name, value in OUTER.items() if _FOR_DOWNLOADS.fullmatch(name)}
    code = "from dexter.extensions.local import starter; print(starter.fetch(print))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=env | {"HOME": str(home)}, text=True
    )
    return Path(printed.splitlines()[-1])


@contextmanager
def serving(command, home, url, ready_path, **variables):
    """Run a server until the block ends. Yields its environment."""
    env = {"PATH": os.defpath, "HOME": str(home), **variables}
    log = home / "server.log"

    def ready():
        assert process.poll() is None, log.read_text()
        with suppress(OSError):
            return "error" not in ask(url, ready_path)[0]

    with (
        log.open("wb") as output,
        subprocess.Popen(
            list(map(str, command)), env=env, stdout=output, stderr=output, start_new_session=True
        ) as process,
    ):
        try:
            wait_until(ready, _LOAD_SECONDS)
            yield env
        finally:
            pids.kill_session(process.pid)
