"""Running the installed `dexter` command."""

import json
import subprocess
import sys
from pathlib import Path

DEXTER = str(Path(sys.executable).with_name("dexter"))


def dexter(*arguments, stdin=None, **options):
    """Run it to its end, in the test's own home and project. `stdin` is text or bytes."""
    data = stdin.encode() if isinstance(stdin, str) else stdin or b""
    done = subprocess.run(
        [DEXTER, *map(str, arguments)], input=data, capture_output=True, timeout=100, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


class Started(subprocess.Popen):
    def __exit__(self, kind, *rest):
        """A test that has failed or timed out must not wait for it for ever."""
        if kind:
            self.kill()
        super().__exit__(kind, *rest)


def start(*arguments, **options):
    """Start it and return the process, for a `with` block."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return Started([DEXTER, *map(str, arguments)], **streams | options)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]
